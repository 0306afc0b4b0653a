package sentistream

import "labeltide/learn"

// A vote is a class with a confidence from 0, for a tie with the runner-up, to 1. For two classes that is the size of
// the paper's signed confidence.
type vote struct {
	class      int
	confidence float32
}

func voteOf(scores []float32) vote {
	class, _ := learn.Top(scores)
	return vote{class, learn.Lead(scores)}
}

func (v vote) opposes(other vote) bool { return v.class != other.class && v.confidence > 0 }

// A merge is SentiStream's algorithm 3, which decides between two modules.
type merge struct {
	Sure    float32    `cbor:"Sure"` // T
	Weights [2]float32 `cbor:"Weights"`
}

// pick returns the module whose vote stands.
func (m merge) pick(votes [2]vote) int {
	first, second := votes[0].confidence, votes[1].confidence
	if (first <= m.Sure || second <= m.Sure) && m.Weights != [2]float32{} {
		first *= m.Weights[0]
		second *= m.Weights[1]
	}
	if first >= second {
		return 0
	}
	return 1
}

// adapt weighs each module by its share of confident votes in a step.
func (m *merge) adapt(votes [][2]vote) {
	for module := range m.Weights {
		sure := 0
		for _, v := range votes {
			if v[module].confidence > m.Sure {
				sure++
			}
		}
		m.Weights[module] = float32(sure) / float32(len(votes))
	}
}
