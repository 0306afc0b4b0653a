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
	// A second model shares the doubt if it gives that label this score.
	sharingScore = 0.5

	mostDoubts   = 50
	mostSuspects = 500  // that wait for the second model
	mostChecked  = 5000 // texts that the small model is fitted to
)

// Doubts are the true labels that look most surely mistaken, the surest first.
type Doubts []wire.Doubt

// A suspect is a true label, with the label that a model was sure of in its place.
type suspect struct {
	truth      state.Label
	likelier   int // its class
	confidence float32
}

// suspectOf takes the scores for a text of a model that had not been taught its true label.
func suspectOf(truth state.Label, labels []string, scores []float32) (s suspect, isOne bool) {
	verdict := truth.Judged()
	for class, score := range scores {
		if score < doubtingScore || score <= s.confidence {
			continue
		}
		if has, isJudged := verdict.On(labels[class]); isJudged && !has {
			s = suspect{truth: truth, likelier: class, confidence: score}
		}
	}
	return s, s.confidence > 0
}

func surest(suspects []suspect, most int) []suspect {
	slices.SortStableFunc(suspects, func(a, b suspect) int { return cmp.Compare(b.confidence, a.confidence) })
	return suspects[:min(len(suspects), most)]
}

func doubtsOf(suspects []suspect, labels []string) Doubts {
	doubts := Doubts{}
	for _, s := range surest(suspects, mostDoubts) {
		doubts = append(doubts, wire.Doubt{TrueLabel: Describe(s.truth), Likelier: labels[s.likelier], Confidence: s.confidence})
	}
	return doubts
}

// CrossCheck finds the doubts among true labels that a feed has been taught, oldest first. The feed's own model has learned
// their mistakes by heart, so each is put to a small model that was fitted to the others.
func CrossCheck(taught []state.Label, labels []string) Doubts {
	var suspects []suspect
	for _, c := range crossValidate(taught, labels) {
		if s, isOne := suspectOf(c.truth, labels, c.scores); isOne {
			suspects = append(suspects, s)
		}
	}
	return doubtsOf(suspects, labels)
}

// A Review finds the doubts among the true labels that a model is scored on, in bounded memory. Most of what that model is sure
// of and wrong about is its own mistake, so the small model of CrossCheck has to agree.
type Review struct {
	labels   []string
	suspects []suspect
	recent   []state.Label
}

// NewReview returns one for a model's labels.
func NewReview(labels []string) *Review { return &Review{labels: labels} }

// Consider takes a true label, and the model's scores for its text.
func (r *Review) Consider(truth state.Label, scores []float32) {
	if s, isOne := suspectOf(truth, r.labels, scores); isOne {
		r.suspects = append(r.suspects, s)
	}
	r.recent = append(r.recent, truth)
	r.trim()
}

func (r *Review) trim() {
	if len(r.suspects) > 2*mostSuspects {
		r.suspects = surest(r.suspects, mostSuspects)
	}
	r.recent = r.recent[max(0, len(r.recent)-mostChecked):]
}

// Join takes in what another review has considered. A label that only the other's model has is not suggested.
func (r *Review) Join(other *Review) {
	for _, s := range other.suspects {
		if s.likelier = slices.Index(r.labels, other.labels[s.likelier]); s.likelier >= 0 {
			r.suspects = append(r.suspects, s)
		}
	}
	r.recent = append(r.recent, other.recent...)
	r.trim()
}

// Doubts gives each the mean of the two models' scores. One that the small model cannot judge rests on the first alone.
func (r *Review) Doubts() Doubts {
	suspects := slices.Clone(surest(r.suspects, mostSuspects))
	if len(suspects) == 0 {
		return Doubts{}
	}
	all := slices.Clone(r.recent)
	for _, s := range suspects {
		all = append(all, s.truth)
	}
	second := map[state.TextID][]float32{}
	for _, c := range crossValidate(all, r.labels) {
		second[idOf(c.truth)] = c.scores
	}
	var shared []suspect
	for _, s := range suspects {
		if scores, wasJudged := second[idOf(s.truth)]; wasJudged {
			if scores[s.likelier] < sharingScore {
				continue
			}
			s.confidence = (s.confidence + scores[s.likelier]) / 2
		}
		shared = append(shared, s)
	}
	return doubtsOf(shared, r.labels)
}

func idOf(l state.Label) state.TextID { return state.IdentifyText(l.Text, l.Target) }

// A checked label has the scores of a model that was fitted to the others.
type checked struct {
	truth  state.Label
	scores []float32
}

// crossValidate checks the last texts that have exactly one of the labels. Of two labels for a text, the later counts.
func crossValidate(truths []state.Label, labels []string) (all []checked) {
	const fewest = 20
	task := subword.Task{Names: labels}
	seen := map[state.TextID]bool{}
	for _, truth := range slices.Backward(truths) {
		if len(all) == mostChecked {
			break
		}
		id := idOf(truth)
		isOverruled := seen[id]
		seen[id] = true
		verdict := truth.Judged()
		if isOverruled || verdict.Partial || len(verdict.Yes) != 1 {
			continue
		}
		if class := slices.Index(labels, verdict.Yes[0]); class >= 0 {
			example := learn.Example{Text: truth.Text, Target: truth.Target}
			task.Examples = append(task.Examples, subword.Example{Text: example.Whole(), Class: class})
			all = append(all, checked{truth: truth})
		}
	}
	if len(all) < fewest {
		return nil
	}
	_, logits := subword.Fit(task, subword.DefaultParams(), rand.New(rand.NewPCG(1, 1)))
	scale := calibrate(logits, task.Examples)
	for i := range all {
		all[i].scores = softmax(logits[i], scale)
	}
	return all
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
