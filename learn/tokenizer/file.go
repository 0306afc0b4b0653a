package tokenizer

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A File is a tokenizer.json, without its settings for padding and truncation.
type File struct {
	Version       string          `json:"version"`
	Added         []Added         `json:"added_tokens"`
	Normaliser    *Step           `json:"normalizer"`
	Splitter      *Step           `json:"pre_tokenizer"`
	PostProcessor json.RawMessage `json:"post_processor"`
	Decoder       json.RawMessage `json:"decoder"`
	Model         Model           `json:"model"`
}

// An Added token is one that was put into the vocabulary by hand.
type Added struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
	Normalised bool   `json:"normalized"`
	Special    bool   `json:"special"`
}

// A Step is a normaliser or a pre-tokenizer, or a sequence of them. Each type has settings of its own.
type Step map[string]any

// The kinds of model.
const (
	WordPiece = "WordPiece"
	BPE       = "BPE"
	Unigram   = "Unigram"
)

// A Model is the vocabulary, and how words are cut into its pieces.
type Model struct {
	Type       string          `json:"type,omitempty"`
	Vocabulary json.RawMessage `json:"vocab"` // ids by piece, or in Unigram a list of pieces with their scores
	Merges     json.RawMessage `json:"merges,omitempty"`

	Unknown      string `json:"unk_token,omitempty"`
	UnknownID    *int32 `json:"unk_id,omitempty"`
	Continuation string `json:"continuing_subword_prefix,omitempty"`
	WordEnd      string `json:"end_of_word_suffix,omitempty"`
	MaxWordRunes int    `json:"max_input_chars_per_word,omitempty"`
	ByteFallback bool   `json:"byte_fallback,omitempty"`
	IgnoreMerges bool   `json:"ignore_merges,omitempty"`
}

// Kind is the model's type. Older files leave it to be told from the other fields.
func (m *Model) Kind() string {
	switch {
	case m.Type != "":
		return m.Type
	case m.Merges != nil:
		return BPE
	case m.UnknownID != nil:
		return Unigram
	}
	return WordPiece
}

// BERTFile returns the file of BERT's uncased tokenizer with some pieces, as in a vocab.txt.
func BERTFile(pieces []string) *File {
	ids := make(map[string]int, len(pieces))
	for id, piece := range pieces {
		ids[piece] = id
	}
	vocabulary, _ := json.Marshal(ids) // Strings and numbers cannot fail.
	return &File{
		Version:    "1.0",
		Added:      []Added{},
		Normaliser: &Step{"type": bertNormaliserType, "clean_text": true, "handle_chinese_chars": true, "strip_accents": nil, "lowercase": true},
		Splitter:   &Step{"type": "BertPreTokenizer"},
		Decoder:    json.RawMessage(`{"type": "WordPiece", "prefix": "##", "cleanup": true}`),
		Model:      Model{Type: WordPiece, Vocabulary: vocabulary, Unknown: "[UNK]", Continuation: "##", MaxWordRunes: 100},
	}
}

// RoBERTaFile returns the file of RoBERTa's tokenizer, given its vocab.json and the lines of its merges.txt.
func RoBERTaFile(vocabulary []byte, merges []string) *File {
	merges = slices.DeleteFunc(merges, func(line string) bool { return line == "" || strings.HasPrefix(line, "#version") })
	listed, _ := json.Marshal(merges)
	file := &File{
		Version:  "1.0",
		Added:    []Added{},
		Splitter: &Step{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
		Model:    Model{Type: BPE, Vocabulary: vocabulary, Merges: listed},
	}
	for piece, id := range gjson.ParseBytes(vocabulary).ForEach {
		if slices.Contains([]string{"<s>", "<pad>", "</s>", "<unk>", "<mask>"}, piece.Str) {
			file.Added = append(file.Added, Added{ID: int32(id.Int()), Content: piece.Str, Special: true})
		}
	}
	return file
}

// Override lays the settings of a tokenizer_config.json over the file's, as transformers does.
func (f *File) Override(settings map[string]any) {
	override := func(step *Step, stepType, key, setting string) {
		if value, isSet := settings[setting]; isSet && step.Type() == stepType {
			(*step)[key] = value
		}
	}
	override(f.Normaliser, bertNormaliserType, "lowercase", "do_lower_case")
	override(f.Normaliser, bertNormaliserType, "strip_accents", "strip_accents")
	override(f.Normaliser, bertNormaliserType, "handle_chinese_chars", "tokenize_chinese_chars")
	if settings["add_prefix_space"] == true {
		override(f.Splitter, "ByteLevel", "add_prefix_space", "add_prefix_space")
	}
}

// Type is empty for no step.
func (s *Step) Type() string { return s.text("type") }

func (s *Step) text(key string) string {
	if s == nil {
		return ""
	}
	value, _ := (*s)[key].(string)
	return value
}

func (s *Step) flag(key string, usual bool) bool {
	if value, isSet := (*s)[key].(bool); isSet {
		return value
	}
	return usual
}

// flattened returns the steps of a sequence, or the step itself. key names the sequence's list.
func (s *Step) flattened(key string) (steps []*Step) {
	if s == nil {
		return nil
	}
	if s.Type() != "Sequence" {
		return []*Step{s}
	}
	inner, _ := (*s)[key].([]any)
	for _, item := range inner {
		settings, _ := item.(map[string]any)
		steps = append(steps, new(Step(settings)).flattened(key)...)
	}
	return steps
}

var errDamaged = errors.New("its tokenizer's vocabulary is damaged")

// vocabulary returns the pieces by id, with the added ones. Only Unigram's have scores.
func (f *File) vocabulary() (pieces []string, scores []float64, err error) {
	mostID := len(f.Model.Vocabulary) + len(f.Added) // It bounds the memory by the file's size.
	put := func(piece string, id int) {
		if id < 0 || id > mostID {
			err = errDamaged
			return
		}
		for len(pieces) <= id {
			pieces = append(pieces, "")
		}
		pieces[id] = piece
	}
	isScored := f.Model.Kind() == Unigram
	for key, value := range gjson.ParseBytes(f.Model.Vocabulary).ForEach {
		if isScored {
			pieces = append(pieces, value.Get("0").Str)
			scores = append(scores, value.Get("1").Num)
		} else {
			put(key.Str, int(value.Int()))
		}
	}
	for _, added := range f.Added {
		if !added.Special || f.Model.Kind() != WordPiece { // WordPiece's frame is among its own pieces.
			put(added.Content, int(added.ID))
		}
	}
	return pieces, scores, err
}
