// Package watch looks at a feed's predictions for what an operator should know: drift, a surge of one label, and the
// texts whose true label would help most. It works with any method, and counts a repeated text once.
package watch

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/text"
)

const sketchBits = 14

// A Sample sums the embeddings of some texts. A text's embedding is its set of hashed words, scaled to length 1.
// It needs no training, so it does not move while the model adapts.
type Sample struct {
	Sum []float32 `cbor:"Sum"`
	N   float64   `cbor:"N"`

	slots []uint16
	seen  []bool
}

// Add adds a text.
func (s *Sample) Add(doc text.Doc) {
	if len(doc) == 0 {
		return
	}
	if len(s.Sum) == 0 {
		s.Sum = make([]float32, 1<<sketchBits)
	}
	if s.seen == nil {
		s.seen = make([]bool, 1<<sketchBits)
	}
	s.slots = s.slots[:0]
	for _, token := range doc {
		if slot := token.Bare().Slot(sketchBits); !s.seen[slot] {
			s.seen[slot] = true
			s.slots = append(s.slots, uint16(slot))
		}
	}
	weight := float32(1 / math.Sqrt(float64(len(s.slots))))
	for _, slot := range s.slots {
		s.Sum[slot] += weight
		s.seen[slot] = false
	}
	s.N++
}

// addEmbedding adds an encoder's embedding in place of the words.
func (s *Sample) addEmbedding(x []float32) {
	if len(s.Sum) != len(x) {
		s.Sum = make([]float32, len(x))
		s.N = 0
	}
	kernels.AddScaled(s.Sum, 1, x)
	s.N++
}

// likeness is the mean cosine between two different texts of the sample.
func (s *Sample) likeness() float64 {
	return (float64(kernels.Dot(s.Sum, s.Sum)) - s.N) / (s.N * (s.N - 1))
}

// MMD is the unbiased estimate of the squared maximum mean discrepancy between two samples, with the cosine as its
// kernel. It is near 0 for samples of one stream, and 0 if either has fewer than two texts.
func MMD(a, b *Sample) float64 {
	if a.N < 2 || b.N < 2 {
		return 0
	}
	return a.likeness() + b.likeness() - 2*float64(kernels.Dot(a.Sum, b.Sum))/(a.N*b.N)
}

const (
	driftWindow, referenceWindows = 500, 4
	// DriftThreshold is the MMD above which a window has drifted. Windows of one stream differ by about 0.0003, with a deviation that is smaller still.
	DriftThreshold = 0.006
	// Words are spelled from this many texts of a window, which is all that it keeps of them.
	spelledTexts, spelledBytes = 50, 1000
)

// Drift compares each window of records with the first few since the last change, so that slow drift adds up too.
type Drift struct {
	MMD float64 `cbor:"MMD"` // of the last window

	Reference Sample            `cbor:"Reference"`
	Window    Sample            `cbor:"Window"`
	Meaning   Meaning           `cbor:"Meaning"`
	Texts     []string          `cbor:"Texts"` // of the window
	Words     map[uint16]string `cbor:"Words"` // of the reference, by slot
}

// Observe takes the next record.
func (d *Drift) Observe(p *learn.Prediction) (event *learn.Event) {
	d.Window.Add(p.Doc)
	if p.Sampled && len(p.Embedding) > 0 {
		d.Meaning.Window.addEmbedding(p.Embedding)
	}
	if len(d.Texts) < spelledTexts*int(d.Window.N)/driftWindow {
		d.Texts = append(d.Texts, strings.Clone(p.Text[:min(len(p.Text), spelledBytes)]))
	}
	if d.Window.N < driftWindow {
		return nil
	}
	shift := d.Meaning.compare()
	d.MMD = MMD(&d.Reference, &d.Window)
	switch {
	case d.MMD > DriftThreshold || shift > driftShift && d.Reference.N > 0:
		rose := d.movers(d.spell(nil), 1)
		fell := d.movers(d.Words, -1)
		event = &learn.Event{
			Kind: "drift", Message: fmt.Sprintf("the language has drifted, by %.1f times the threshold", d.MMD/DriftThreshold),
			Details: map[string]any{"mmd": d.MMD, "rose": rose, "fell": fell},
		}
		if d.MMD <= DriftThreshold {
			event.Message = fmt.Sprintf("what the texts mean has drifted (by %.1f%% of their spread)", 100*shift)
			event.Details["shift"] = shift
		}
		// This window may straddle the change, so the next one starts afresh.
		d.Reference = Sample{}
		d.Words = nil
		d.Meaning = Meaning{}
	case d.Reference.N == 0:
		d.Reference, d.Words = Sample{Sum: slices.Clone(d.Window.Sum), N: d.Window.N}, d.spell(nil)
	case d.Reference.N < referenceWindows*driftWindow:
		kernels.AddScaled(d.Reference.Sum, 1, d.Window.Sum)
		d.Reference.N, d.Words = d.Reference.N+d.Window.N, d.spell(d.Words)
	}
	clear(d.Window.Sum)
	d.Window.N = 0
	d.Texts = nil
	return event
}

func (d *Drift) spell(words map[uint16]string) map[uint16]string {
	if words == nil {
		words = map[uint16]string{}
	}
	counts := map[text.Token]int{}
	best := map[uint16]int{}
	for _, t := range d.Texts {
		doc, spellings := text.Spell(t)
		for i, token := range doc {
			slot := uint16(token.Bare().Slot(sketchBits))
			// Of the words that share a slot, the commonest names it. A stop word leaves it unnamed.
			counts[token.Bare()]++
			if counts[token.Bare()] > max(1, best[slot]) {
				best[slot] = counts[token.Bare()]
				words[slot] = strings.Clone(spellings[i])
				if token.Is(text.Stop) {
					delete(words, slot)
				}
			}
		}
	}
	return words
}

// movers lists the words whose weight moved most in one direction.
func (d *Drift) movers(words map[uint16]string, direction float64) []string {
	type mover struct {
		word  string
		shift float64
	}
	var all []mover
	for slot, word := range words {
		now := float64(d.Window.Sum[slot]) / d.Window.N
		before := float64(d.Reference.Sum[slot]) / d.Reference.N
		if shift := direction * (math.Sqrt(now) - math.Sqrt(before)); shift > 0 {
			all = append(all, mover{word, shift})
		}
	}
	slices.SortFunc(all, func(a, b mover) int { return cmp.Or(cmp.Compare(b.shift, a.shift), cmp.Compare(a.word, b.word)) })
	top := []string{}
	for _, m := range all[:min(10, len(all))] {
		top = append(top, m.word)
	}
	return top
}
