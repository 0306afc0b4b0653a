package base

import (
	"cmp"
	"math"

	"labeltide/learn"
)

const (
	// LeastTrials is the number of held-out true labels below which they say too little about a model's confidence.
	LeastTrials = 20
	// EnoughTrials measure its accuracy to within about two points.
	EnoughTrials = 500
	// Folds is the number of parts that true labels are held out in.
	Folds = 6
)

// A Calibration is the power that a model's scores are raised to, so that its confidence is the chance of being right. That
// changes no answer. The zero value leaves the scores alone.
type Calibration struct {
	Power      float32 `cbor:"Power"`
	Confidence float32 `cbor:"Confidence"` // the mean to hold to, or 0 for that of the next step's records
}

// Sharpness is the power.
func (c *Calibration) Sharpness() float32 { return cmp.Or(c.Power, 1) }

// Calibrate takes a model's own scores for texts that it has not seen, and their true classes.
func Calibrate(trials []learn.Prediction, classes []int) Calibration {
	const modesty = 0.95 // A stream is a little harder than the texts that were labelled before it.
	return Calibration{Power: modesty * PowerFor(trials, Accuracy(trials, classes))}
}

// Accuracy is the share of trials whose best score is their class's, leaning a little from certainty.
func Accuracy(trials []learn.Prediction, classes []int) float32 {
	right := 0
	for i := range trials {
		if class, _ := learn.Top(trials[i].Scores); class == classes[i] {
			right++
		}
	}
	return float32(right+1) / float32(len(trials)+2)
}

// Hold takes a step's records, as they were answered. Training on its own answers makes a model surer far faster than it makes
// it better, so its confidence is held to what it was before.
func (c *Calibration) Hold(records []learn.Prediction) {
	const sample = 200
	if c.Power == 0 || len(records) < LeastTrials {
		return
	}
	records = records[:min(sample, len(records))]
	if c.Confidence == 0 {
		c.Confidence = MeanConfidence(records, 1)
	}
	c.Power = min(mostPower, max(1/mostPower, c.Power*PowerFor(records, c.Confidence)))
}

const mostPower = 40.0

// PowerFor finds the power that gives some scores a mean confidence, by bisection.
func PowerFor(records []learn.Prediction, confidence float32) float32 {
	const rounds = 10
	low, high := 1/mostPower, mostPower
	for range rounds {
		middle := math.Sqrt(low * high)
		if MeanConfidence(records, float32(middle)) < confidence {
			low = middle
		} else {
			high = middle
		}
	}
	return float32(math.Sqrt(low * high))
}

// MeanConfidence is the mean of the best scores, once they are raised to a power.
func MeanConfidence(records []learn.Prediction, power float32) (mean float32) {
	var scores []float32
	for i := range records {
		scores = append(scores[:0], records[i].Scores...)
		learn.Sharpen(scores, power)
		_, top := learn.Top(scores)
		mean += top / float32(len(records))
	}
	return mean
}

// Fold returns the fold of each example, given their classes. Every class is spread evenly over the folds.
func Fold(classes []int) []int {
	met := map[int]int{}
	folds := make([]int, len(classes))
	for i, class := range classes {
		folds[i] = (class + met[class]) % Folds
		met[class]++
	}
	return folds
}
