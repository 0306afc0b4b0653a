// Package ngram is a linear model over hashed words and pairs of words. It has two sets of weights: an Anchor, from
// true labels and a prior, and Counts, from pseudo-labels.
package ngram

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/text"
)

// A Space is the shape of a model's tables: a row for each hashed feature, and a column for each class but the first,
// whose weight is zero.
type Space struct {
	Classes int  `cbor:"Classes"`
	Bits    uint `cbor:"Bits"`
}

// NewSpace gives many classes fewer rows, so that a table's size stays about the same.
func NewSpace(classes int) Space {
	return Space{classes, uint(min(20, max(12, 22-bits.Len(uint(classes-1)))))}
}

func (s Space) rows() int { return 1 << s.Bits }

// hashing gives a word within a negation a row of its own, unless it is a stop word. Checkpoints store rows, so this rule is
// part of the state format.
var hashing = text.Hashing{WordFlags: text.InNegation}

func (s Space) unigram(token text.Token) uint32 { return uint32(hashing.Word(token).Slot(s.Bits)) }

func (s Space) bigram(first, second text.Token) uint32 {
	return uint32(hashing.Pair(first, second).Slot(s.Bits))
}

// Features are the rows of a text's words and pairs, each once.
type Features struct {
	Rows []uint32 `cbor:"Rows"`
	// The rows from Content on are of stop words alone. They tell style more than meaning, and self-training that used
	// them would sort texts by style.
	Content int `cbor:"Content"`
}

// Scale keeps a long text's logits in proportion to a short one's.
func (f Features) Scale() float32 { return scaleOf(len(f.Rows)) }

func scaleOf(features int) float32 { return float32(1 / math.Sqrt(float64(features+8))) }

// Clone returns a copy that outlives the extractor's next call.
func (f Features) Clone() Features { return Features{slices.Clone(f.Rows), f.Content} }

// An Extractor finds features without allocating. One goroutine uses it at a time.
type Extractor struct {
	Space
	grams text.Grams
	rows  []uint32
	text  uint64
	met   [2048]uint64 // the number of the text above a row. A clash lets a repeat through, which does no harm
}

// Extractors lends extractors to goroutines.
type Extractors struct{ pool sync.Pool }

// NewExtractors returns a pool for a space.
func NewExtractors(space Space) *Extractors {
	return &Extractors{sync.Pool{New: func() any { return &Extractor{Space: space} }}}
}

// Get borrows one.
func (e *Extractors) Get() *Extractor { return e.pool.Get().(*Extractor) }

// Put gives it back.
func (e *Extractors) Put(extractor *Extractor) { e.pool.Put(extractor) }

// Extract returns features that are valid until the next call.
func (e *Extractor) Extract(doc text.Doc) Features {
	e.grams = hashing.Grams(e.grams, doc)
	e.voidRepeats()
	e.rows = e.grams.AppendSlots(e.rows[:0], e.Bits, text.Void|text.OfStops, 0)
	content := len(e.rows)
	e.rows = e.grams.AppendSlots(e.rows, e.Bits, text.Void|text.OfStops, text.OfStops)
	return Features{e.rows, content}
}

// voidRepeats marks each gram whose row the text has had before.
func (e *Extractor) voidRepeats() {
	e.text += 1 << 32
	number := e.text
	shift := (32 - e.Bits) % 32
	grams := e.grams
	for i, gram := range grams {
		row := gram >> shift
		met := &e.met[row%uint32(len(e.met))]
		mark := number | uint64(row)
		if *met == mark { // It compiles to no branch.
			gram |= text.Void
		}
		*met = mark
		grams[i] = gram
	}
}

// A Table holds numbers by row. In a checkpoint it is little-endian bytes.
type Table []float32

// MarshalBinary returns the table's own memory, since a copy would double a feed's during each checkpoint.
func (t Table) MarshalBinary() ([]byte, error) { return kernels.Bytes(t), nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (t *Table) UnmarshalBinary(data []byte) error {
	*t = kernels.Large(len(data) / 4)
	copy(kernels.Bytes(*t), data)
	return nil
}

func (s Space) newWeights() Table { return kernels.Large(s.rows() * (s.Classes - 1)) }

func (t Table) row(row uint32, width int) []float32 { return t[int(row)*width:][:width] }

// A Summer is weights that give logits: a Table, Indexed or a View.
type Summer interface {
	Sum(logits []float32, rows []uint32, scale float32)
}

// For returns the table itself, as View.For does when it can.
func (t *Table) For(int) Summer { return t }

// Sum sets logits to scale times the sum of some rows of weights. An empty table is all zeros.
func (t Table) Sum(logits []float32, rows []uint32, scale float32) {
	clear(logits)
	switch width := len(logits) - 1; {
	case len(t) == 0:
	case width == 1:
		var even, odd float32
		for ; len(rows) > 1; rows = rows[2:] {
			even += t[rows[0]]
			odd += t[rows[1]]
		}
		if len(rows) > 0 {
			even += t[rows[0]]
		}
		logits[1] = scale * (even + odd)
	default:
		for _, row := range rows {
			kernels.AddScaledShort(logits[1:], scale, t[int(row)*width:])
		}
	}
}

// add adds scale times a weight for each class to a row.
func (t Table) add(row uint32, scale float32, byClass []float32) {
	weights := t[int(row)*(len(byClass)-1):]
	for c, w := range byClass[1:] {
		weights[c] += scale * (w - byClass[0])
	}
}

// Weigh adds each token's part in a class's margin to weights, for the text that was extracted last. A pair's part is shared by its words.
func (e *Extractor) Weigh(weights []float32, t Summer, scale float32, class int) {
	logits := make([]float32, e.Classes)
	row := make([]uint32, 1)
	for i, gram := range e.grams {
		if gram&text.Void != 0 {
			continue
		}
		row[0] = gram >> (32 - e.Bits)
		t.Sum(logits, row, scale)
		margin := learn.Margin(logits, class)
		token := i / 2
		if gram&text.OfPair != 0 && token > 0 {
			margin /= 2
			weights[token-1] += margin
		}
		weights[token] += margin
	}
}
