package hub

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"labeltide/learn/tokenizer/wordpiece"
)

const tokenizerFile, tokenizerConfigFile, vocabularyFile = "tokenizer.json", "tokenizer_config.json", "vocab.txt"

// tokenizerJSON is the part of tokenizer.json that a BERT's tokenizer can vary.
type tokenizerJSON struct {
	Added []struct {
		Content string
		Special bool
	} `json:"added_tokens"`
	Normalizer struct {
		Type         string
		Lowercase    bool
		StripAccents *bool `json:"strip_accents"`
		Chinese      bool  `json:"handle_chinese_chars"`
	}
	Splitter struct{ Type string } `json:"pre_tokenizer"`
	Model    struct {
		Type         string
		Unknown      string         `json:"unk_token"`
		Continuation string         `json:"continuing_subword_prefix"`
		MaxWord      int            `json:"max_input_chars_per_word"`
		Vocabulary   map[string]int `json:"vocab"`
	}
}

func (e *Encoder) readTokenizer() error {
	config, err := e.tokenizerConfig()
	if err != nil {
		return err
	}
	if len(config.Pieces) > e.Vocabulary {
		return fmt.Errorf("its tokenizer has %d pieces, and its weights only %d", len(config.Pieces), e.Vocabulary)
	}
	if e.Tokenizer, err = wordpiece.New(config); err != nil {
		return err
	}
	var hasOpens, hasEnds bool
	e.Opens, hasOpens = e.Tokenizer.ID("[CLS]")
	if e.Ends, hasEnds = e.Tokenizer.ID("[SEP]"); !hasOpens || !hasEnds {
		return errors.New("its vocabulary lacks [CLS] or [SEP]")
	}
	return nil
}

// tokenizerConfig reads tokenizer.json, or else vocab.txt. Settings in tokenizer_config.json come first, as in transformers.
func (e *Encoder) tokenizerConfig() (c wordpiece.Config, err error) {
	var file tokenizerJSON
	file.Normalizer.Lowercase, file.Normalizer.Chinese = true, true
	file.Model.Unknown, file.Model.Continuation, file.Model.MaxWord = "[UNK]", "##", 100
	found, err := e.readJSON(tokenizerFile, &file)
	if kind := file.Model.Type; kind != "" && kind != "WordPiece" {
		return c, fmt.Errorf("its tokenizer is %.40s, and only WordPiece is supported", kind)
	} else if err != nil {
		return c, err
	}
	if found {
		c.Pieces, err = file.pieces()
	} else {
		c.Pieces, err = e.readVocabulary()
	}
	if err != nil {
		return c, err
	}
	n := &file.Normalizer
	_, err = e.readJSON(tokenizerConfigFile, &struct {
		Lowercase    *bool  `json:"do_lower_case"`
		StripAccents **bool `json:"strip_accents"`
		Chinese      *bool  `json:"tokenize_chinese_chars"`
	}{&n.Lowercase, &n.StripAccents, &n.Chinese})
	c.Unknown, c.Continuation, c.MaxWordRunes = file.Model.Unknown, file.Model.Continuation, file.Model.MaxWord
	if c.Lowercase, c.StripAccents, c.SplitChinese = n.Lowercase, n.Lowercase, n.Chinese; n.StripAccents != nil {
		c.StripAccents = *n.StripAccents
	}
	return c, err
}

func (t *tokenizerJSON) pieces() ([]string, error) {
	if t.Normalizer.Type != "BertNormalizer" || t.Splitter.Type != "BertPreTokenizer" {
		return nil, errors.New("its tokenizer does not normalise and split text as BERT's does")
	}
	for _, added := range t.Added {
		if !added.Special {
			return nil, fmt.Errorf("its tokenizer has added words, such as %.40q, which are not supported", added.Content)
		}
	}
	var pieces []string
	for piece, id := range t.Model.Vocabulary {
		if id < 0 || id >= 2*len(t.Model.Vocabulary) || t.Model.MaxWord < 1 || t.Model.MaxWord > 1000 {
			return nil, fmt.Errorf("%s is damaged", tokenizerFile)
		}
		for len(pieces) <= id {
			pieces = append(pieces, "")
		}
		pieces[id] = piece
	}
	return pieces, nil
}

func (e *Encoder) readVocabulary() (pieces []string, err error) {
	data, err := os.ReadFile(filepath.Join(e.dir, vocabularyFile))
	if err != nil {
		return nil, fmt.Errorf("it has neither %s nor %s", tokenizerFile, vocabularyFile)
	}
	for line := range strings.Lines(string(data)) {
		pieces = append(pieces, strings.TrimRight(line, "\r\n"))
	}
	return pieces, nil
}
