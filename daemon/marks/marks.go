// Package marks compares answers with true labels: accuracy, each label's precision and recall, the confused pairs, and the true
// labels that look mistaken. A feed's quality and eval both come from here.
package marks

import (
	"cmp"
	"maps"
	"slices"

	"labeltide/daemon/api/wire"
	"labeltide/learn/estimate"
	"labeltide/state"
)

// A Case is a text with its true label, and the answer of a model that had not been taught that.
type Case struct {
	Truth state.Label
	Given []string
	// Unadapted is what would have been given without learning from the stream, if HasUnadapted.
	Unadapted    []string
	HasUnadapted bool
	Weight       float64 // in the sample's design
}

// A Sheet takes cases one by one, in memory that does not grow with their number.
type Sheet struct {
	labels    []string
	mostTexts int

	accuracy, answered, unadapted estimate.Rate
	byLabel                       map[string]*labelRates
	confusions                    map[pair]wire.Confusion
}

type labelRates struct{ precision, recall estimate.Rate }

type pair struct{ truth, given string }

// NewSheet returns one for a feed's labels, which keeps so many texts of each confused pair.
func NewSheet(labels []string, mostTexts int) *Sheet {
	return &Sheet{labels: labels, mostTexts: mostTexts, byLabel: map[string]*labelRates{}, confusions: map[pair]wire.Confusion{}}
}

// Add counts a case. It is right if it has no label too many and none too few, of those that were judged.
func (s *Sheet) Add(c *Case) {
	truth := c.Truth.Judged()
	missed, wrong := mistakes(truth, c.Given)
	isRight := len(missed)+len(wrong) == 0
	s.accuracy.Add(c.Weight, isRight)
	if len(c.Given) > 0 {
		s.answered.Add(c.Weight, isRight)
	}
	if c.HasUnadapted {
		missed, wrong := mistakes(truth, c.Unadapted)
		s.unadapted.Add(c.Weight, len(missed)+len(wrong) == 0)
	}
	for _, label := range truth.Yes {
		s.ratesOf(label).recall.Add(c.Weight, slices.Contains(c.Given, label))
	}
	for _, label := range c.Given {
		if has, isJudged := truth.On(label); isJudged {
			s.ratesOf(label).precision.Add(c.Weight, has)
		}
	}
	if !isRight {
		s.confuse(c.Truth, missed, wrong)
	}
}

// IsRight reports whether an answer has no label too many and none too few, of those that were judged.
func IsRight(truth state.Verdict, given []string) bool {
	missed, wrong := mistakes(truth, given)
	return len(missed)+len(wrong) == 0
}

func mistakes(truth state.Verdict, given []string) (missed, wrong []string) {
	for _, label := range truth.Yes {
		if !slices.Contains(given, label) {
			missed = append(missed, label)
		}
	}
	for _, label := range given {
		if has, isJudged := truth.On(label); isJudged && !has {
			wrong = append(wrong, label)
		}
	}
	return missed, wrong
}

func (s *Sheet) ratesOf(label string) *labelRates {
	if s.byLabel[label] == nil {
		s.byLabel[label] = &labelRates{}
	}
	return s.byLabel[label]
}

// confuse counts each label that was missed against each that was given wrongly, or else against none.
func (s *Sheet) confuse(text state.Label, missed, wrong []string) {
	for _, truth := range orNone(missed) {
		for _, given := range orNone(wrong) {
			s.addConfusion(wire.Confusion{Truth: truth, Given: given, Count: 1, Texts: []wire.TrueLabel{Describe(text)}})
		}
	}
}

func (s *Sheet) addConfusion(later wire.Confusion) {
	key := pair{later.Truth, later.Given}
	earlier := s.confusions[key]
	later.Count += earlier.Count
	later.Texts = slices.Concat(later.Texts, earlier.Texts)
	later.Texts = later.Texts[:min(len(later.Texts), s.mostTexts)]
	s.confusions[key] = later
}

// Join takes in the cases of another sheet.
func (s *Sheet) Join(other *Sheet) {
	s.accuracy.Join(other.accuracy)
	s.answered.Join(other.answered)
	s.unadapted.Join(other.unadapted)
	for label, rates := range other.byLabel {
		s.ratesOf(label).precision.Join(rates.precision)
		s.ratesOf(label).recall.Join(rates.recall)
	}
	for _, c := range other.confusions {
		s.addConfusion(c)
	}
}

func orNone(labels []string) []string {
	if len(labels) == 0 {
		return []string{""}
	}
	return labels
}

// mostConfusions bounds a reply. With 150 labels there are 22,350 pairs.
const mostConfusions = 200

// Marks returns nil if there has been no case. The zero design is that of cases which all had the same chance.
func (s *Sheet) Marks(design estimate.Design) *wire.Marks {
	if s.accuracy.Count == 0 {
		return nil
	}
	estimateOf := func(rate estimate.Rate) *wire.Estimate {
		if rate.Count == 0 {
			return nil
		}
		return new(wire.Estimate(design.Interval(rate)))
	}
	m := &wire.Marks{Accuracy: *estimateOf(s.accuracy), Confusions: s.commonestConfusions()}
	if 2*s.unadapted.Count >= s.accuracy.Count { // On fewer of the texts it could not be compared.
		m.FrozenAccuracy = estimateOf(s.unadapted)
	}
	if s.answered.Count < s.accuracy.Count {
		m.AnsweredAccuracy = estimateOf(s.answered)
	}
	for _, label := range s.allLabels() {
		rates := cmp.Or(s.byLabel[label], &labelRates{})
		m.Labels = append(m.Labels, wire.LabelMarks{Label: label, Precision: estimateOf(rates.precision), Recall: estimateOf(rates.recall)})
	}
	return m
}

// allLabels lists the feed's, and then those that only the cases have.
func (s *Sheet) allLabels() []string {
	labels := slices.Clone(s.labels)
	for _, label := range slices.Sorted(maps.Keys(s.byLabel)) {
		if !slices.Contains(s.labels, label) {
			labels = append(labels, label)
		}
	}
	return labels
}

func (s *Sheet) commonestConfusions() []wire.Confusion {
	all := slices.AppendSeq([]wire.Confusion{}, maps.Values(s.confusions))
	slices.SortFunc(all, func(a, b wire.Confusion) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Truth, b.Truth), cmp.Compare(a.Given, b.Given))
	})
	return all[:min(len(all), mostConfusions)]
}

// WeakestFirst orders the labels that some text bears on by their F1, the lowest first. Of equals, the commoner comes first.
func WeakestFirst(labels []wire.LabelMarks) []wire.LabelMarks {
	met := slices.DeleteFunc(slices.Clone(labels), func(l wire.LabelMarks) bool { return l.Precision == nil && l.Recall == nil })
	slices.SortStableFunc(met, func(a, b wire.LabelMarks) int { return cmp.Or(cmp.Compare(f1(a), f1(b)), texts(b)-texts(a)) })
	return met
}

func f1(l wire.LabelMarks) float64 {
	if l.Precision == nil || l.Recall == nil || l.Recall.Value == 0 {
		return 0
	}
	return 2 * l.Precision.Value * l.Recall.Value / (l.Precision.Value + l.Recall.Value)
}

func texts(l wire.LabelMarks) int { return Count(l.Precision) + Count(l.Recall) }
