package method

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/bert"
	"labeltide/learn/ngram"
	"labeltide/learn/probe"
	"labeltide/learn/word2vec"
)

// A tutor is auto's encoder: frozen, with two linear heads. As in the student, an anchor comes from true labels and a prior,
// and the other head also learns from the feed. The prior is the embeddings of the labels' own names.
type tutor struct {
	teacher *learn.Teacher
	embed   func(examples []learn.Example) [][]float32
	stopped func() bool
	classes int
	names   []float32 // (classes, dim), centred
	usual   blend
	state   tutorState
}

type tutorState struct {
	Truth    []*embedded `cbor:"Truth"`
	Pool     []*embedded `cbor:"Pool"` // texts of the feed, oldest first
	Anchor   *probe.Head `cbor:"Anchor"`
	Head     *probe.Head `cbor:"Head"`
	Naming   float32     `cbor:"Naming"` // the strength of the prior
	Unfitted int         `cbor:"Unfitted"`
	Fitted   blend       `cbor:"Fitted"` // of the heads, in the anchor's place, and the student
}

type embedded struct {
	Key    uint64      `cbor:"Key"`
	X      ngram.Table `cbor:"X"`
	Class  int         `cbor:"Class"`
	Logits []float32   `cbor:"Logits"` // of a true label, an anchor's that had not seen it; of the pool, the student's
}

const (
	mostEmbedded, poolSize = 4000, 3000
	// studentScale brings the student's log-scores to the size of the self-trained logits that a blend expects.
	studentScale = 0.06
)

func newTutor(settings Settings, env Env) *tutor {
	k, limit := len(settings.Labels), settings.BERT.MaxTokens
	t := &tutor{classes: k, stopped: env.Stopped, usual: blend{Anchor: 1, Self: 5, Bias: make([]float32, k), Sharpness: 1.3}}
	t.embed = func(examples []learn.Example) [][]float32 { return embed(env.Encoder, examples, limit) }
	t.teacher = &learn.Teacher{
		Name: learn.ByEncoder, Share: settings.TeacherShare, MaxBytes: 4 * limit,
		Consult: func(_ context.Context, chosen []*learn.Prediction) error {
			examples := make([]learn.Example, len(chosen))
			for i, p := range chosen {
				examples[i] = *p.Example()
			}
			for i, x := range t.embed(examples) {
				chosen[i].Embedding = x
			}
			return nil
		},
	}

	var names []learn.Example
	for _, label := range settings.Labels {
		names = append(names, learn.Example{Text: cmp.Or(settings.Descriptions[label], strings.ReplaceAll(settings.meaning(label), "_", " "))})
	}
	vectors := t.embed(names)
	t.names = slices.Concat(vectors...)
	for _, v := range vectors {
		for c := range k {
			kernels.AddScaled(t.names[c*len(v):][:len(v)], -1/float32(k), v)
		}
	}
	word2vec.Normalise(t.names, float32(math.Sqrt(float64(k))))
	t.state = tutorState{Naming: 8, Fitted: t.usual.toward(&t.usual, 0)}
	t.state.Anchor = &probe.Head{Weights: t.prior(1.5 * t.state.Naming), Bias: make([]float32, k)}
	t.state.Head = t.state.Anchor
	return t
}

func embed(encoder *bert.Encoder, examples []learn.Example, limit int) [][]float32 {
	texts := make([]bert.Tokens, len(examples))
	for i, e := range examples {
		texts[i] = encoder.Tokenize(e.Text, e.Target, limit, bert.KeepEnds)
	}
	return encoder.Embed(texts)
}

func (t *tutor) prior(strength float32) []float32 {
	prior := slices.Clone(t.names)
	kernels.Scale(prior, strength)
	return prior
}

// teach takes true labels with their keys. Like the student, it fits from scratch when they have grown by a twentieth.
func (t *tutor) teach(examples []learn.Example, keys []uint64) {
	s, newest := &t.state, map[uint64]*embedded{}
	unread := map[*embedded]learn.Example{}
	for i, example := range examples {
		e := &embedded{Key: keys[i], Class: example.Class}
		s.Truth, newest[e.Key], unread[e] = append(s.Truth, e), e, example
	}
	s.Truth = slices.DeleteFunc(s.Truth, func(e *embedded) bool { return newest[e.Key] != nil && newest[e.Key] != e })
	sizes, excess := t.sizes(s.Truth), len(s.Truth)-mostEmbedded
	s.Truth = slices.DeleteFunc(s.Truth, func(e *embedded) bool { // The oldest of the large classes go.
		drop := excess > 0 && sizes[e.Class] > mostEmbedded/t.classes
		if drop {
			excess, sizes[e.Class] = excess-1, sizes[e.Class]-1
		}
		return drop
	})
	for chunk := range slices.Chunk(slices.DeleteFunc(slices.Clone(s.Truth), func(e *embedded) bool { return e.X != nil }), 256) {
		if t.stopped() {
			break
		}
		texts := make([]learn.Example, len(chunk))
		for i, e := range chunk {
			texts[i] = unread[e]
		}
		for i, x := range t.embed(texts) {
			chunk[i].X, chunk[i].Logits = slices.Clone(x), make([]float32, t.classes)
			s.Anchor.Logits(chunk[i].Logits, x)
		}
	}
	s.Truth = slices.DeleteFunc(s.Truth, func(e *embedded) bool { return e.X == nil })
	if sizes = t.sizes(s.Truth); slices.Max(sizes) == len(s.Truth) { // One class alone says nothing.
		return
	}
	steps := 15
	if s.Unfitted += len(newest); 20*s.Unfitted >= len(s.Truth) {
		t.crossValidate()
		steps, s.Unfitted = 100, 0
	}
	s.Anchor = t.fit(t.samples(s.Truth), s.Anchor, s.Naming, steps)
	if s.Unfitted == 0 || len(s.Pool) == 0 {
		s.Head = s.Anchor
	}
}

func (t *tutor) sizes(examples []*embedded) []int {
	sizes := make([]int, t.classes)
	for _, e := range examples {
		sizes[e.Class]++
	}
	return sizes
}

// samples makes the classes count equally.
func (t *tutor) samples(examples []*embedded) (samples []probe.Sample) {
	const leaning = 2
	sizes := t.sizes(examples)
	for _, e := range examples {
		target := make([]float32, t.classes)
		target[e.Class] = float32(len(examples)+leaning*t.classes) / float32(t.classes*(sizes[e.Class]+leaning))
		samples = append(samples, probe.Sample{X: e.X, Target: target})
	}
	return samples
}

func (t *tutor) fit(samples []probe.Sample, from *probe.Head, naming float32, steps int) *probe.Head {
	return probe.Fit(samples, probe.Options{From: from, Prior: t.prior(naming), Penalty: 0.8, Steps: steps})
}

// crossValidate chooses how far to trust the names, and gives each true label the logits of a head that has not seen it.
func (t *tutor) crossValidate() {
	const folds, few = 4, 40
	s, least := &t.state, math.Inf(1)
	all := t.samples(s.Truth)
	for _, naming := range []float32{8, 3, 0} {
		var loss float64
		logits := make([]float32, len(s.Truth)*t.classes)
		for fold := range min(folds, len(s.Truth)) {
			var rest []*embedded
			for i, e := range s.Truth {
				if i%folds != fold {
					rest = append(rest, e)
				}
			}
			head := t.fit(t.samples(rest), nil, naming, 40)
			for i := fold; i < len(s.Truth); i += folds {
				z := logits[i*t.classes:][:t.classes]
				head.Logits(z, s.Truth[i].X)
				probs, class := slices.Clone(z), s.Truth[i].Class
				kernels.Softmax(probs)
				loss -= float64(all[i].Target[class]) * math.Log(float64(probs[class])+1e-6)
			}
		}
		if loss < least {
			least, s.Naming = loss, naming
			for i, e := range s.Truth {
				e.Logits = logits[i*t.classes:][:t.classes]
			}
		}
		if len(s.Truth) < few {
			break
		}
	}
}

// refit weighs the heads against the student, on the true labels that both have held-out logits for.
func (t *tutor) refit(held []*taught, trials []trial, student *blend, mix []float32, steps int) {
	ours := map[uint64][]float32{}
	for _, e := range t.state.Truth {
		ours[e.Key] = e.Logits
	}
	var both []trial
	for i, theirs := range trials {
		if logits := ours[held[i].Key]; logits != nil {
			scores := make([]float32, t.classes)
			student.scores(scores, theirs.anchor, theirs.self)
			both = append(both, trial{theirs.class, theirs.weight, logits, asLogits(scores)})
		}
	}
	t.state.Fitted.fit(both, mix, &t.usual, 0.4, steps)
}

// asLogits turns the student's scores into what a tutor's blend takes, in place.
func asLogits(scores []float32) []float32 {
	for c, score := range scores {
		scores[c] = studentScale * float32(math.Log(float64(score)+0.01))
	}
	return scores
}

// learn trains the head on the feed's recent texts, with pseudo-labels that have the expected mix. The say of the student
// and the LLM in them keeps it from feeding on itself.
func (t *tutor) learn(records []learn.Prediction, student *blend, advice *advisorView, mix []float32, reliance float32) {
	const advisorSay = 3 // times the student's
	s, before := &t.state, len(t.state.Pool)
	for i := range records {
		if p := &records[i]; len(p.Embedding) == len(t.names)/t.classes {
			scores := make([]float32, t.classes)
			student.scores(scores, p.Vote(0), p.Vote(1))
			if asLogits(scores); advice.heeds(p) {
				advice.addTo(scores, advisorSay*studentScale, p)
			}
			s.Pool = append(s.Pool, &embedded{X: slices.Clone(p.Embedding), Logits: scores})
		}
	}
	const least, studentSay, sharper = 30, 0.2, 3
	if len(s.Pool) == before || len(s.Pool) < least {
		return
	}
	s.Pool = slices.Delete(s.Pool, 0, max(0, len(s.Pool)-poolSize))
	view := t.view(reliance)
	guesses := make([]ngram.Guess, len(s.Pool))
	for i, e := range s.Pool {
		z := make([]float32, t.classes)
		view.head.Logits(z, e.X)
		kernels.AddScaled(z, studentSay/studentScale, e.Logits)
		kernels.Scale(z, sharper)
		kernels.Softmax(z)
		guesses[i].Probs = z
	}
	align(guesses, mix)
	// Where the true labels are at home, pseudo-labels have little to add.
	samples, weight := t.samples(s.Truth), 0.3-0.25*reliance
	for i, g := range guesses {
		for c := range g.Probs {
			g.Probs[c] *= weight / max(0.1, mix[c]*float32(t.classes))
		}
		samples = append(samples, probe.Sample{X: s.Pool[i].X, Target: g.Probs})
	}
	s.Head = t.fit(samples, s.Head, s.Naming, 15)
}

// A tutorView is an immutable copy of what a tutor has learned.
type tutorView struct {
	head  probe.Head // the mean of its two
	blend blend
}

func (t *tutor) view(reliance float32) *tutorView {
	s := &t.state
	v := &tutorView{probe.Head{Weights: slices.Clone(s.Head.Weights), Bias: slices.Clone(s.Head.Bias)}, t.usual.toward(&s.Fitted, reliance)}
	for i, of := range [][]float32{v.head.Weights, v.head.Bias} {
		kernels.Scale(of, 0.5)
		kernels.AddScaled(of, 0.5, [][]float32{s.Anchor.Weights, s.Anchor.Bias}[i])
	}
	return v
}

// revise turns the student's scores into the two's together.
func (v *tutorView) revise(p *learn.Prediction) {
	if v == nil || len(p.Embedding)*len(p.Scores) != len(v.head.Weights) {
		return
	}
	z := make([]float32, len(p.Scores))
	v.head.Logits(z, p.Embedding)
	v.blend.scores(p.Scores, z, asLogits(p.Scores))
}
