// Package scope is the layer that gives no label to a text which is unlike all that the feed was taught.
//
// A text's closeness to a class is its cosine to the mean of that class's texts: by words and runs of characters, by static vectors,
// and by the encoder's embedding, as far as the feed has those. The closeness of each true label to the others of its class shows
// what is usual, so no example of a stranger is needed. A text that the model is unsure of has to lie closer.
package scope

import (
	"cmp"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// Params are the layer's tuned numbers.
type Params struct {
	Lengths subword.Params // of a text's words and its runs of characters
	// The weights of the measures beside 1 for the cosine of words: how much the words are used, and the cosines of static vectors
	// and of embeddings, centred and whole.
	UsageSay, VectorSay, CentredSay, WholeSay float32

	Beyond  float32 // the share of the true labels that lie beyond the limit
	HalfOwn float32 // texts of a class, with which its limit is half its own
	// A text must be ConfidenceSay standard deviations closer for each factor of e by which its confidence is below the stream's
	// mean. That starts at FirstConfidence.
	ConfidenceSay, FirstConfidence float32
	LeastTrials                    int // texts, below which there is no limit
	LeastTexts                     int // of a class, likewise

	MostLabels int
	MostNones  int     // the newest texts that were taught as having no label, which each repel their like
	FitOneIn   int     // The limits are fitted anew when one in so many of the true labels is new,
	FitGrowth  float32 // or when the texts of one class have grown so many times.

	MostMet   int     // texts of the stream that have a say in their classes' means
	MetWeight float32 // of each, beside a true label
	// It takes this confidence, and so many standard deviations inside the limit. Strangers would otherwise bring in more of their like.
	MetConfidence, MetInside float32
	FirstMet                 int // They are fitted to after so many, then whenever they have doubled, and at the least every MostMet.
}

// DefaultParams returns those that serve.
func DefaultParams() Params {
	return Params{
		Lengths: subword.Params{WordLength: 0.6, GramLength: 0.8}, UsageSay: 0.7, VectorSay: 0.7, CentredSay: 2.5, WholeSay: 4,
		Beyond: 0.07, HalfOwn: 20, FirstConfidence: 0.6, ConfidenceSay: 1, LeastTrials: 10, LeastTexts: 3,
		MostLabels: 6000, MostNones: 32, FitOneIn: 10, FitGrowth: 1.4,
		MostMet: 3000, MetWeight: 0.5, MetConfidence: 0.6, MetInside: 1, FirstMet: 100,
	}
}

// A Layer implements learn.Layer.
type Layer struct {
	params  Params
	env     base.Env
	classes int
	truth   base.Truth
	state   state
	filter  *filter // nil when it has changed
}

// The parts of a checkpoint.
const (
	truthPart = "scope-truth"
	statePart = "scope"
)

type state struct {
	Fitted   *fitted   `cbor:"Fitted"` // nil without a text
	Met      []metText `cbor:"Met"`    // oldest first
	Unfitted int       `cbor:"Unfitted"`
	// Confidence is the mean of about the last thousand records, and Records their number up to that.
	Confidence float32 `cbor:"Confidence"`
	Records    int     `cbor:"Records"`
}

// A metText is one of the stream that was given a class with confidence.
type metText struct {
	base.JudgedText
	Age uint8 `cbor:"Age"`
}

// New returns a layer that lets every text through until it is taught.
func New(settings base.Settings, env base.Env, params Params) *Layer {
	l := &Layer{params: params, env: env, classes: len(settings.Labels), truth: base.NewTruth(&settings, env, params.MostLabels)}
	l.truth.NoteFit()
	return l
}

// Teach implements learn.Layer.
func (l *Layer) Teach(examples []learn.Example, _ *learn.Snapshot) {
	l.truth.Add(examples)
	l.filter = nil
	hasNone := slices.ContainsFunc(examples, func(e learn.Example) bool { return e.Class == learn.NoClass && e.Verdict == nil })
	if hasNone || l.truth.IsFitDue(l.params.FitOneIn, l.params.FitGrowth) {
		l.fit()
	}
}

// Reteach implements learn.Layer.
func (l *Layer) Reteach(truth []learn.Example) {
	if l.truth.Replace(truth) || l.state.Fitted == nil {
		l.fit()
	}
}

// Observe implements learn.Layer.
func (*Layer) Observe(*learn.Prediction) []learn.Event { return nil }

// Step lets the classes follow the stream, so that they move with its language.
func (l *Layer) Step(records []learn.Prediction) []learn.Event {
	const recent = 1000
	s := &l.state
	l.filter = nil
	for i := range records {
		p := &records[i]
		s.Records = min(s.Records+1, recent)
		s.Confidence += (p.Confidence() - s.Confidence) / float32(s.Records)
		isAccepted := p.Undecided == "" || p.Undecided == learn.BelowPrecision
		if !isAccepted || p.Confidence() < l.params.MetConfidence || p.Inside < l.params.MetInside {
			continue
		}
		allowed := p.Allowed()
		s.Met = append(s.Met, metText{Age: p.Age, JudgedText: base.JudgedText{
			Text: strings.Clone(subword.Clip(allowed.Whole())), Key: p.Example().Key(), Fingerprint: text.Fingerprint(p.Text),
			Verdict: learn.Verdict{Yes: []int{p.Class}}, Embedding: slices.Clone(p.Embedding),
		}})
		s.Unfitted++
	}
	s.Met = slices.Delete(s.Met, 0, max(0, len(s.Met)-l.params.MostMet))
	if s.Unfitted >= l.params.FirstMet && 2*s.Unfitted >= len(s.Met) {
		l.fit()
	}
	return nil
}

// Age implements learn.Layer.
func (l *Layer) Age() {
	for i := range l.state.Met {
		l.state.Met[i].Age++
	}
	l.state.Met = slices.DeleteFunc(l.state.Met, func(t metText) bool { return t.Age >= learn.Ages })
	if l.truth.Unfitted > 0 {
		l.fit()
	}
}

// Forget implements learn.Layer.
func (l *Layer) Forget(fingerprint uint64) {
	before := len(l.state.Met)
	l.state.Met = slices.DeleteFunc(l.state.Met, func(t metText) bool { return t.Fingerprint == fingerprint })
	if l.truth.Forget(fingerprint) || len(l.state.Met) < before {
		l.fit()
	}
}

// Lay implements learn.Layer.
func (l *Layer) Lay(o *learn.Overlay) {
	if l.filter == nil {
		l.filter = &filter{
			params: &l.params, fitted: l.state.Fitted.serving(l.env.Vectors), known: l.truth.Known(),
			usualConfidence: cmp.Or(l.state.Confidence, l.params.FirstConfidence),
		}
	}
	o.Filters = append(o.Filters, l.filter)
}

// ShedTexts leaves the means and the limits. They cannot be fitted again.
func (l *Layer) ShedTexts() {
	l.truth.Shed()
	l.state.Met = nil
	l.state.Unfitted = 0
	l.filter = nil
}

// Save implements learn.Layer.
func (l *Layer) Save(parts map[string]any) {
	parts[statePart] = &l.state
	parts[truthPart] = &l.truth.Judged
}

// Load implements learn.Layer.
func (l *Layer) Load(decode learn.Decoder) error {
	l.state = state{}
	l.filter = nil
	if err := decode(statePart, &l.state); err != nil {
		return err
	}
	return l.truth.Load(decode, truthPart)
}

// Inherit keeps the texts of the stream, unless there is a new class, of which some of them may be.
func (l *Layer) Inherit(h *learn.Heritage) error {
	if !h.Has(statePart) {
		return nil
	}
	var old state
	if err := h.Decode(statePart, &old); err != nil {
		return err
	}
	for class := range l.classes {
		if h.Classes.Sources(class) == nil {
			old.Met = nil
		}
	}
	l.state.Met = learn.Reclass(old.Met, h.Classes, func(t *metText) *int { return &t.Verdict.Yes[0] })
	for i := 0; !h.SameEncoder && i < len(l.state.Met); i++ {
		l.state.Met[i].Embedding = nil
	}
	return l.truth.Inherit(h, truthPart)
}
