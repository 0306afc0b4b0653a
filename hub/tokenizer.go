package hub

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"labeltide/learn/tokenizer"
)

const tokenizerFile, tokenizerConfigFile = "tokenizer.json", "tokenizer_config.json"

// Older folders have these in place of tokenizer.json.
const (
	piecesFile            = "vocab.txt"
	bpePiecesFile         = "vocab.json"
	mergesFile, addedFile = "merges.txt", "added_tokens.json"
)

func hasTokenizer(dir string) bool {
	return exists(dir, tokenizerFile) || exists(dir, piecesFile) || exists(dir, bpePiecesFile) && exists(dir, mergesFile)
}

func (e *Encoder) readTokenizer() error {
	file := new(tokenizer.File)
	found, err := e.readJSON(tokenizerFile, file)
	if !found && err == nil {
		file, err = e.readOlderTokenizer()
	}
	if err != nil {
		return err
	}
	var overrides map[string]any
	if _, err := e.readJSON(tokenizerConfigFile, &overrides); err != nil {
		return err
	}
	file.Override(overrides)
	e.Tokenizer, err = tokenizer.New(file)
	switch {
	case err != nil || e.IsStatic:
		return err
	case len(e.Tokenizer.Pieces) > e.Vocabulary:
		return fmt.Errorf("its tokenizer has %d pieces, and its weights only %d", len(e.Tokenizer.Pieces), e.Vocabulary)
	case e.Tokenizer.Opens == tokenizer.None:
		return errors.New("its tokenizer puts neither [CLS] and [SEP] nor <s> and </s> around a text")
	}
	return nil
}

func (e *Encoder) readOlderTokenizer() (*tokenizer.File, error) {
	var file *tokenizer.File
	pieces, piecesErr := e.readLines(piecesFile)
	merges, mergesErr := e.readLines(mergesFile)
	vocabulary, vocabularyErr := os.ReadFile(filepath.Join(e.dir, bpePiecesFile))
	switch {
	case piecesErr == nil:
		file = tokenizer.BERTFile(pieces)
	case mergesErr == nil && vocabularyErr == nil:
		file = tokenizer.RoBERTaFile(vocabulary, merges)
	default:
		return nil, fmt.Errorf("it has neither %s nor %s (transformers' save_pretrained writes the first)", tokenizerFile, piecesFile)
	}
	var added map[string]int32
	_, err := e.readJSON(addedFile, &added)
	for _, word := range slices.Sorted(maps.Keys(added)) {
		file.Added = append(file.Added, tokenizer.Added{ID: added[word], Content: word, Normalised: true})
	}
	return file, err
}

func (e *Encoder) readLines(name string) (lines []string, err error) {
	data, err := os.ReadFile(filepath.Join(e.dir, name))
	for line := range strings.Lines(string(data)) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, err
}
