// Package precision is the layer that gives only as many answers as can have a stated precision.
//
// True labels say how likely an answer of some confidence is to be right, and the recent records how common each confidence is.
// The threshold is the lowest at which the answers above it are, on average, right often enough. So true labels that lean
// toward close calls do not bias it, though they say little of the sure answers.
package precision

import (
	"errors"
	"fmt"
	"slices"

	"labeltide/learn"
	"labeltide/learn/logistic"
)

// Params are the layer's tuned numbers.
type Params struct {
	// The log-odds of being right are a slope times those of the confidence, plus a shift. A model's own word is slope 1 and shift 0.
	// Above log-odds of Knee the slope changes by Bend, since some true labels are wrong, however sure a model is.
	Slope, Shift, Bend logistic.Prior
	Knee               float32
	LeastSlope         float32
	MostLogit          float32 // of a confidence; more says no more
	Recent             int     // answers whose confidences are kept
	LeastRecent        int     // With fewer, the true labels' stand in.
	LeastRanked        int     // With fewer, no trial is ranked among them.
	StaleOneIn         int     // They are dropped when one message brings one in so many of the true labels.
	MostTrials         int     // that the layer makes itself
	// An event says that the precision is out of reach when fewer than Hardly of the answers are left, and not again before
	// Enough have been.
	Hardly, Enough float32
}

// DefaultParams returns those that serve.
func DefaultParams() Params {
	return Params{
		Slope: logistic.Prior{Mean: 0.9, Pull: 30}, Shift: logistic.Prior{Pull: 15}, Bend: logistic.Prior{Mean: -0.25, Pull: 10},
		Knee: 1.5, LeastSlope: 0.05, MostLogit: 9,
		Recent: 1000, LeastRecent: 200, LeastRanked: 40, StaleOneIn: 10, MostTrials: 1000, Hardly: 0.01, Enough: 0.05,
	}
}

// A Layer implements learn.Layer.
type Layer struct {
	params    Params
	target    float32
	validator learn.Validator // or nil
	state     state
}

const part = "precision"

type state struct {
	Taught     int        `cbor:"Taught"` // true labels
	Own        []ownTrial `cbor:"Own"`    // of true labels as they came, where the method has not tried them
	Recent     []answer   `cbor:"Recent"` // oldest first
	Filter     *filter    `cbor:"Filter"`
	OutOfReach bool       `cbor:"OutOfReach"` // has been reported
}

// An ownTrial outlives the model that it tried, whose confidences may mean something else than the present one's.
type ownTrial struct {
	learn.Trial
	Rank float32 `cbor:"Rank"` // the share of the recent answers that were less sure, or below 0 if they were too few
}

type answer struct {
	Confidence float32 `cbor:"Confidence"`
	AsTried    float32 `cbor:"AsTried"`
	HasTeacher bool    `cbor:"HasTeacher"`
}

// New returns a layer that holds a precision between 0 and 1. validator may be nil.
func New(target float32, validator learn.Validator, params Params) *Layer {
	l := &Layer{params: params, target: target, validator: validator}
	l.fit()
	return l
}

// Teach tries the model on the true labels that a validator will not.
func (l *Layer) Teach(examples []learn.Example, before *learn.Snapshot) {
	s := &l.state
	if len(examples) > s.Taught { // How the model did before says little of the one that they have made.
		s.Own = nil
	} else if !before.NeedsTeacher() {
		l.try(examples[max(0, len(examples)-l.params.MostTrials):], before)
	}
	s.Taught += len(examples)
	if len(examples) > max(l.params.LeastRanked, s.Taught/l.params.StaleOneIn) {
		s.Recent = nil
	}
	l.fit()
}

func (l *Layer) try(examples []learn.Example, before *learn.Snapshot) {
	var batch []learn.Prediction
	var classes []int
	for _, e := range examples {
		if l.validator == nil || e.Class == learn.NoClass && e.Verdict == nil {
			batch = append(batch, learn.Prediction{Input: learn.Input{Text: e.Text, Target: e.Target}})
			classes = append(classes, e.Class)
		}
	}
	before.Fill(batch)
	scale := l.recentConfidences(false)
	if len(scale) < l.params.LeastRanked && l.validator == nil {
		for i := range batch {
			scale = append(scale, slices.Max(batch[i].Scores))
		}
		slices.Sort(scale)
	}
	for i := range batch {
		p := &batch[i]
		if !isCandidate(p) {
			continue
		}
		trial := ownTrial{Trial: learn.Trial{Confidence: p.Confidence(), IsRight: p.Class == classes[i], Weight: 1}, Rank: -1}
		if len(scale) >= l.params.LeastRanked {
			below, _ := slices.BinarySearch(scale, trial.Confidence)
			trial.Rank = float32(below) / float32(len(scale))
		}
		l.state.Own = append(l.state.Own, trial)
	}
	l.state.Own = lastOf(l.state.Own, l.params.MostTrials)
}

func lastOf[T any](all []T, n int) []T { return slices.Delete(all, 0, max(0, len(all)-n)) }

// isCandidate reports whether nothing but this layer could withhold an answer.
func isCandidate(p *learn.Prediction) bool {
	return p.Class != learn.NoClass && (p.Undecided == "" || p.Undecided == learn.BelowPrecision)
}

// Reteach implements learn.Layer.
func (l *Layer) Reteach(truth []learn.Example) {
	l.state.Taught = len(truth)
	l.fit()
}

// Observe implements learn.Layer.
func (*Layer) Observe(*learn.Prediction) []learn.Event { return nil }

// Step notes the confidences of the records, and sets the threshold anew.
func (l *Layer) Step(records []learn.Prediction) []learn.Event {
	s := &l.state
	asTried := learn.OwnConfidence
	if l.validator != nil {
		asTried = l.validator.AsTried()
	}
	for i := range records {
		if p := &records[i]; isCandidate(p) {
			for _, class := range p.Taken() {
				s.Recent = append(s.Recent, answer{p.Scores[class], asTried(p, class), p.HasTeacher()})
			}
		}
	}
	s.Recent = lastOf(s.Recent, l.params.Recent)
	l.fit()

	held := &s.Filter.Held
	s.OutOfReach = s.OutOfReach && held.Answered < l.params.Enough
	if s.OutOfReach || held.Answered >= l.params.Hardly || len(s.Recent) < l.params.LeastRecent {
		return nil
	}
	s.OutOfReach = true
	return []learn.Event{{
		Kind:    "precision",
		Message: fmt.Sprintf("hardly any answer is sure enough for a precision of %.4g%%: teach more true labels, or ask for less", 100*l.target),
		Details: map[string]any{"precision": l.target, "answered": held.Answered, "true_labels": held.TrueLabels},
	}}
}

type filter struct {
	Held        learn.HeldPrecision `cbor:"Held"`
	WithTeacher float32             `cbor:"WithTeacher"` // the threshold for a text that a teacher has seen
}

func (f *filter) Apply(batch []learn.Prediction) {
	for i := range batch {
		p := &batch[i]
		if !isCandidate(p) {
			continue
		}
		threshold := f.Held.Threshold
		if p.HasTeacher() {
			threshold = f.WithTeacher
		}
		for _, class := range p.Classes {
			if p.Scores[class] < threshold {
				p.Withheld++
			}
		}
		if p.Confidence() < threshold {
			p.Undecided = learn.BelowPrecision
		}
	}
}

// Lay implements learn.Layer.
func (l *Layer) Lay(o *learn.Overlay) {
	o.Filters = append(o.Filters, l.state.Filter)
	o.Held = &l.state.Filter.Held
}

// Age follows the method, which may have learned. The layer holds no text.
func (l *Layer) Age() { l.fit() }

// Forget does likewise.
func (l *Layer) Forget(uint64) { l.fit() }

// Save implements learn.Layer.
func (l *Layer) Save(parts map[string]any) { parts[part] = &l.state }

// Load also takes a checkpoint that held another precision, or none.
func (l *Layer) Load(decode learn.Decoder) error {
	l.state = state{}
	if err := decode(part, &l.state); err != nil && !errors.Is(err, learn.ErrNoPart) {
		return err
	}
	if l.state.Filter == nil || l.state.Filter.Held.Target != l.target {
		l.fit()
	}
	return nil
}

// Inherit takes nothing, since another model's confidences mean something else.
func (*Layer) Inherit(*learn.Heritage) error { return nil }

// ShedTexts has nothing to drop.
func (*Layer) ShedTexts() {}
