package checkpoint

import "labeltide/state"

// Corrections counts the labels of one message that replaced an earlier one. The daemon that took the message reads that from
// here, since the learner may be on another.
type Corrections struct {
	Message int64 `cbor:"Message"` // when it was stored, in Unix nanoseconds
	Count   int   `cbor:"Count"`
}

// Count takes note of labels, in the order of their messages. first says which are the first for their texts.
func (p *Progress) Count(labels []state.Label, first []bool) {
	for i, label := range labels {
		if first[i] {
			p.TrueLabels++
			continue
		}
		if p.Corrections[0].Message != label.Time {
			copy(p.Corrections[1:], p.Corrections[:])
			p.Corrections[0] = Corrections{Message: label.Time}
		}
		p.Corrections[0].Count++
	}
}

// CorrectedBy returns the number of corrections in a recent message.
func (p *Progress) CorrectedBy(message int64) int {
	for _, c := range p.Corrections {
		if c.Message == message {
			return c.Count
		}
	}
	return 0
}
