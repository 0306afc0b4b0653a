package wire

import "time"

// A Shadow compares a candidate with the model that serves, on the records and labels since it began.
type Shadow struct {
	Changes       []string  `json:"changes"` // the settings that differ
	Since         time.Time `json:"since"`
	Training      bool      `json:"training,omitempty"` // the candidate is still being made
	Problem       string    `json:"problem,omitempty"`
	Records       uint64    `json:"records"`
	Waiting       int       `json:"waiting"` // records that the candidate has yet to take
	Skipped       uint64    `json:"skipped"` // records that it was too slow for
	Disagreements uint64    `json:"disagreements"`
	// Pairs has the kinds of disagreement, most frequent first.
	Pairs []Disagreement `json:"pairs"`
	// The texts that the two are judged on: labelled ones of the random sample, and those of the held-out files.
	Sampled int `json:"sampled"`
	HeldOut int `json:"held_out"`
	// The accuracies are nil without any. Gain is the candidate's less the other's, on the same texts.
	Serving   *Estimate `json:"serving"`
	Candidate *Estimate `json:"candidate"`
	Gain      *Estimate `json:"gain"`
	Better    string    `json:"better"` // serving, candidate, or empty while that is open
}

// Which of the two is better.
const (
	ServingIsBetter   = "serving"
	CandidateIsBetter = "candidate"
)

// A Promote makes the candidate the model that serves.
type Promote struct {
	Force bool `json:"force,omitempty"` // also if the other is better
}

// A Disagreement is the records to which the two gave one pair of answers. An answer is empty for no label,
// and has commas between several.
type Disagreement struct {
	Serving   string   `json:"serving"`
	Candidate string   `json:"candidate"`
	Count     uint64   `json:"count"`
	Texts     []Result `json:"texts"` // the latest, newest first, with the candidate's answers
}
