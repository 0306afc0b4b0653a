// Package subjects is the layer that notices a new subject in a feed. It changes no answer.
//
// It keeps a short vector of each of the last few thousand texts. Around some of the newest it looks for a group of like texts
// that are nearly all recent, which chance would not bring about, or that nearly all fit no label. search.go has that test.
package subjects

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/static"
	"labeltide/learn/text"
)

// Params are the layer's tuned numbers.
type Params struct {
	Texts, Recent int     // that are held, and the newest of them, which are at most a third
	LeastTexts    int     // before any search
	MostBytes     int     // of a text that are held
	WordSay       float32 // the length of a text's words beside 1 for its static vector

	SearchEvery int // texts
	Probes      int // of those, around which a search looks
	Neighbours  int // of a probe, of which
	LeastRecent int // so many must be recent, or fit no label, for it to look further
	Shifts      int // of a group's centre to the mean of its texts

	LeastGroup, MostGroup int     // texts
	LeastShare            float64 // of a group's texts that are recent
	Evidence              float64 // the log of the likelihood ratio that it takes
	// A group that is not new in time is reported if UnlikeShare of it fits no label, and those are at least LeastUnlike texts
	// and one in UnlikeOneIn of all.
	LeastUnlike, UnlikeOneIn int
	UnlikeShare              float64
	Core                     float64 // the share of a group, nearest its centre, that its examples are from
	SameCosine               float32 // between the centres of a group and one that was reported before

	Words, Examples int // that a subject has
	MostOpen        int // subjects that wait for a person
	MostReported    int // centres that are remembered
}

// DefaultParams returns those that serve.
func DefaultParams() Params {
	return Params{
		Texts: 4000, Recent: 1000, LeastTexts: 300, MostBytes: 1000, WordSay: 0.45,
		SearchEvery: 100, Probes: 50, Neighbours: 8, LeastRecent: 6, Shifts: 3,
		LeastGroup: 12, MostGroup: 150, LeastShare: 0.7, Evidence: 16, LeastUnlike: 30, UnlikeOneIn: 50, UnlikeShare: 0.9, Core: 0.8, SameCosine: 0.6,
		Words: 8, Examples: 20, MostOpen: 20, MostReported: 100,
	}
}

// A Layer implements learn.Layer.
type Layer struct {
	params   Params
	sketcher *sketcher
	state    state
	vectors  []float32 // (texts, dim): the sketches of state.Texts
	dots     []float32 // (texts, candidates): room for a search
}

const part = "subjects"

type state struct {
	Texts    []held          `cbor:"Texts"`    // oldest first
	Unsought int             `cbor:"Unsought"` // texts since the last search
	Usage    usage           `cbor:"Usage"`
	Open     []learn.Subject `cbor:"Open"`     // Snapshots share it, so it is never changed in place.
	Reported [][]float32     `cbor:"Reported"` // centres, oldest first
	LastID   int             `cbor:"LastID"`
}

// held is a text of the stream.
type held struct {
	learn.Excerpt
	Sketch     []byte `cbor:"Sketch"`
	IsUnlike   bool   `cbor:"IsUnlike"`
	IsReported bool   `cbor:"IsReported"` // It belongs to a subject that was reported.
}

// New returns a layer that compares texts by their words, and by static vectors unless those are nil.
func New(vectors *static.Vectors, params Params) *Layer {
	return &Layer{params: params, sketcher: newSketcher(vectors, params.WordSay)}
}

// Observe implements learn.Layer.
func (l *Layer) Observe(p *learn.Prediction) []learn.Event {
	s := &l.state
	allowed := p.Allowed()
	t := held{
		Excerpt: learn.Excerpt{
			ID: strings.Clone(p.ID), Text: l.excerpt(p.Text), Target: l.excerpt(p.Target), Fingerprint: text.Fingerprint(p.Text), Age: p.Age,
		},
		Sketch:   l.sketcher.sketch(allowed.Whole(), p.Doc, &s.Usage),
		IsUnlike: p.Undecided == learn.Unlike,
	}
	s.Texts = append(s.Texts, t)
	l.vectors = appendVector(l.vectors, t.Sketch)
	s.Unsought++
	if s.Unsought < l.params.SearchEvery {
		return nil
	}
	s.Unsought = 0
	excess := max(0, len(s.Texts)-l.params.Texts)
	s.Texts = slices.Delete(s.Texts, 0, excess)
	l.vectors = slices.Delete(l.vectors, 0, excess*dim)
	if len(s.Texts) < l.params.LeastTexts {
		return nil
	}
	found := l.search()
	if found == nil {
		return nil
	}
	event := l.open(found)
	event.To = p.Written
	return []learn.Event{event}
}

func (l *Layer) excerpt(whole string) string {
	return strings.Clone(text.Ends(whole, l.params.MostBytes))
}

// open makes a group a subject, and returns the event that tells of it.
func (l *Layer) open(g *group) learn.Event {
	p := &l.params
	s := &l.state
	s.LastID++
	subject := learn.Subject{ID: s.LastID, Texts: len(g.texts), Among: g.among}
	core := g.texts[:int(p.Core*float64(len(g.texts)))]
	subject.Words = l.wordsOf(core)
	var ids []string
	for _, i := range core[:min(len(core), p.Examples)] {
		example := s.Texts[i].Excerpt
		example.Number = len(subject.Examples) + 1
		subject.Examples = append(subject.Examples, example)
	}
	for _, i := range g.texts {
		s.Texts[i].IsReported = true
		ids = append(ids, s.Texts[i].ID)
	}
	s.Open = slices.Concat(s.Open[max(0, len(s.Open)+1-p.MostOpen):], []learn.Subject{subject})
	s.Reported = append(s.Reported[max(0, len(s.Reported)+1-p.MostReported):], g.centre)
	return learn.Event{
		Kind: "subject",
		Message: fmt.Sprintf("new subject %d, in %d of the last %d texts: %s", subject.ID, subject.Texts, subject.Among,
			strings.Join(subject.Words, ", ")),
		Details: map[string]any{"subject": subject.ID, "words": subject.Words, "texts": subject.Texts, "among": subject.Among, "examples": ids},
	}
}

// Close takes a subject off the list. It is not reported again.
func (l *Layer) Close(id int) {
	l.state.Open = slices.DeleteFunc(slices.Clone(l.state.Open), func(s learn.Subject) bool { return s.ID == id })
}

// Lay implements learn.Layer.
func (l *Layer) Lay(o *learn.Overlay) { o.Subjects = l.state.Open }

// keepOnly changes each excerpt that is held, and drops those for which keep returns false. A subject goes with its last example.
func (l *Layer) keepOnly(keep func(*learn.Excerpt) bool) {
	s := &l.state
	kept := s.Texts[:0]
	for _, t := range s.Texts {
		if keep(&t.Excerpt) {
			kept = append(kept, t)
		}
	}
	clear(s.Texts[len(kept):])
	s.Texts = kept
	l.readSketches()

	var open []learn.Subject
	for _, subject := range s.Open {
		examples := subject.Examples
		subject.Examples = nil
		for _, e := range examples {
			if keep(&e) {
				subject.Examples = append(subject.Examples, e)
			}
		}
		if subject.Examples != nil {
			open = append(open, subject)
		}
	}
	s.Open = open
}

func (l *Layer) readSketches() {
	l.vectors = l.vectors[:0]
	for _, t := range l.state.Texts {
		l.vectors = appendVector(l.vectors, t.Sketch)
	}
}

// Age implements learn.Layer.
func (l *Layer) Age() {
	l.keepOnly(func(e *learn.Excerpt) bool {
		e.Age++
		return e.Age < learn.Ages
	})
}

// Forget implements learn.Layer.
func (l *Layer) Forget(fingerprint uint64) {
	l.keepOnly(func(e *learn.Excerpt) bool { return e.Fingerprint != fingerprint })
}

// ShedTexts starts anew.
func (l *Layer) ShedTexts() {
	l.state = state{}
	l.readSketches()
}

// Save implements learn.Layer.
func (l *Layer) Save(parts map[string]any) { parts[part] = &l.state }

// Load also takes a checkpoint of a feed that did not look for subjects.
func (l *Layer) Load(decode learn.Decoder) error {
	l.state = state{}
	if err := decode(part, &l.state); err != nil && !errors.Is(err, learn.ErrNoPart) {
		return err
	}
	l.readSketches()
	return nil
}

// Inherit takes all, except sketches that another encoder made. What fitted no label may fit one now.
func (l *Layer) Inherit(h *learn.Heritage) error {
	if err := l.Load(h.Decode); err != nil {
		return err
	}
	if !h.SameVectors {
		l.state.Texts = nil
		l.state.Reported = nil
		l.readSketches()
	}
	for i := range l.state.Texts {
		l.state.Texts[i].IsUnlike = false
	}
	return nil
}

// Teach implements learn.Layer. Subjects do not depend on true labels.
func (*Layer) Teach([]learn.Example, *learn.Snapshot) {}

// Reteach implements learn.Layer.
func (*Layer) Reteach([]learn.Example) {}

// Step implements learn.Layer.
func (*Layer) Step([]learn.Prediction) []learn.Event { return nil }
