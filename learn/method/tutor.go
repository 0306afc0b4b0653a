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
	teacher  *learn.Teacher
	embed    func(examples []learn.Example) [][]float32
	stopped  func() bool
	standing *standing
	classes  int
	names    []float32 // (classes, dim), centred
	usual    blend
	state    tutorState
}

type tutorState struct {
	Truth    []*embedded `cbor:"Truth"`
	Pool     []*embedded `cbor:"Pool"` // texts of the feed, oldest first
	Anchor   *probe.Head `cbor:"Anchor"`
	Head     *probe.Head `cbor:"Head"`
	Naming   float32     `cbor:"Naming"` // the strength of the prior
	Unfitted int         `cbor:"Unfitted"`
	Waiting  bool        `cbor:"Waiting,omitempty"` // the anchor has not seen some of those
	Fitted   blend       `cbor:"Fitted"`            // of the heads, in the anchor's place, and the student
}

type embedded struct {
	textKeys
	X      ngram.Table `cbor:"X"`
	Class  int         `cbor:"Class"`
	Logits []float32   `cbor:"Logits"` // of a true label, an anchor's that had not seen it; of the pool, the student's
}

const (
	mostEmbedded, poolSize = 4000, 3000
	// studentScale brings the student's log-scores to the size of the self-trained logits that a blend expects.
	studentScale = 0.06
)

func newTutor(settings Settings, env Env, standing *standing) *tutor {
	k, limit := len(settings.Labels), settings.BERT.MaxTokens
	t := &tutor{classes: k, standing: standing, stopped: env.Stopped, usual: blend{Anchor: 1, Self: 5, Bias: make([]float32, k), Sharpness: 1.3}}
	t.embed = func(examples []learn.Example) [][]float32 { return embed(env.Encoder, examples, limit) }
	t.teacher = &learn.Teacher{
		Name: learn.ByEncoder, Share: settings.TeacherShare, MaxBytes: 4 * limit,
		Consult: func(_ context.Context, chosen []*learn.Prediction) error {
			examples := make([]learn.Example, len(chosen))
			for i, p := range chosen {
				examples[i] = p.Allowed()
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
	t.state.Fitted = t.usual.toward(&t.usual, 0)
	t.startFromNames()
	return t
}

func (t *tutor) startFromNames() {
	s := &t.state
	s.Naming = 8
	s.Anchor = &probe.Head{Weights: t.prior(1.5 * s.Naming), Bias: make([]float32, t.classes)}
	s.Head = s.Anchor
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

// teach takes true labels of different texts, with their keys. Those that trickle in are embedded at once, and learned at
// the next step.
func (t *tutor) teach(examples []learn.Example, keys []textKeys, isUrgent bool) {
	s := &t.state
	isReplaced := coversAny(keys)
	s.Truth = slices.DeleteFunc(s.Truth, func(e *embedded) bool { return isReplaced(e.textKeys) })
	unread := map[*embedded]learn.Example{}
	for i, example := range examples {
		e := &embedded{textKeys: keys[i], Class: example.Class}
		s.Truth = append(s.Truth, e)
		unread[e] = example
	}
	t.read(unread)
	s.Unfitted += len(examples)
	if isTrainingDue(len(examples), s.Unfitted, len(s.Truth), messageOneIn) || isUrgent {
		t.fitAnchor()
	} else {
		s.Waiting = true
	}
}

// reteach makes these the true labels. It embeds only the texts that are new to it.
func (t *tutor) reteach(examples []learn.Example, keys []textKeys, isNew bool) {
	s := &t.state
	old := s.Truth
	stored := make([]textKeys, len(old))
	for i, e := range old {
		stored[i] = e.textKeys
	}
	s.Truth = nil
	unread := map[*embedded]learn.Example{}
	unchanged := 0
	for i, place := range match(stored, keys) {
		e := &embedded{textKeys: keys[i], Class: examples[i].Class}
		s.Truth = append(s.Truth, e)
		if place < 0 {
			unread[e] = examples[i]
			continue
		}
		e.X, e.Logits = old[place].X, old[place].Logits
		if e.Class == old[place].Class {
			unchanged++
		}
	}
	t.read(unread)
	if isNew || unchanged != len(old) || unchanged != len(s.Truth) {
		t.startFromNames()
		t.fitAnchor()
	}
}

// read drops the oldest true labels of the large classes, down to their bound, and embeds those that are left unread.
func (t *tutor) read(unread map[*embedded]learn.Example) {
	s := &t.state
	sizes, excess := t.sizes(s.Truth), len(s.Truth)-mostEmbedded
	var waiting []*embedded
	s.Truth = slices.DeleteFunc(s.Truth, func(e *embedded) bool {
		drop := excess > 0 && sizes[e.Class] > mostEmbedded/t.classes
		if drop {
			excess--
			sizes[e.Class]--
		} else if e.X == nil {
			waiting = append(waiting, e)
		}
		return drop
	})
	for chunk := range slices.Chunk(waiting, 256) {
		if t.stopped() {
			s.Truth = slices.DeleteFunc(s.Truth, func(e *embedded) bool { return e.X == nil })
			return
		}
		texts := make([]learn.Example, len(chunk))
		for i, e := range chunk {
			texts[i] = unread[e]
		}
		for i, x := range t.embed(texts) {
			chunk[i].X = slices.Clone(x)
			chunk[i].Logits = make([]float32, t.classes)
			s.Anchor.Logits(chunk[i].Logits, x)
		}
	}
}

// canFit reports whether two established classes have true labels. Fewer would teach it never to give the others.
func (t *tutor) canFit() bool {
	taught := 0
	newcomers := t.standing.newcomers()
	for class, size := range t.sizes(t.state.Truth) {
		if size > 0 && !newcomers[class] {
			taught++
		}
	}
	return taught >= 2
}

// fitAnchor cross-validates and fits at length. The other head starts anew from the result.
func (t *tutor) fitAnchor() {
	s := &t.state
	if !t.canFit() {
		return
	}
	t.crossValidate()
	s.Anchor = t.fit(t.samples(s.Truth), s.Anchor, s.Naming, 100)
	s.Head = s.Anchor
	s.Unfitted = 0
	s.Waiting = false
}

// catchUp learns the true labels that have waited for a step.
func (t *tutor) catchUp() {
	s := &t.state
	switch {
	case !s.Waiting || !t.canFit():
	case stepOneIn*s.Unfitted >= len(s.Truth):
		t.fitAnchor()
	default:
		s.Anchor = t.fit(t.samples(s.Truth), s.Anchor, s.Naming, 15)
		s.Waiting = false
		if len(s.Pool) == 0 {
			s.Head = s.Anchor
		}
	}
}

// inherit takes over the embeddings. The heads have yet to be fitted.
func (t *tutor) inherit(h *learn.Heritage) error {
	var old tutorState
	if err := h.Decode("tutor", &old); err != nil {
		return err
	}
	s := &t.state
	for _, e := range slices.Concat(old.Truth, old.Pool) {
		e.Logits = h.Classes.Mean(e.Logits)
	}
	for _, e := range old.Truth { // The text of a deleted class may have another label now.
		e.Class = h.Classes.To[e.Class]
	}
	s.Truth, s.Pool, s.Fitted = old.Truth, old.Pool, old.Fitted
	s.Fitted.inherit(h.Classes)
	return nil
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
		target[e.Class] *= t.standing.Maturity[e.Class]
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
	ours := map[textKeys][]float32{}
	for _, e := range t.state.Truth {
		ours[e.textKeys] = e.Logits
	}
	var both []trial
	for i, theirs := range trials {
		if logits := ours[held[i].textKeys]; logits != nil {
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
	if len(s.Pool) > before {
		t.trainHead(mix, reliance)
	}
}

// restoreHead lets a head that has started anew from the anchor learn the pool again.
func (t *tutor) restoreHead(mix []float32, reliance float32) {
	const rounds = 3
	for class, isNew := range t.standing.newcomers() {
		if isNew { // The pool's texts were answered without it.
			mix[class] = 1e-4
		}
	}
	for range rounds {
		t.trainHead(mix, reliance)
	}
}

func (t *tutor) trainHead(mix []float32, reliance float32) {
	const least, studentSay, sharper = 30, 0.2, 3
	s := &t.state
	if len(s.Pool) < least {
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
