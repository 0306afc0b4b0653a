package method

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/text"
)

// StepSettings are for the methods that learn from a buffer in steps.
type StepSettings struct {
	Records int   `cbor:"Records"` // in a step, at most. With 0, only the engine's owner ends one
	Span    int64 `cbor:"Span"`    // of a step, in nanoseconds, or 0
	Buffer  int   `cbor:"Buffer"`  // its length, or 0 for the method's own
	Epochs  int   `cbor:"Epochs"`  // or 0 for the model's own
}

// cumulativeBound is the most pseudo-labels that a cumulative buffer keeps by default.
const cumulativeBound = 20_000

func (s StepSettings) limits() learn.StepLimits {
	if s.Records == 0 {
		return learn.StepLimits{Records: math.MaxInt, Bytes: math.MaxInt}
	}
	return learn.StepLimits{Records: s.Records, Span: s.Span, Bytes: 64 << 20}
}

func (s StepSettings) bound(usual int) int { return cmp.Or(s.Buffer, usual) }

// A fifo is the paper's buffer: true labels and pseudo-labels, oldest first.
type fifo struct {
	Entries []*entry `cbor:"Entries"`
	Taught  int      `cbor:"Taught"` // true labels, ever, less those that were replaced while they were here
	Added   uint64   `cbor:"Added"`
	Guessed uint64   `cbor:"Guessed"`
}

type entry struct {
	learn.Example
	True bool  `cbor:"True"`
	Held bool  `cbor:"Held"` // for validation
	Age  uint8 `cbor:"Age"`

	doc    text.Doc
	vector []float32 // whatever its method has computed from it
}

func (e *entry) tokens() text.Doc {
	if e.doc == nil {
		e.doc = text.Append(nil, e.Whole())
	}
	return e.doc
}

func examplesOf(entries []*entry) (examples []learn.Example) {
	for _, e := range entries {
		examples = append(examples, e.Example)
	}
	return examples
}

func docsOf(entries []*entry) (docs []text.Doc) {
	for _, e := range entries {
		docs = append(docs, e.tokens())
	}
	return docs
}

// keptBytes is the start of a text that a buffer keeps. No encoder reads so far.
const keptBytes = 8 << 10

func (f *fifo) add(example learn.Example, isTrue bool) {
	const heldOneIn = 6 // the paper's 5:1
	example.Text = strings.Clone(example.Text[:min(len(example.Text), keptBytes)])
	example.Target = strings.Clone(example.Target[:min(len(example.Target), keptBytes)])
	f.Added++
	f.Entries = append(f.Entries, &entry{Example: example, True: isTrue, Held: f.Added%heldOneIn == 0})
}

// teach adds true labels, each in place of whatever the buffer had for its text.
func (f *fifo) teach(examples []learn.Example) {
	for _, example := range examples {
		f.add(example, true)
	}
	f.Taught += len(examples)
	newest := map[[2]string]*entry{}
	for _, e := range f.Entries[len(f.Entries)-len(examples):] {
		newest[[2]string{e.Text, e.Target}] = e
	}
	f.Entries = slices.DeleteFunc(f.Entries, func(e *entry) bool {
		kept := newest[[2]string{e.Text, e.Target}]
		if kept != nil && kept != e && e.True {
			f.Taught--
		}
		return kept != nil && kept != e
	})
}

func (f *fifo) guess(records []learn.Prediction) {
	for i := range records {
		f.add(*records[i].Example(), false)
		f.Entries[len(f.Entries)-1].Age = records[i].Age
	}
	f.Guessed += uint64(len(records))
}

// trim drops the oldest entries. It spares the last few of a class, which could otherwise never be given again.
func (f *fifo) trim(length int) {
	const spared = 10
	sizes, excess := map[int]int{}, len(f.Entries)-length
	for _, e := range f.Entries {
		sizes[e.Class]++
	}
	f.Entries = slices.DeleteFunc(f.Entries, func(e *entry) bool {
		drop := excess > 0 && sizes[e.Class] > spared
		if drop {
			excess, sizes[e.Class] = excess-1, sizes[e.Class]-1
		}
		return drop
	})
}

// trimPseudo drops the oldest pseudo-labels.
func (f *fifo) trimPseudo(most int) {
	excess := f.stats().Buffers["pseudo"] - most
	f.Entries = slices.DeleteFunc(f.Entries, func(e *entry) bool {
		if !e.True {
			excess--
		}
		return !e.True && excess >= 0
	})
}

// split holds entries out for validation, but none of a class that has few.
func (f *fifo) split() (training, validation []*entry) {
	const few = 12
	sizes := map[int]int{}
	for _, e := range f.Entries {
		if !e.Held {
			sizes[e.Class]++
		}
	}
	for _, e := range f.Entries {
		if e.Held && sizes[e.Class] >= few {
			validation = append(validation, e)
		} else {
			training = append(training, e)
		}
	}
	return training, validation
}

func (f *fifo) stats() learn.Stats {
	buffers := map[string]int{"true": 0, "pseudo": len(f.Entries)}
	for _, e := range f.Entries {
		if e.True {
			buffers["true"]++
			buffers["pseudo"]--
		}
	}
	return learn.Stats{Buffers: buffers, Offered: f.Guessed, Accepted: f.Guessed}
}
