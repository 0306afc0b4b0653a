package method

import (
	"cmp"
	"maps"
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
	Taught  int      `cbor:"Taught"` // texts with a true label, also those that have left
	Added   uint64   `cbor:"Added"`
	Guessed uint64   `cbor:"Guessed"`
	// Known has their classes by key. A checkpoint without it knows only those that are among the entries.
	Known map[uint64]int `cbor:"Known,omitempty"`

	sizes []int // of Known, by class
}

type entry struct {
	learn.Example
	True bool  `cbor:"True"`
	Held bool  `cbor:"Held"` // for validation
	Age  uint8 `cbor:"Age"`

	key    uint64 // or 0 until it is needed
	doc    text.Doc
	vector []float32 // whatever its method has computed from it
}

func (e *entry) tokens() text.Doc {
	if e.doc == nil {
		e.doc = text.Append(nil, e.Whole())
	}
	return e.doc
}

func (e *entry) keyOf() uint64 {
	if e.key == 0 {
		e.key = e.Key()
	}
	return e.key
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

func keptOf(e learn.Example) learn.Example {
	e.Text = e.Text[:min(len(e.Text), keptBytes)]
	e.Target = e.Target[:min(len(e.Target), keptBytes)]
	return e
}

// keptKey is the key of what a buffer keeps of an example.
func keptKey(e *learn.Example) uint64 {
	kept := keptOf(*e)
	return kept.Key()
}

// index works out what follows from the stored fields.
func (f *fifo) index(classes int) {
	if f.Known == nil {
		f.Known = map[uint64]int{}
		for _, e := range f.Entries {
			if e.True {
				f.Known[e.keyOf()] = e.Class
			}
		}
	}
	f.sizes = make([]int, classes)
	for _, class := range f.Known {
		f.sizes[class]++
	}
}

// evidence is the number of true labels of each class. Where some are not known, the entries stand in for them.
func (f *fifo) evidence() []int {
	sizes := slices.Clone(f.sizes)
	if f.Taught > len(f.Known) {
		for _, e := range f.Entries {
			if !e.True {
				sizes[e.Class]++
			}
		}
	}
	return sizes
}

func (f *fifo) add(example learn.Example, isTrue bool) {
	const heldOneIn = 6 // the paper's 5:1
	example = keptOf(example)
	example.Text = strings.Clone(example.Text)
	example.Target = strings.Clone(example.Target)
	f.Added++
	f.Entries = append(f.Entries, &entry{Example: example, True: isTrue, Held: f.Added%heldOneIn == 0})
}

// teach adds true labels, each in place of whatever the buffer had for its text.
func (f *fifo) teach(examples []learn.Example) {
	examples, keys := distinct(examples, keptKey)
	f.remove(keys)
	for i, example := range examples {
		f.add(example, true)
		f.know(keys[i], example.Class)
	}
}

// remove drops the entries and true labels with some keys.
func (f *fifo) remove(keys []uint64) {
	keys = slices.Sorted(slices.Values(keys))
	f.Entries = slices.DeleteFunc(f.Entries, func(e *entry) bool {
		_, listed := slices.BinarySearch(keys, e.keyOf())
		return listed
	})
	for _, key := range keys {
		if class, known := f.Known[key]; known {
			delete(f.Known, key)
			f.sizes[class]--
			f.Taught--
		}
	}
}

func (f *fifo) know(key uint64, class int) {
	f.Known[key] = class
	f.sizes[class]++
	f.Taught++
}

// reteach makes these the true labels, and counts those that are new and those that are gone or changed. An old one keeps its
// place. If it has left the buffer, it comes back as the oldest entry.
func (f *fifo) reteach(truth []learn.Example) (added, dropped int) {
	truth, keys := distinct(truth, keptKey)
	oldKnown, unknown := f.Known, f.Taught-len(f.Known)
	f.Known, f.Taught = map[uint64]int{}, 0
	clear(f.sizes)
	var fresh []learn.Example
	for i, e := range truth {
		class, known := oldKnown[keys[i]]
		switch {
		case known && class == e.Class:
			delete(oldKnown, keys[i])
			f.know(keys[i], e.Class)
		case !known && unknown > 0:
			unknown--
			f.know(keys[i], e.Class)
		default:
			fresh = append(fresh, e)
		}
	}

	absent := maps.Clone(f.Known)
	staying := slices.DeleteFunc(f.Entries, func(e *entry) bool {
		_, known := f.Known[e.keyOf()]
		_, isFirst := absent[e.keyOf()]
		if !e.True {
			return false
		}
		delete(absent, e.keyOf())
		return !known || !isFirst
	})
	f.Entries = nil
	for i, e := range truth {
		if _, isAbsent := absent[keys[i]]; isAbsent {
			f.add(e, true)
		}
	}
	f.Entries = append(f.Entries, staying...)
	f.teach(fresh)
	return len(fresh), len(oldKnown)
}

// inheritFIFO returns a heritage's buffer in the new classes, or an empty one.
func inheritFIFO(h *learn.Heritage) (fifo, error) {
	var state struct {
		Buffer fifo `cbor:"Buffer"`
	}
	var err error
	for _, name := range []string{"self-training", "prompting"} {
		if h.Has(name) {
			err = h.Decode(name, &state)
		}
	}
	f := state.Buffer
	if err != nil {
		return fifo{}, err
	}
	f.index(len(h.Classes.To))
	f.Entries = inheritClasses(f.Entries, h.Classes, func(e **entry) *int { return &(*e).Class })
	for key, class := range f.Known {
		f.Known[key] = h.Classes.To[class]
		if f.Known[key] == learn.NoClass {
			delete(f.Known, key)
			f.Taught--
		}
	}
	f.index(h.Classes.Classes)
	return f, nil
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
	taught := 0
	for _, e := range f.Entries {
		if e.True {
			taught++
		}
	}
	buffers := map[string]int{"true": taught, "pseudo": len(f.Entries) - taught}
	return learn.Stats{Buffers: buffers, Offered: f.Guessed, Accepted: f.Guessed}
}

// dropPseudo drops every pseudo-label, and reports whether there was any.
func (f *fifo) dropPseudo() bool {
	before := len(f.Entries)
	f.trimPseudo(0)
	return len(f.Entries) < before
}
