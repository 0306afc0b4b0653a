// Package fifo is the buffer of Chuang et al. (2023), which self-training and prompting learn from.
package fifo

import (
	"maps"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/text"
)

// The parts of a checkpoint that have a buffer, as their field "Buffer".
const (
	SelfTrainingPart = "self-training"
	PromptingPart    = "prompting"
)

// A Buffer is the paper's buffer: true labels and pseudo-labels, oldest first.
type Buffer struct {
	Entries []*Entry `cbor:"Entries"`
	Taught  int      `cbor:"Taught"` // texts with a true label, also those that have left
	Added   uint64   `cbor:"Added"`
	Guessed uint64   `cbor:"Guessed"`
	// Known has their classes by key. A checkpoint without it knows only those that are among the entries.
	Known map[uint64]int `cbor:"Known,omitempty"`

	sizes []int // of Known, by class
}

// An Entry is a text in the buffer.
type Entry struct {
	learn.Example
	True bool  `cbor:"True"`
	Held bool  `cbor:"Held"` // for validation
	Age  uint8 `cbor:"Age"`

	Vector []float32 `cbor:"-"` // whatever its method has computed from it

	key uint64 // or 0 until it is needed
	doc text.Doc
}

// Tokens returns those of its text and target.
func (e *Entry) Tokens() text.Doc {
	if e.doc == nil {
		e.doc = text.Append(nil, e.Whole())
	}
	return e.doc
}

func (e *Entry) keyOf() uint64 {
	if e.key == 0 {
		e.key = e.Key()
	}
	return e.key
}

// Examples returns the texts of some entries, with their classes.
func Examples(entries []*Entry) (examples []learn.Example) {
	for _, e := range entries {
		examples = append(examples, e.Example)
	}
	return examples
}

// Docs returns their tokens.
func Docs(entries []*Entry) (docs []text.Doc) {
	for _, e := range entries {
		docs = append(docs, e.Tokens())
	}
	return docs
}

// keptBytes is the start of a text that a buffer keeps. No encoder reads so far.
const keptBytes = 8 << 10

// clip returns as much of an example as a buffer keeps. It shares the example's memory.
func clip(e learn.Example) learn.Example {
	e.Text = e.Text[:min(len(e.Text), keptBytes)]
	e.Target = e.Target[:min(len(e.Target), keptBytes)]
	return e
}

// Copy returns that much in memory of its own.
func Copy(e learn.Example) learn.Example {
	e = clip(e)
	e.Text = strings.Clone(e.Text)
	e.Target = strings.Clone(e.Target)
	return e
}

// keptKey is the key of what a buffer keeps of an example.
func keptKey(e *learn.Example) uint64 {
	kept := clip(*e)
	return kept.Key()
}

// Index works out what follows from the stored fields. Call it on a new buffer, and after decoding one.
func (b *Buffer) Index(classes int) {
	if b.Known == nil {
		b.Known = map[uint64]int{}
		for _, e := range b.Entries {
			if e.True {
				b.Known[e.keyOf()] = e.Class
			}
		}
	}
	b.sizes = make([]int, classes)
	for _, class := range b.Known {
		b.sizes[class]++
	}
}

// Evidence is the number of true labels of each class. Where some are not known, the entries stand in for them.
func (b *Buffer) Evidence() []int {
	sizes := slices.Clone(b.sizes)
	if b.Taught > len(b.Known) {
		for _, e := range b.Entries {
			if !e.True {
				sizes[e.Class]++
			}
		}
	}
	return sizes
}

func (b *Buffer) add(example learn.Example, isTrue bool) {
	const heldOneIn = 6 // the paper's 5:1
	b.Added++
	b.Entries = append(b.Entries, &Entry{Example: Copy(example), True: isTrue, Held: b.Added%heldOneIn == 0})
}

// Teach adds true labels, each in place of whatever the buffer had for its text.
func (b *Buffer) Teach(examples []learn.Example) {
	examples, keys := learn.Distinct(examples, keptKey)
	b.remove(keys)
	for i, example := range examples {
		b.add(example, true)
		b.know(keys[i], example.Class)
	}
}

// remove drops the entries and true labels with some keys.
func (b *Buffer) remove(keys []uint64) {
	keys = slices.Sorted(slices.Values(keys))
	b.Entries = slices.DeleteFunc(b.Entries, func(e *Entry) bool {
		_, listed := slices.BinarySearch(keys, e.keyOf())
		return listed
	})
	for _, key := range keys {
		if class, known := b.Known[key]; known {
			delete(b.Known, key)
			b.sizes[class]--
			b.Taught--
		}
	}
}

func (b *Buffer) know(key uint64, class int) {
	b.Known[key] = class
	b.sizes[class]++
	b.Taught++
}

// Reteach makes these the true labels, and counts those that are new and those that are gone or changed. An old one keeps its
// place. If it has left the buffer, it comes back as the oldest entry.
func (b *Buffer) Reteach(truth []learn.Example) (added, dropped int) {
	truth, keys := learn.Distinct(truth, keptKey)
	oldKnown := b.Known
	unknown := b.Taught - len(b.Known)
	b.Known = map[uint64]int{}
	b.Taught = 0
	clear(b.sizes)
	var fresh []learn.Example
	for i, e := range truth {
		class, known := oldKnown[keys[i]]
		switch {
		case known && class == e.Class:
			delete(oldKnown, keys[i])
			b.know(keys[i], e.Class)
		case !known && unknown > 0:
			unknown--
			b.know(keys[i], e.Class)
		default:
			fresh = append(fresh, e)
		}
	}

	absent := maps.Clone(b.Known)
	staying := slices.DeleteFunc(b.Entries, func(e *Entry) bool {
		if !e.True {
			return false
		}
		_, isWanted := absent[e.keyOf()]
		delete(absent, e.keyOf())
		return !isWanted
	})
	b.Entries = nil
	for i, e := range truth {
		if _, isAbsent := absent[keys[i]]; isAbsent {
			b.add(e, true)
		}
	}
	b.Entries = append(b.Entries, staying...)
	b.Teach(fresh)
	return len(fresh), len(oldKnown)
}

// Inherit returns a heritage's buffer in the new classes, or an empty one.
func Inherit(h *learn.Heritage) (Buffer, error) {
	var state struct {
		Buffer Buffer `cbor:"Buffer"`
	}
	var err error
	for _, name := range []string{SelfTrainingPart, PromptingPart} {
		if h.Has(name) {
			err = h.Decode(name, &state)
		}
	}
	b := state.Buffer
	if err != nil {
		return Buffer{}, err
	}
	b.Index(len(h.Classes.To))
	b.Entries = learn.Reclass(b.Entries, h.Classes, func(e **Entry) *int { return &(*e).Class })
	for key, class := range b.Known {
		b.Known[key] = h.Classes.To[class]
		if b.Known[key] == learn.NoClass {
			delete(b.Known, key)
			b.Taught--
		}
	}
	b.Index(h.Classes.Classes)
	return b, nil
}

// Guess adds records with their pseudo-labels.
func (b *Buffer) Guess(records []learn.Prediction) {
	for i := range records {
		b.add(*records[i].Example(), false)
		b.Entries[len(b.Entries)-1].Age = records[i].Age
	}
	b.Guessed += uint64(len(records))
}

// Trim drops the oldest entries. It spares the last few of a class, which could otherwise never be given again.
func (b *Buffer) Trim(length int) {
	const spared = 10
	excess := len(b.Entries) - length
	sizes := map[int]int{}
	for _, e := range b.Entries {
		sizes[e.Class]++
	}
	b.Entries = slices.DeleteFunc(b.Entries, func(e *Entry) bool {
		drop := excess > 0 && sizes[e.Class] > spared
		if drop {
			excess--
			sizes[e.Class]--
		}
		return drop
	})
}

// TrimPseudo drops the oldest pseudo-labels.
func (b *Buffer) TrimPseudo(most int) {
	excess := b.Stats().Buffers["pseudo"] - most
	b.Entries = slices.DeleteFunc(b.Entries, func(e *Entry) bool {
		if !e.True {
			excess--
		}
		return !e.True && excess >= 0
	})
}

// Split holds entries out for validation, but none of a class that has few.
func (b *Buffer) Split() (training, validation []*Entry) {
	const few = 12
	sizes := map[int]int{}
	for _, e := range b.Entries {
		if !e.Held {
			sizes[e.Class]++
		}
	}
	for _, e := range b.Entries {
		if e.Held && sizes[e.Class] >= few {
			validation = append(validation, e)
		} else {
			training = append(training, e)
		}
	}
	return training, validation
}

// Stats counts the entries.
func (b *Buffer) Stats() learn.Stats {
	taught := 0
	for _, e := range b.Entries {
		if e.True {
			taught++
		}
	}
	buffers := map[string]int{"true": taught, "pseudo": len(b.Entries) - taught}
	return learn.Stats{Buffers: buffers, Offered: b.Guessed, Accepted: b.Guessed}
}

// DropPseudo drops every pseudo-label, and reports whether there was any.
func (b *Buffer) DropPseudo() bool {
	before := len(b.Entries)
	b.TrimPseudo(0)
	return len(b.Entries) < before
}

// Age makes the pseudo-labels one older, and drops the oldest.
func (b *Buffer) Age() {
	for _, e := range b.Entries {
		if !e.True {
			e.Age++
		}
	}
	b.Entries = slices.DeleteFunc(b.Entries, func(e *Entry) bool { return e.Age >= learn.Ages })
}

// Forget drops a text, which is given with each target that it has a true label for.
func (b *Buffer) Forget(forms []learn.Example) {
	var keys []uint64
	for i := range forms {
		keys = append(keys, keptKey(&forms[i]))
	}
	fingerprint := text.Fingerprint(clip(forms[0]).Text)
	for _, e := range b.Entries {
		if text.Fingerprint(e.Text) == fingerprint { // It may have had another target.
			keys = append(keys, e.keyOf())
		}
	}
	b.remove(keys)
}
