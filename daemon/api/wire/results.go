package wire

import (
	"encoding/json"
	"time"
)

// NoLabel stands in a query for the results that have none. No label is written so.
const NoLabel = "%none"

// A Result is a stored one, with its text.
type Result struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"` // the record's own, or else when its message was stored
	Text   string    `json:"text"`
	Target string    `json:"target,omitempty"`
	// Labels are those that it was given: none, one, or on a multi-label feed several.
	Labels []string `json:"labels"`
	// Scores has the highest score and all others of at least LeastScore, highest first.
	Scores     []Score         `json:"scores"`
	Confidence float32         `json:"confidence"`
	Reason     string          `json:"reason,omitempty"` // why it has no label
	Fields     json.RawMessage `json:"fields,omitempty"`
	// Truth is nil unless the text has a true label. It is empty if that says "none of these".
	Truth []string `json:"truth"`
	// Not has the labels that a person has said no to, without judging all.
	Not []string `json:"not,omitempty"`
}

// LeastScore is the lowest that is stored with a result, and that a Period sums.
const LeastScore = 0.05

// A Score is that of one label.
type Score struct {
	Label string  `json:"label"`
	Score float32 `json:"score"`
}

// Results is a page of them, the latest first.
type Results struct {
	Results []Result `json:"results"`
	Total   uint64   `json:"total"`          // that match, on all pages
	Next    string   `json:"next,omitempty"` // asks for the next page, if there is one
	Stored  uint64   `json:"stored"`         // all that the feed holds
	// Missing names the daemons of a shared feed that did not answer.
	Missing []string `json:"missing,omitempty"`
}

// A Period is the records whose own time is from its start up to its end.
type Period struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Counts
}

// A Group is the stored results that have one value in a kept field.
type Group struct {
	Value string `json:"value"`
	Counts
}

// A Summary describes the records of a span of their own time.
type Summary struct {
	Period
	// First and Last are the earliest and the latest minute that has records, also outside the span.
	First   time.Time           `json:"first,omitzero"`
	Last    time.Time           `json:"last,omitzero"`
	By      string              `json:"by"` // the length of the periods: minute, quarter, hour, day, week, month or year
	Periods []Period            `json:"periods"`
	Split   string              `json:"split,omitempty"`
	Groups  []Group             `json:"groups,omitempty"`  // largest first
	Typical map[string][]Result `json:"typical,omitempty"` // by label
	Shares  []LabelShare        `json:"shares,omitempty"`  // of a feed that has a random sample
	Events  []json.RawMessage   `json:"events"`
	Missing []string            `json:"missing,omitempty"` // as in Results
}
