package results

import "labeltide/learn"

// GivenLabels names the labels of a prediction's result, however many a text may have. It is never nil.
func (m *Model) GivenLabels(p *learn.Prediction) []string {
	names := []string{}
	for _, class := range m.Classes(p) {
		names = append(names, m.Labels[class])
	}
	return names
}

// UnadaptedLabels is GivenLabels without what was learned from the stream, or nil if the model cannot tell. It abstains where the
// result does, or else it would look better for that alone.
func (m *Model) UnadaptedLabels(p *learn.Prediction) []string {
	anchored, canTell := m.Model().(learn.Anchored)
	switch {
	case !canTell:
		return nil
	case m.Answer(p) == learn.NoClass:
		return []string{}
	}
	return []string{m.Labels[anchored.Unadapted(p)]}
}
