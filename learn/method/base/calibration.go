package base

import (
	"cmp"
	"math"

	"labeltide/learn"
)

// LeastTrials is the number of held-out true labels below which they say too little about a model's confidence.
const LeastTrials = 20

// A Calibration is the power that a model's scores are raised to, so that its confidence is the chance of being right. That
// changes no answer. The zero value leaves the scores alone.
type Calibration struct {
	Power      float32 `cbor:"Power"`
	Confidence float32 `cbor:"Confidence"` // the mean on the first step's records, or 0 before that
}

// Sharpness is the power.
func (c *Calibration) Sharpness() float32 { return cmp.Or(c.Power, 1) }

const mostPower = 20.0

// bisect returns the power at which a rising function is zero.
func bisect(rising func(power float64) float64) float64 {
	const rounds = 12
	low, high := 1/mostPower, mostPower
	for range rounds {
		middle := math.Sqrt(low * high)
		if rising(middle) < 0 {
			low = middle
		} else {
			high = middle
		}
	}
	return math.Sqrt(low * high)
}

// Follow takes a step's records, as they were answered. Training on its own answers makes a model surer far faster than it makes
// it better, so its confidence is held to what it was before.
func (c *Calibration) Follow(records []learn.Prediction) {
	const sample = 200
	if c.Power == 0 || len(records) < LeastTrials {
		return
	}
	records = records[:min(sample, len(records))]
	if c.Confidence == 0 {
		c.Confidence = meanConfidence(records, 1)
		return
	}
	further := bisect(func(power float64) float64 { return float64(meanConfidence(records, float32(power)) - c.Confidence) })
	c.Power = min(mostPower, max(1/mostPower, c.Power*float32(further)))
}

func meanConfidence(records []learn.Prediction, power float32) (mean float32) {
	var scores []float32
	for i := range records {
		scores = append(scores[:0], records[i].Scores...)
		learn.Sharpen(scores, power)
		_, top := learn.Top(scores)
		mean += top / float32(len(records))
	}
	return mean
}

// Calibrate takes a model's own scores for texts that it has not seen, and their true classes. It finds the power with the
// least cross-entropy.
func Calibrate(trials []learn.Prediction, classes []int) Calibration {
	const (
		pull    = 2   // of the power's log toward 0
		modesty = 0.9 // A stream is a little harder than the texts that were labelled before it.
	)
	power := bisect(func(power float64) float64 {
		slope := pull * math.Log(power) / power
		for i := range trials {
			slope += lossSlope(trials[i].Scores, classes[i], power)
		}
		return slope
	})
	return Calibration{Power: float32(modesty * power)}
}

// lossSlope is the derivative of one text's cross-entropy by the power.
func lossSlope(scores []float32, class int, power float64) float64 {
	const tiny = 1e-9
	var sum, meanLog float64
	for _, score := range scores {
		raised := math.Pow(float64(score)+tiny, power)
		sum += raised
		meanLog += raised * math.Log(float64(score)+tiny)
	}
	return meanLog/sum - math.Log(float64(scores[class])+tiny)
}
