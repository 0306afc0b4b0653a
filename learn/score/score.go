// Package score measures predictions against true labels, in memory that does not grow with their number.
package score

import (
	"maps"
	"math"
	"slices"

	"labeltide/learn"
)

// A Summary holds shares from 0 to 1.
type Summary struct {
	Accuracy float64 `json:"accuracy"`
	// MacroF1 is the mean over the classes that occur in the truth.
	MacroF1 float64 `json:"macro_f1"`
	// AUC is the mean over the classes of each against the rest, and nil if only one class occurs.
	AUC *float64 `json:"auc"`
	// CalibrationError is how far confidence is from accuracy, over ten bins of confidence weighted by their sizes.
	CalibrationError float64 `json:"calibration_error"`
	// Answered is the share with at least the least confidence, and AnsweredAccuracy the accuracy among them.
	Answered         float64 `json:"answered"`
	AnsweredAccuracy float64 `json:"answered_accuracy"`
}

// A Tally counts predictions. Its zero value is empty.
type Tally struct {
	MinConfidence float32

	classes                []class
	overconfidence         [10]float64 // confidence less hits, by bin
	answered, answeredHits float64
}

type class struct {
	truth, said, hits float64
	byScore           map[int32]*[2]float64 // rows of other classes, and of this one
}

// bin places a score on a scale of log-odds, fine enough for the AUC to be right to about 1e-4.
func bin(score float32) int32 {
	const perUnit, tiny = 128, 1e-9
	return int32(math.Round(perUnit * math.Log((float64(score)+tiny)/(1-float64(score)+tiny))))
}

// Add counts one prediction. The truth may be a class beyond the scores, which the model cannot give.
func (t *Tally) Add(truth int, scores []float32) {
	for len(t.classes) <= max(truth, len(scores)-1) {
		t.classes = append(t.classes, class{byScore: map[int32]*[2]float64{}})
	}
	said, confidence := learn.Top(scores)
	hit := 0.0
	if said == truth {
		hit = 1
	}
	t.classes[truth].truth++
	t.classes[said].said++
	t.classes[said].hits += hit
	t.overconfidence[min(9, int(confidence*10))] += float64(confidence) - hit
	if confidence >= t.MinConfidence {
		t.answered++
		t.answeredHits += hit
	}
	for c, score := range scores {
		at := bin(score)
		counts := t.classes[c].byScore[at]
		if counts == nil {
			counts = new([2]float64)
			t.classes[c].byScore[at] = counts
		}
		if c == truth {
			counts[1]++
		} else {
			counts[0]++
		}
	}
}

// Summary needs at least one prediction.
func (t *Tally) Summary() (s Summary) {
	var rows, present, auc, ranked float64
	for _, c := range t.classes {
		if c.truth == 0 {
			continue
		}
		rows += c.truth
		present++
		s.Accuracy += c.hits
		s.MacroF1 += 2 * c.hits / (c.truth + c.said)
		var below, wins float64
		for _, at := range slices.Sorted(maps.Keys(c.byScore)) {
			counts := c.byScore[at]
			wins += counts[1] * (below + counts[0]/2)
			below += counts[0]
		}
		if below > 0 {
			auc += wins / below / c.truth
			ranked++
		}
	}
	for _, gap := range t.overconfidence {
		s.CalibrationError += math.Abs(gap) / rows
	}
	s.Answered = t.answered / rows
	s.AnsweredAccuracy = t.answeredHits / max(1, t.answered)
	s.Accuracy /= rows
	s.MacroF1 /= present
	if ranked > 0 {
		s.AUC = new(auc / ranked)
	}
	return s
}
