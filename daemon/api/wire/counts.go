package wire

// Counts are those of some records.
type Counts struct {
	Records    uint64            `json:"records" cbor:"records"`
	Labels     map[string]uint64 `json:"labels" cbor:"labels"`
	Unlabelled uint64            `json:"unlabelled" cbor:"unlabelled"`           // empty texts, and those on which the feed abstained
	Empty      uint64            `json:"empty,omitempty" cbor:"empty,omitempty"` // the empty texts alone
	// Scores has each label's sum of the scores that are at least LeastScore.
	Scores map[string]float64 `json:"scores,omitempty" cbor:"scores"`
}

// NewCounts returns those of no records.
func NewCounts() Counts { return Counts{Labels: map[string]uint64{}, Scores: map[string]float64{}} }

// Add takes in those of other records.
func (c *Counts) Add(more *Counts) {
	if c.Labels == nil {
		*c = NewCounts()
	}
	c.Records += more.Records
	c.Unlabelled += more.Unlabelled
	c.Empty += more.Empty
	for label, n := range more.Labels {
		c.Labels[label] += n
	}
	for label, sum := range more.Scores {
		c.Scores[label] += sum
	}
}
