package wire

import (
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// An Estimate is a share, with its 95% interval and the number of true labels that it rests on.
type Estimate struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
	Count int     `json:"count"`
}

// Quality says how right a feed is.
type Quality struct {
	From    time.Time `json:"from,omitzero"`
	To      time.Time `json:"to,omitzero"`
	Records uint64    `json:"records"` // of that span
	// Unsampled is the share of them that lie in long stretches with no label of the sample. It widens every interval.
	Unsampled float64 `json:"unsampled"`
	// Sample is from the labelled part of the span's random sample, and HeldOut from the held-out file. Either may be nil.
	Sample  *Marks       `json:"sample"`
	HeldOut *Marks       `json:"held_out"`
	Shares  []LabelShare `json:"shares"`
	Doubts  []Doubt      `json:"doubts"`
}

// Marks compare a feed's answers with true labels.
type Marks struct {
	Accuracy       Estimate  `json:"accuracy"`
	FrozenAccuracy *Estimate `json:"frozen_accuracy"` // had it not adapted
	// AnsweredAccuracy leaves out the texts that got no label. It is nil if all got one, or none did.
	AnsweredAccuracy *Estimate    `json:"answered_accuracy,omitempty"`
	Labels           []LabelMarks `json:"labels"`
	Confusions       []Confusion  `json:"confusions"` // most frequent first
}

// LabelMarks are those of one label. One that no text bears on is nil.
type LabelMarks struct {
	Label     string    `json:"label"`
	Precision *Estimate `json:"precision"`
	Recall    *Estimate `json:"recall"`
}

// A Confusion is the texts of one true label that were given another. Either is empty for none.
type Confusion struct {
	Truth string      `json:"truth"`
	Given string      `json:"given"`
	Count int         `json:"count"`
	Texts []TrueLabel `json:"texts"` // the latest
}

// A LabelShare is a label's part of the records: as the model counts it, and as the random sample corrects that.
type LabelShare struct {
	Label   string    `json:"label"`
	Counted float64   `json:"counted"`
	True    *Estimate `json:"true"`
}

// A Doubt is a true label that looks mistaken.
type Doubt struct {
	TrueLabel
	Likelier   string  `json:"likelier"`
	Confidence float32 `json:"confidence"`
}

// suspicion is what a Doubt adds to its TrueLabel, whose methods would otherwise leave that out of the JSON.
type suspicion struct {
	Likelier   string  `json:"likelier"`
	Confidence float32 `json:"confidence"`
}

// MarshalJSON implements json.Marshaler.
func (d Doubt) MarshalJSON() ([]byte, error) {
	label, labelErr := json.Marshal(d.TrueLabel)
	added, addedErr := json.Marshal(suspicion{d.Likelier, d.Confidence})
	if err := errors.Join(labelErr, addedErr); err != nil {
		return nil, err
	}
	return slices.Concat(label[:len(label)-1], []byte(","), added[1:]), nil // one object of the two
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Doubt) UnmarshalJSON(data []byte) error {
	var added suspicion
	err := errors.Join(json.Unmarshal(data, &d.TrueLabel), json.Unmarshal(data, &added))
	d.Likelier = added.Likelier
	d.Confidence = added.Confidence
	return err
}

// A Claim asks for texts to label, which are then handed to nobody else for a while.
type Claim struct {
	Labeller string   `json:"labeller"`         // any name that stays the same
	Count    int      `json:"count"`            // of further texts; 0 only renews the claims that are held
	Skip     []string `json:"skip,omitempty"`   // ids to give back, and not to be offered again
	Sample   bool     `json:"sample,omitempty"` // only randomly drawn texts, as many as are asked for
	// From and To narrow the span of the records' own time that Sample draws from.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}
