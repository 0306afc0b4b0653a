package learn

import (
	"labeltide/learn/sentiment"
	"labeltide/learn/text"
)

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
	// Written is the record's own time, or else that of its message, in Unix nanoseconds. Events go by it.
	Written int64 `cbor:"-"`

	Doc     text.Doc `cbor:"-"`      // its tokens, without the banned words
	Key     uint64   `cbor:"Key"`    // of all its tokens
	Repeat  bool     `cbor:"Repeat"` // the engine has met this text or a near-duplicate lately, and did not learn from it again
	Age     uint8    `cbor:"Age"`    // see Engine.Age
	allowed *Example // the text and target without their banned words, if they have any

	sentiment    sentiment.Reading // of Doc, if hasSentiment
	hasSentiment bool
	// Prepared is what a Preparer has made of Doc, or nil. Only that kind of model knows its type.
	Prepared any `cbor:"-"`
}

// An Answer is one snapshot's scores for a text.
type Answer struct {
	Snapshot uint64    `cbor:"Snapshot"`
	Class    int       `cbor:"Class"`
	Scores   []float32 `cbor:"Scores"` // by class; they sum to 1, unless IsMulti
	Votes    []float32 `cbor:"Votes"`  // (votes, classes): what the model's parts said
	// Undecided says why Class is only a guess that no result should give, or is empty. Unless it is Unlike, the text is
	// learned from all the same.
	Undecided string `cbor:"Undecided,omitempty"`
	// Inside is how far the text lies within what the feed was taught, in standard deviations, if a layer measures that.
	Inside float32 `cbor:"Inside,omitempty"`
	// IsSettled says that the text has a pinned word, so that it does fit a label.
	IsSettled bool `cbor:"-"`

	// IsMulti says that each score is the chance of its own class, whatever the others are. Class then has the best score,
	// or is the first of Classes.
	IsMulti  bool    `cbor:"IsMulti,omitempty"`
	Classes  []int   `cbor:"Classes,omitempty"`  // those that reach their thresholds, the best first
	Withheld int     `cbor:"Withheld,omitempty"` // the last so many of those are too unsure to be given
	Margin   float32 `cbor:"Margin,omitempty"`   // the lead of the score that is closest to its threshold, either way
}

// Why an answer is undecided, as results say it.
const (
	NoEvidence = "no evidence" // The model knows nothing about anything in the text.
	Tie        = "tie"         // The two best classes have the same score.

	Unlike         = "fits no label"       // The text is unlike all that the feed was taught.
	BelowPrecision = "below the precision" // Answers this unsure would lower the precision that the feed holds.
	BelowThreshold = "no label applies"    // Of several possible labels, none reaches its threshold.
)

// Evidence is what teachers have made of a text. It stays when a later snapshot predicts the text again.
type Evidence struct {
	Embedding []float32 `cbor:"Embedding"` // the encoder's
	Advice    []float32 `cbor:"Advice"`    // the LLM's scores
	Sampled   bool      `cbor:"Sampled"`   // it went to a teacher by chance, so it stands for the whole feed
}

// Example returns the text with its predicted class.
func (p *Prediction) Example() *Example {
	return &Example{Text: p.Text, Target: p.Target, Class: p.Class}
}

// Allowed returns the text and target for a model that does not read Doc: without the words that are banned.
func (in *Input) Allowed() Example {
	if in.allowed != nil {
		return *in.allowed
	}
	return Example{Text: in.Text, Target: in.Target}
}

// Sentiment returns the built-in reading of a text that has its tokens. It is kept for as long as they are.
func (in *Input) Sentiment() sentiment.Reading {
	if !in.hasSentiment {
		allowed := in.Allowed()
		in.sentiment = sentiment.Score(allowed.Whole(), in.Doc)
		in.hasSentiment = true
	}
	return in.sentiment
}

func (in *Input) bytes() int { return len(in.Text) + len(in.Target) }

// Confidence is the score of the predicted class.
func (a *Answer) Confidence() float32 { return a.Scores[a.Class] }

// Lead is how clear a call the answer was, from 0 to 1.
func (a *Answer) Lead() float32 {
	if a.IsMulti {
		return a.Margin
	}
	return Lead(a.Scores)
}

// Given returns the classes that a result of several labels has.
func (a *Answer) Given() []int {
	if a.Undecided != "" {
		return nil
	}
	return a.Classes[:len(a.Classes)-a.Withheld]
}

// Taken returns the classes that the model takes the text for, also where it is too unsure to give them.
func (a *Answer) Taken() []int {
	switch {
	case a.Class == NoClass || a.Undecided == Unlike:
		return nil
	case a.IsMulti:
		return a.Classes
	}
	return []int{a.Class}
}

// Vote returns one voter's scores.
func (a *Answer) Vote(voter int) []float32 { return a.Votes[voter*len(a.Scores):][:len(a.Scores)] }
