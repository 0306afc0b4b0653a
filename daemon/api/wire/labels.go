package wire

import (
	"encoding/json"
	"time"
)

// A TrueLabel is one that a feed has stored, as `teach` takes it again.
type TrueLabel struct {
	Text, Target string
	Label        string   // the text's one label
	Labels       []string // all of them instead, unless it is nil
	Also, Not    []string // judge single labels, and say nothing of the others
	Time         time.Time
}

type trueLabelJSON struct {
	Text   string          `json:"text"`
	Target string          `json:"target,omitempty"`
	Label  json.RawMessage `json:"label,omitempty"` // a name or a list
	Also   []string        `json:"also,omitempty"`
	Not    []string        `json:"not,omitempty"`
	Time   time.Time       `json:"time,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (l TrueLabel) MarshalJSON() ([]byte, error) {
	out := trueLabelJSON{Text: l.Text, Target: l.Target, Also: l.Also, Not: l.Not, Time: l.Time}
	if l.Labels != nil {
		out.Label, _ = json.Marshal(l.Labels) // Strings always encode.
	} else if l.Label != "" {
		out.Label, _ = json.Marshal(l.Label)
	}
	return json.Marshal(out)
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *TrueLabel) UnmarshalJSON(data []byte) error {
	var in trueLabelJSON
	err := json.Unmarshal(data, &in)
	*l = TrueLabel{Text: in.Text, Target: in.Target, Also: in.Also, Not: in.Not, Time: in.Time}
	switch {
	case err != nil || len(in.Label) == 0:
		return err
	case in.Label[0] == '[':
		return json.Unmarshal(in.Label, &l.Labels)
	}
	return json.Unmarshal(in.Label, &l.Label)
}

// A Subject is a group of like texts that is new to a feed.
type Subject struct {
	ID       int              `json:"id"`
	Words    []string         `json:"words"`
	Texts    int              `json:"texts"`    // that it had when it was found,
	Among    int              `json:"among"`    // among so many records
	Examples []SubjectExample `json:"examples"` // the most typical first
}

// A SubjectExample is one of its texts, or the start and end of a long one.
type SubjectExample struct {
	Number int    `json:"number"`
	ID     string `json:"id"` // the record's
	Text   string `json:"text"`
	Target string `json:"target,omitempty"`
}

// A SubjectVerdict takes a subject off the list. Its examples that are confirmed are taught as a label, or as having none.
type SubjectVerdict struct {
	Action   string `json:"action"` // name, none or dismiss
	ID       int    `json:"id"`
	Label    string `json:"label,omitempty"`    // a new one, or one that the feed has
	Examples []int  `json:"examples,omitempty"` // by their numbers
}

// HeldPrecision says how a feed meets its min_precision.
type HeldPrecision struct {
	Target     float32 `json:"target"`
	Threshold  float32 `json:"threshold"` // the least confidence of an answer that no teacher had a hand in; above 1 if none will do
	Answered   float32 `json:"answered"`  // the share of the recent answers that meet it
	TrueLabels int     `json:"true_labels"`
}
