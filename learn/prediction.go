package learn

import "labeltide/learn/text"

// NoClass is the class of an empty text.
const NoClass = -1

// A Prediction is a text with what one snapshot made of it.
type Prediction struct {
	Input
	Answer
	Evidence
}

// An Input is a record as it came in, with what the engine has noted about it.
type Input struct {
	ID     string `cbor:"ID"`
	Text   string `cbor:"Text"`
	Target string `cbor:"Target"`
	Time   int64  `cbor:"Time"` // in Unix nanoseconds, if the method steps by time

	Doc     text.Doc `cbor:"-"`      // its tokens, without the banned words
	Key     uint64   `cbor:"Key"`    // of all its tokens
	Repeat  bool     `cbor:"Repeat"` // the engine has met this text or a near-duplicate lately, and did not learn from it again
	Age     uint8    `cbor:"Age"`    // see Engine.Age
	allowed *Example // the text and target without their banned words, if they have any
}

// An Answer is one snapshot's scores for a text.
type Answer struct {
	Snapshot uint64    `cbor:"Snapshot"`
	Class    int       `cbor:"Class"`
	Scores   []float32 `cbor:"Scores"` // by class; they sum to 1
	Votes    []float32 `cbor:"Votes"`  // (votes, classes): what the model's parts said
	// Undecided says why Class is only a guess that no result should give, or is empty. The text is learned from all the same.
	Undecided string `cbor:"Undecided,omitempty"`
}

// Why an answer is undecided, as results say it.
const (
	NoEvidence = "no evidence" // The model knows nothing about anything in the text.
	Tie        = "tie"         // The two best classes have the same score.
)

// Evidence is what teachers have made of a text. It stays when a later snapshot predicts the text again.
type Evidence struct {
	Embedding []float32 `cbor:"Embedding"` // the encoder's
	Advice    []float32 `cbor:"Advice"`    // the LLM's scores
	Sampled   bool      `cbor:"Sampled"`   // it went to a teacher by chance, so it stands for the whole feed
}

// Example returns the text with its predicted class.
func (p *Prediction) Example() *Example { return &Example{p.Text, p.Target, p.Class} }

// Allowed returns the text and target for a model that does not read Doc: without the words that are banned.
func (in *Input) Allowed() Example {
	if in.allowed != nil {
		return *in.allowed
	}
	return Example{Text: in.Text, Target: in.Target}
}

func (in *Input) bytes() int { return len(in.Text) + len(in.Target) }

// Confidence is the score of the predicted class.
func (a *Answer) Confidence() float32 { return a.Scores[a.Class] }

// Vote returns one voter's scores.
func (a *Answer) Vote(voter int) []float32 { return a.Votes[voter*len(a.Scores):][:len(a.Scores)] }
