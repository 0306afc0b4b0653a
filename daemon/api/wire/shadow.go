package wire

import "time"

// A Shadow compares a candidate with the model that serves, on the records and labels since it began.
type Shadow struct {
	Changes       []string  `json:"changes"` // the settings that differ
	Since         time.Time `json:"since"`
	Problem       string    `json:"problem,omitempty"`
	Records       uint64    `json:"records"`
	Disagreements uint64    `json:"disagreements"`
	// Pairs has the kinds of disagreement, most frequent first.
	Pairs []Disagreement `json:"pairs"`
	// The accuracies are nil without true labels. Gain is the candidate's less the other's, on the same texts.
	Serving   *Estimate `json:"serving"`
	Candidate *Estimate `json:"candidate"`
	Gain      *Estimate `json:"gain"`
	Better    string    `json:"better"` // serving, candidate, or empty while that is open
}

// A Disagreement is the records to which the two gave one pair of answers. An answer is empty for no label.
type Disagreement struct {
	Serving   string   `json:"serving"`
	Candidate string   `json:"candidate"`
	Count     uint64   `json:"count"`
	Texts     []Result `json:"texts"` // the latest
}
