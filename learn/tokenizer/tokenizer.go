// Package tokenizer turns texts into the ids that Hugging Face's tokenizers give: by WordPiece, byte-level BPE or Unigram.
// The one difference is that a text which spells out a special token, such as [SEP], stays text.
package tokenizer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// None is the id of a token that a vocabulary lacks.
const None = -1

// A Tokenizer is immutable, and safe for concurrent use.
type Tokenizer struct {
	File    *File    // what it was made from
	Pieces  []string // by id
	Unknown int32    // or None
	Frame

	model       model
	normalisers []normaliser
	// Added words are cut out of a text before the model sees it: some before it is normalised, and some after.
	rawWords, normalWords *addedWords
	special               map[int32]bool
}

// A model cuts normalised text into pieces.
type model interface {
	append(ids []int32, text string) []int32
	// spelling is the text that a piece stands for.
	spelling(piece string) string
}

// New builds a tokenizer, or says what it does not support.
func New(file *File) (*Tokenizer, error) {
	pieces, scores, err := file.vocabulary()
	if err != nil {
		return nil, err
	}
	t := &Tokenizer{File: file, Pieces: pieces, Unknown: None, special: map[int32]bool{}}
	for _, added := range file.Added {
		t.special[added.ID] = added.Special
	}
	if err := t.setModel(scores); err != nil {
		return nil, err
	}
	if err := t.setNormalisers(); err != nil {
		return nil, err
	}
	if err := t.setAddedWords(); err != nil {
		return nil, err
	}
	t.Frame = file.frame(t.Pieces)
	return t, nil
}

func (t *Tokenizer) setModel(scores []float64) (err error) {
	m := &t.File.Model
	if m.ByteFallback {
		return errors.New("its tokenizer falls back on bytes, which is not supported")
	}
	switch kind := m.Kind(); kind {
	case WordPiece:
		t.Unknown = t.ID(m.Unknown)
		t.model, err = newWordPiece(t.File, t.Pieces, t.Unknown)
	case BPE:
		t.model, err = newBPE(t.File, t.Pieces)
	case Unigram:
		if m.UnknownID != nil {
			t.Unknown = *m.UnknownID
		}
		t.model, err = newUnigram(t, scores)
	default:
		err = fmt.Errorf("its tokenizer is %.40s, and only WordPiece, byte-level BPE and Unigram are supported", kind)
	}
	return err
}

func (t *Tokenizer) setNormalisers() (err error) {
	isNormalised := func(added Added) bool { return added.Normalised && !added.Special }
	if t.File.Model.Kind() == WordPiece && !slices.ContainsFunc(t.File.Added, isNormalised) {
		return nil // WordPiece normalises as it reads, which is quicker.
	}
	t.normalisers, err = newNormalisers(t.File.Normaliser)
	return err
}

// ID looks a piece up, slowly. It returns None for one that the vocabulary lacks.
func (t *Tokenizer) ID(piece string) int32 { return int32(slices.Index(t.Pieces, piece)) }

// Append adds a text's ids, without the frame.
func (t *Tokenizer) Append(ids []int32, text string) []int32 {
	if t.rawWords == nil {
		return t.appendPlain(ids, text)
	}
	return t.rawWords.cut(ids, text, t.appendPlain)
}

func (t *Tokenizer) appendPlain(ids []int32, text string) []int32 {
	text = t.normalise(text)
	if t.normalWords == nil {
		return t.model.append(ids, text)
	}
	return t.normalWords.cut(ids, text, t.model.append)
}

func (t *Tokenizer) normalise(text string) string {
	for _, apply := range t.normalisers {
		text = apply(text)
	}
	return text
}

// Spelling is the text that a token stands for, without a space before it. In BPE it may be a part of a character.
func (t *Tokenizer) Spelling(id int32) string {
	return strings.TrimPrefix(t.model.spelling(t.Pieces[id]), " ")
}

// IsSpecial reports whether a token stands for no text, as [SEP], [unused7] and the unknown token do.
func (t *Tokenizer) IsSpecial(id int32) bool {
	piece := t.Pieces[id]
	isBracketed := strings.HasPrefix(piece, "[") && strings.HasSuffix(piece, "]")
	return isBracketed || id == t.Unknown || t.special[id]
}

// Describe writes all that decides its ids. Checkpoints store a digest of these bytes, so they must not change.
func (t *Tokenizer) Describe(w io.Writer) {
	f := t.File
	wordPiece, isWordPiece := t.model.(*wordPiece)
	fmt.Fprintf(w, "{[%s]", strings.Join(t.Pieces, " "))
	if isWordPiece {
		fmt.Fprintf(w, " %s %s %d %t %t %t} ",
			f.Model.Unknown, f.Model.Continuation, f.Model.MaxWordRunes, wordPiece.Lowercase, wordPiece.StripAccents, wordPiece.SplitChinese)
		return
	}
	fmt.Fprintf(w, " %s %s %v %v} ", f.Model.Vocabulary, f.Model.Merges, f.Normaliser, f.Splitter)
}
