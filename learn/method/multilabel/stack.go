package multilabel

import (
	"cmp"
	"iter"
	"slices"

	"labeltide/learn"
	"labeltide/learn/logistic"
)

// mostTried is the number of the newest true labels that stacks and thresholds are fitted to. Each is a case for every class.
func mostTried(classes int) int {
	const mostLabels, mostCases = 4000, 1_000_000
	return min(mostLabels, mostCases/classes)
}

func newest(truth []*example) []*example {
	if len(truth) == 0 {
		return nil
	}
	return truth[max(0, len(truth)-mostTried(len(truth[0].targets))):]
}

// fitStack fits one weight for each source, which all classes share, and then a bias for each class.
func (job *fitting) fitStack(truth []*example, sources []int) stack {
	p := &job.params.Stack
	var meanOdds float32
	for _, odds := range job.odds {
		meanOdds += odds / float32(len(job.odds))
	}
	// A case's inputs are those of the sources, the seed words, how common its class is, and 1.
	source := logistic.Prior{Mean: p.Source.Mean / float32(len(sources)), Pull: p.Source.Pull}
	if slices.Contains(sources, headSource) {
		source.Mean *= p.BesideHead
	}
	priors := append(slices.Repeat([]logistic.Prior{source}, len(sources)), p.Seeds, p.Commonness, p.Bias)
	if at := slices.Index(sources, headSource); at >= 0 {
		priors[at] = p.Head
	}
	sources = append(slices.Clone(sources), seedSource)
	truth = newest(truth)
	cases := make([]logistic.Case, 0, len(truth)*len(job.odds))
	inputs := make([]float32, 0, cap(cases)*len(priors))
	ends := make([]int, len(job.odds)) // of each class's cases
	for class, odds := range job.odds {
		for _, e := range truth {
			for _, source := range sources {
				inputs = append(inputs, sourceOf(e.inputs, source)[class])
			}
			inputs = append(inputs, odds-meanOdds, 1)
			own := inputs[len(inputs)-len(priors):]
			cases = append(cases, logistic.Case{Inputs: own, Offset: odds, Target: e.targets[class], Weight: e.weights[class]})
		}
		ends[class] = len(cases)
	}
	weights := logistic.Fit(cases, priors)

	s := stack{Weights: make([]float32, sourceCount)}
	for i, source := range sources {
		s.Weights[source] = weights[i]
	}
	commonness, bias := weights[len(sources)], weights[len(sources)+1]
	one := []float32{1}
	for class, odds := range job.odds {
		own := cases[ends[class]-len(truth) : ends[class]]
		for i := range own {
			own[i].Offset = own[i].Logit(weights)
			own[i].Inputs = one
		}
		ownBias := logistic.Fit(own, []logistic.Prior{p.LabelBias})[0]
		s.Bias = append(s.Bias, odds+commonness*(odds-meanOdds)+bias+ownBias)
	}
	return s
}

// losses returns the cross-entropy of each true label's held-out logits.
func (s *stack) losses(truth []*example) []float64 {
	truth = newest(truth)
	losses := make([]float64, len(truth))
	z := make([]float32, len(s.Bias))
	for i, e := range truth {
		s.logits(z, e.inputs)
		for class, weight := range e.weights {
			losses[i] += float64(weight) * logistic.Loss(z[class], e.targets[class])
		}
	}
	return losses
}

// A triedStack is one with the true labels that it was fitted to.
type triedStack struct {
	*stack
	truth      []*example
	hasTeacher bool
}

// scores yields each class that was judged for a true label, with its held-out score.
func (t triedStack) scores() iter.Seq2[int, learn.Trial] {
	return func(yield func(int, learn.Trial) bool) {
		z := make([]float32, len(t.Bias))
		for _, e := range newest(t.truth) {
			t.logits(z, e.inputs)
			for class := range z {
				has, isJudged := e.verdict.On(class)
				trial := learn.Trial{Confidence: logistic.Sigmoid(z[class]), IsRight: has, HasTeacher: t.hasTeacher, Weight: 1}
				if isJudged && !yield(class, trial) {
					return
				}
			}
		}
	}
}

// trials returns the labels that would have been given.
func (t triedStack) trials(thresholds []float32) (trials []learn.Trial) {
	for class, trial := range t.scores() {
		if trial.Confidence >= thresholds[class] {
			trials = append(trials, trial)
		}
	}
	return trials
}

// fitThresholds gives the best F1 over all labels. For calibrated scores that takes a threshold of half that F1 (Lipton et al.,
// 2014). Each label's moves from there to where its own held-out scores would have done best, as far as it has examples.
func fitThresholds(p *StackParams, classes int, scores iter.Seq2[int, learn.Trial]) []float32 {
	byClass := make([][]learn.Trial, classes)
	yeses := make([]float32, classes)
	var allYeses float32
	for class, trial := range scores {
		if trial.IsRight {
			yeses[class]++
			allYeses++
		}
		if trial.Confidence >= p.LeastThreshold {
			byClass[class] = append(byClass[class], trial)
		}
	}
	half := bestF1(slices.Concat(byClass...), allYeses) / 2
	common := between(p.MostThreshold, max(p.LeastThreshold, half), allYeses, p.LeaningYeses)
	thresholds := make([]float32, len(byClass))
	for class, trials := range byClass {
		thresholds[class] = between(common, bestThreshold(trials, common, p.MostThreshold), yeses[class], p.HalfOwn)
	}
	return thresholds
}

// between moves from a usual value to a measured one as the evidence grows. It is halfway with so much.
func between(usual, measured, evidence, half float32) float32 {
	return usual + (measured-usual)*evidence/(evidence+half)
}

func sortSurestFirst(trials []learn.Trial) {
	slices.SortStableFunc(trials, func(a, b learn.Trial) int { return cmp.Compare(b.Confidence, a.Confidence) })
}

// bestF1 is the most that any threshold gives, where so many yeses are to be found.
func bestF1(trials []learn.Trial, yeses float32) (best float32) {
	sortSurestFirst(trials)
	var right float32
	for i, trial := range trials {
		if trial.IsRight {
			right++
			best = max(best, 2*right/(float32(i+1)+yeses))
		}
	}
	return best
}

// bestThreshold gives the most right answers, less a cost for each answer. It is at most highest.
func bestThreshold(trials []learn.Trial, cost, highest float32) float32 {
	sortSurestFirst(trials)
	threshold := highest
	var gain, best float32
	for _, trial := range trials {
		gain -= cost
		if trial.IsRight {
			gain++
		}
		if gain > best {
			best = gain
			threshold = min(highest, trial.Confidence)
		}
	}
	return threshold
}
