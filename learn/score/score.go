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
	// MicroF1 is over all labels of all rows. It is set where a text may have several, and Accuracy is then the share of the rows
	// that have just the right ones.
	MicroF1 float64 `json:"micro_f1,omitempty"`
	// AUC is the mean over the classes of each against the rest, and nil if only one class occurs.
	AUC *float64 `json:"auc"`
	// CalibrationError is how far confidence is from accuracy, over ten bins of confidence weighted by their sizes.
	CalibrationError float64 `json:"calibration_error"`
	// Answered is the share of the rows that were given a label, and AnsweredAccuracy the share of those labels that are right.
	Answered         float64 `json:"answered"`
	AnsweredAccuracy float64 `json:"answered_accuracy"`
}

// A Tally counts predictions. Its zero value is empty.
type Tally struct {
	MinConfidence float32

	classes         []class
	isMulti         bool
	rows, rightRows float64
	overconfidence  [10]float64 // confidence less hits, by bin
	calibrated      float64     // the scores behind that

	answered, given, givenHits float64 // rows with a label, and their labels
	candidates                 histogram
}

type class struct {
	truth, said, hits float64
	byScore           histogram
}

// A histogram counts wrong and right cases by the bin of their score.
type histogram map[int32]*[2]float64

// Bins lie on a scale of log-odds, fine enough for the AUC to be right to about 1e-4.
const binsPerUnit = 128

func (h *histogram) add(score float32, isRight bool) {
	const tiny = 1e-9
	if *h == nil {
		*h = histogram{}
	}
	at := int32(math.Round(binsPerUnit * math.Log((float64(score)+tiny)/(1-float64(score)+tiny))))
	counts := (*h)[at]
	if counts == nil {
		counts = new([2]float64)
		(*h)[at] = counts
	}
	counts[int(count(isRight))]++
}

func count(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func (t *Tally) growTo(classes int) {
	t.classes = append(t.classes, make([]class, max(0, classes-len(t.classes)))...)
}

func (t *Tally) calibrate(score float32, isRight bool) {
	t.overconfidence[min(9, int(score*10))] += float64(score) - count(isRight)
	t.calibrated++
}

// Add counts one prediction. The truth may be a class beyond the scores, which the model cannot give.
func (t *Tally) Add(truth int, scores []float32) { t.AddAnswer(truth, &learn.Answer{Scores: scores}) }

// AddAnswer is Add for an answer that a layer may have withheld. The first class beyond the scores stands for fitting no label.
func (t *Tally) AddAnswer(truth int, a *learn.Answer) {
	t.growTo(max(truth, len(a.Scores)) + 1)
	said, confidence := learn.Top(a.Scores)
	if a.Undecided == learn.Unlike {
		said = len(a.Scores)
	} else {
		t.calibrate(confidence, said == truth)
		t.candidates.add(confidence, said == truth)
	}
	hit := count(said == truth)
	t.rows++
	t.rightRows += hit
	t.classes[truth].truth++
	t.classes[said].said++
	t.classes[said].hits += hit
	if confidence >= t.MinConfidence && a.Undecided != learn.Unlike && a.Undecided != learn.BelowPrecision {
		t.answered++
		t.given++
		t.givenHits += hit
	}
	for c, score := range a.Scores {
		t.classes[c].byScore.add(score, c == truth)
	}
}

// AddSeveral counts an answer that may have several classes, on those that were judged. As with one class, its F1 is of what the
// model takes the text for, however unsure it is.
func (t *Tally) AddSeveral(truth learn.Verdict, a *learn.Answer) {
	t.isMulti = true
	t.growTo(slices.Max(append([]int{len(a.Scores) - 1}, truth.Yes...)) + 1)
	isRight, isAnswered := true, false
	for c := range t.classes {
		has, isJudged := truth.On(c)
		if !isJudged {
			continue
		}
		isTaken := slices.Contains(a.Taken(), c)
		isRight = isRight && isTaken == has
		own := &t.classes[c]
		own.truth += count(has)
		own.said += count(isTaken)
		own.hits += count(has && isTaken)
		if c < len(a.Scores) {
			own.byScore.add(a.Scores[c], has)
		}
		if isTaken {
			t.calibrate(a.Scores[c], has)
			t.candidates.add(a.Scores[c], has)
		}
		if slices.Contains(a.Given(), c) && a.Scores[c] >= t.MinConfidence {
			isAnswered = true
			t.given++
			t.givenHits += count(has)
		}
	}
	t.rows++
	t.rightRows += count(isRight)
	t.answered += count(isAnswered)
}

// Summary needs at least one prediction.
func (t *Tally) Summary() (s Summary) {
	var present, auc, ranked, hits, both float64
	for _, c := range t.classes {
		hits += c.hits
		both += c.truth + c.said
		if c.truth == 0 {
			continue
		}
		present++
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
		s.CalibrationError += math.Abs(gap) / max(1, t.calibrated)
	}
	s.Answered = t.answered / t.rows
	s.AnsweredAccuracy = t.givenHits / max(1, t.given)
	s.Accuracy = t.rightRows / t.rows
	s.MacroF1 /= max(1, present)
	if t.isMulti {
		s.MicroF1 = 2 * hits / max(1, both)
	}
	if ranked > 0 {
		s.AUC = new(auc / ranked)
	}
	return s
}

// A Reach is how much can be answered at a precision, with the threshold that turned out best.
type Reach struct {
	Precision float64 `json:"precision"`
	// Answered is the share of the rows. Where a text may have several labels, it is the share of the true ones that are found.
	Answered  float64 `json:"answered"`
	Threshold float64 `json:"threshold"` // on the confidence; 1 if nothing is answered
}

// ReachAt returns the most that any threshold answers with at least a precision.
func (t *Tally) ReachAt(precision float64) Reach {
	reach := Reach{Precision: precision, Threshold: 1}
	var trueLabels, wrong, right float64
	for _, c := range t.classes {
		trueLabels += c.truth
	}
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(t.candidates))) {
		wrong += t.candidates[at][0]
		right += t.candidates[at][1]
		if right < precision*(right+wrong) {
			continue
		}
		reach.Threshold = 1 / (1 + math.Exp(-(float64(at)-0.5)/binsPerUnit))
		reach.Answered = (right + wrong) / t.rows
		if t.isMulti {
			reach.Answered = right / trueLabels
		}
	}
	return reach
}
