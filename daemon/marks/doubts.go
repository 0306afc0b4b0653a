package marks

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/learn"
	"labeltide/learn/subword"
	"labeltide/state"
)

const (
	// A true label is doubted if a model that had not seen it gives at least this score to a label that it denies.
	doubtingScore = 0.8
	mostDoubts    = 50
)

// Doubts are the true labels that a model is surest to be wrong, the surest first.
type Doubts []wire.Doubt

// Consider takes a true label, and the scores for its text of a model that had not been taught it.
func (d *Doubts) Consider(truth state.Label, labels []string, scores []float32) {
	verdict := truth.Judged()
	var doubt wire.Doubt
	for class, score := range scores {
		if score < doubtingScore || score <= doubt.Confidence {
			continue
		}
		if has, isJudged := verdict.On(labels[class]); isJudged && !has {
			doubt = wire.Doubt{TrueLabel: Describe(truth), Likelier: labels[class], Confidence: score}
		}
	}
	if doubt.Likelier != "" {
		d.Add(doubt)
	}
}

// Add keeps those of some doubts that are among the surest.
func (d *Doubts) Add(doubts ...wire.Doubt) {
	*d = append(*d, doubts...)
	slices.SortStableFunc(*d, func(a, b wire.Doubt) int { return cmp.Compare(b.Confidence, a.Confidence) })
	*d = (*d)[:min(len(*d), mostDoubts)]
}

// CrossCheck finds the doubts among true labels that a feed has been taught, oldest first. The feed's own model has learned
// their mistakes by heart, so each is put to a small model that was fitted to the others. It looks at the newest texts that have
// exactly one of the labels.
func CrossCheck(taught []state.Label, labels []string) Doubts {
	const fewest, most = 20, 5000
	task := subword.Task{Names: labels}
	var checked []state.Label
	for _, label := range slices.Backward(taught) {
		verdict := label.Judged()
		if verdict.Partial || len(verdict.Yes) != 1 || len(checked) == most {
			continue
		}
		if class := slices.Index(labels, verdict.Yes[0]); class >= 0 {
			example := learn.Example{Text: label.Text, Target: label.Target}
			task.Examples = append(task.Examples, subword.Example{Text: example.Whole(), Class: class})
			checked = append(checked, label)
		}
	}
	doubts := Doubts{}
	if len(checked) < fewest {
		return doubts
	}
	_, logits := subword.Fit(task, subword.DefaultParams(), rand.New(rand.NewPCG(1, 1)))
	scale := calibrate(logits, task.Examples)
	for i, label := range checked {
		doubts.Consider(label, labels, softmax(logits[i], scale))
	}
	return doubts
}

// calibrate returns the factor on some logits under which the examples' classes are likeliest.
func calibrate(logits [][]float32, examples []subword.Example) (best float64) {
	const smallest, largest, step = 0.25, 8.0, 1.2
	const leastScore = 1e-3 // so that the mistakes which are looked for do not flatten all scores
	highest := math.Inf(-1)
	for scale := smallest; scale <= largest; scale *= step {
		var likelihood float64
		for i, e := range examples {
			likelihood += math.Log(leastScore + float64(softmax(logits[i], scale)[e.Class]))
		}
		if likelihood > highest {
			best = scale
			highest = likelihood
		}
	}
	return best
}

func softmax(logits []float32, scale float64) []float32 {
	top := slices.Max(logits)
	scores := make([]float32, len(logits))
	var sum float32
	for class, logit := range logits {
		scores[class] = float32(math.Exp(scale * float64(logit-top)))
		sum += scores[class]
	}
	for class := range scores {
		scores[class] /= sum
	}
	return scores
}

// Describe returns a true label as the API has it.
func Describe(l state.Label) wire.TrueLabel {
	described := wire.TrueLabel{Text: l.Text, Target: l.Target, Label: l.Label}
	if l.Time != 0 {
		described.Time = time.Unix(0, l.Time).UTC()
	}
	switch v := l.Verdict; {
	case v == nil:
	case v.Partial:
		described.Also = v.Yes
		described.Not = v.No
	default:
		described.Labels = append([]string{}, v.Yes...)
	}
	return described
}
