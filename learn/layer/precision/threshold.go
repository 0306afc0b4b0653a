package precision

import (
	"cmp"
	"slices"

	"labeltide/learn"
	"labeltide/learn/logistic"
)

// A curve leads from a confidence to the chance of being right. It only rises.
type curve struct {
	params  *Params
	weights []float32 // the slope, the bend and the shift
}

func (c curve) caseOf(confidence float32) logistic.Case {
	logit := min(c.params.MostLogit, logistic.Logit(confidence))
	return logistic.Case{Inputs: []float32{logit, max(0, logit-c.params.Knee), 1}}
}

func (c curve) chance(confidence float32) float32 {
	at := c.caseOf(confidence)
	return logistic.Sigmoid(at.Logit(c.weights))
}

// unreachable is a threshold that no confidence meets.
const unreachable = 2

// confidence is the least that has a chance, by bisection.
func (c curve) confidence(chance float32) float32 {
	const rounds = 24
	if c.chance(1) < chance {
		return unreachable
	}
	var low, high float32 = 0, 1
	for range rounds {
		if middle := (low + high) / 2; c.chance(middle) < chance {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// fitCurve takes the trials with a teacher, or those without. If there are none of that kind, the others stand in.
func (l *Layer) fitCurve(trials []learn.Trial, hasTeacher bool) curve {
	p := &l.params
	c := curve{params: p}
	hasOwn := slices.ContainsFunc(trials, func(t learn.Trial) bool { return t.HasTeacher == hasTeacher })
	var cases []logistic.Case
	for _, t := range trials {
		if hasOwn && t.HasTeacher != hasTeacher {
			continue
		}
		trial := c.caseOf(t.Confidence)
		trial.Weight = t.Weight
		if t.IsRight {
			trial.Target = 1
		}
		cases = append(cases, trial)
	}
	c.weights = logistic.Fit(cases, []logistic.Prior{p.Slope, p.Bend, p.Shift})
	c.weights[0] = max(c.weights[0], p.LeastSlope)
	c.weights[1] = max(c.weights[1], p.LeastSlope-c.weights[0])
	return c
}

// fit sets the thresholds.
func (l *Layer) fit() {
	trials := l.ownTrials()
	labels := len(trials)
	if l.validator != nil {
		tried, behind := l.validator.Trials()
		trials = slices.Concat(trials, tried)
		labels += behind
	}
	curves := map[bool]curve{false: l.fitCurve(trials, false), true: l.fitCurve(trials, true)}
	var chances []float32
	for _, a := range l.state.Recent {
		chances = append(chances, curves[a.HasTeacher].chance(a.AsTried))
	}
	if len(chances) < l.params.LeastRecent {
		for _, t := range trials {
			chances = append(chances, curves[t.HasTeacher].chance(t.Confidence))
		}
	}
	least, answered := leastChance(chances, l.target)
	threshold := func(hasTeacher bool) float32 { return l.asAnswered(curves[hasTeacher].confidence(least), hasTeacher) }
	next := filter{
		Held:        learn.HeldPrecision{Target: l.target, Threshold: threshold(false), Answered: answered, TrueLabels: labels},
		WithTeacher: threshold(true),
	}
	if l.state.Filter == nil || next != *l.state.Filter {
		l.state.Filter = &next
	}
}

// ownTrials gives each the confidence that its rank has now.
func (l *Layer) ownTrials() (trials []learn.Trial) {
	if len(l.state.Own) == 0 {
		return nil
	}
	scale := l.recentConfidences(false)
	for _, own := range l.state.Own {
		if own.Rank >= 0 && len(scale) >= l.params.LeastRanked {
			own.Confidence = scale[min(len(scale)-1, int(own.Rank*float32(len(scale))))]
		}
		trials = append(trials, own.Trial)
	}
	return trials
}

// recentConfidences returns those of the answers with a teacher, or of those without, in rising order.
func (l *Layer) recentConfidences(hasTeacher bool) (confidences []float32) {
	for _, a := range l.state.Recent {
		if a.HasTeacher == hasTeacher {
			confidences = append(confidences, a.Confidence)
		}
	}
	slices.Sort(confidences)
	return confidences
}

// leastChance returns the lowest chance of being right that may be given, so that the mean of those given meets a target, and the
// share of the chances that reach it. It sorts them.
func leastChance(chances []float32, target float32) (least, answered float32) {
	slices.SortFunc(chances, func(a, b float32) int { return cmp.Compare(b, a) })
	least = target // An answer this sure never does harm.
	var sum float64
	for i, chance := range chances {
		sum += float64(chance)
		if sum < float64(target)*float64(i+1) {
			break
		}
		least = min(least, chance)
		answered = float32(i+1) / float32(len(chances))
	}
	return least, answered
}

// asAnswered turns a threshold for trials into the one for answers that lets as many of the recent ones through.
func (l *Layer) asAnswered(threshold float32, hasTeacher bool) float32 {
	below := 0
	differ := false
	for _, a := range l.state.Recent {
		if a.HasTeacher != hasTeacher {
			continue
		}
		differ = differ || a.AsTried != a.Confidence
		if a.AsTried < threshold {
			below++
		}
	}
	if !differ || threshold == unreachable {
		return threshold
	}
	confidences := l.recentConfidences(hasTeacher)
	if below == len(confidences) {
		return max(threshold, confidences[below-1])
	}
	return confidences[below]
}
