// Package teacher has auto's teachers: a frozen encoder under two heads, and an LLM.
package teacher

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/ngram"
	"labeltide/learn/probe"
	"labeltide/learn/word2vec"
)

// An encoderTeacher is a frozen encoder under two linear heads. As in the student, an anchor comes from true labels and a prior,
// and the other head also learns from the stream. The prior is the embeddings of the labels' own names.
// An encoder that is a classifier has its own head in their place: see own_head.go.
//
// This file has the teacher and what it learns from the stream. encoder_truth.go has what it learns from true labels.
type encoderTeacher struct {
	core.Idle
	c         *core.Common
	env       base.Env
	maxTokens int
	teacher   *learn.Teacher
	names     []float32 // (classes, dim), centred
	own       *ownHead  // or nil
	usual     core.Blend
	state     encoderState
}

const encoderPart = "tutor"

type encoderState struct {
	Truth    []*embedded `cbor:"Truth"`
	Pool     []*embedded `cbor:"Pool"` // texts of the stream, oldest first
	Anchor   *probe.Head `cbor:"Anchor"`
	Head     *probe.Head `cbor:"Head"`
	Naming   float32     `cbor:"Naming"`            // the strength of the prior
	Unfitted int         `cbor:"Unfitted"`          // true labels since the last cross-validation
	Waiting  bool        `cbor:"Waiting,omitempty"` // the anchor has not seen some of those
	// Foundation is the anchor as it was when the embeddings of its true labels were shed. Later fits build on it, in place of the names.
	Foundation *probe.Head `cbor:"Foundation,omitempty"`
	OwnMix     []float32   `cbor:"OwnMix,omitempty"` // counts of its own head's answers
	Fitted     core.Blend  `cbor:"Fitted"`           // Its inputs are the heads' mean and the student.
}

type embedded struct {
	core.TextKeys
	X      ngram.Table `cbor:"X"`
	Class  int         `cbor:"Class"`
	Logits []float32   `cbor:"Logits"` // of a true label, an anchor's that had not seen it; of the pool, the student's
}

// NewEncoder returns a teacher that knows the labels' names.
func NewEncoder(c *core.Common, settings base.Settings, env base.Env) core.Teacher {
	p := &c.Params.Encoder
	t := &encoderTeacher{c: c, env: env, maxTokens: settings.BERT.MaxTokens}
	t.teacher = env.EncoderTeacher(&settings, p.MostUnread)
	t.own = newOwnHead(&settings, &p.OwnHead)
	t.names = make([]float32, len(c.Labels)*env.Encoder.Hidden)
	if t.own == nil {
		t.names = t.embedNames(&settings)
	}
	t.usual = core.Blend{Weights: []float32{1, p.StudentWeight}, Bias: make([]float32, len(c.Labels)), Sharpness: p.Sharpness}
	t.state.Fitted = t.usual.Clone()
	t.startFromNames()
	return t
}

func (t *encoderTeacher) Consultant() *learn.Teacher { return t.teacher }

// embedNames returns the embedding of each label's description or name, less their mean. Their mean length is 1.
func (t *encoderTeacher) embedNames(settings *base.Settings) []float32 {
	var texts []learn.Example
	for _, name := range settings.Names() {
		texts = append(texts, learn.Example{Text: name})
	}
	vectors := t.env.Embed(texts, t.maxTokens)
	names := slices.Concat(vectors...)
	for _, v := range vectors {
		for name := range slices.Chunk(names, len(v)) {
			kernels.AddScaled(name, -1/float32(len(vectors)), v)
		}
	}
	word2vec.Normalise(names, float32(math.Sqrt(float64(len(vectors)))))
	return names
}

func (t *encoderTeacher) startFromNames() {
	p := &t.c.Params.Encoder
	s := &t.state
	s.Naming = p.Namings[0]
	s.Anchor = &probe.Head{Weights: t.prior(p.UntaughtBoost * s.Naming), Bias: make([]float32, len(t.c.Labels))}
	if s.Foundation != nil {
		s.Anchor = s.Foundation
	}
	s.Head = s.Anchor
}

// ShedTexts implements learn.TextShedder.
func (t *encoderTeacher) ShedTexts() {
	s := &t.state
	if t.canFit() {
		s.Foundation = s.Anchor
	}
	s.Truth = nil
	s.Pool = nil
	s.Unfitted = 0
	s.Waiting = false
}

func (t *encoderTeacher) prior(strength float32) []float32 {
	prior := slices.Clone(t.names)
	kernels.Scale(prior, strength)
	return prior
}

func (t *encoderTeacher) fit(samples []probe.Sample, from *probe.Head, naming float32, steps int) *probe.Head {
	// The more classes there are, the larger the logits that it takes to be sure of one.
	penalty := t.c.Params.Encoder.Penalty / float32(math.Pow(math.Log2(float64(len(t.c.Labels))), 0.7))
	options := probe.Options{From: from, Base: t.state.Foundation, Penalty: penalty, Steps: steps}
	if options.Base == nil {
		options.Prior = t.prior(naming)
	}
	return probe.Fit(samples, options)
}

// scaleLogs turns the student's scores into an input of the teacher's blend, in place.
func scaleLogs(scores []float32, scale float32) {
	for class, score := range scores {
		scores[class] = scale * core.SoftLog(score)
	}
}

// width is that of what consult leaves in a prediction.
func (t *encoderTeacher) width() int { return t.env.Encoder.Hidden + t.own.width() }

// Learn adds the step's embedded texts to the pool, and trains the head on it.
func (t *encoderTeacher) Learn(s *core.Step) {
	t.catchUp()
	p := &t.c.Params.Encoder
	classes := len(t.c.Labels)
	before := len(t.state.Pool)
	for i := range s.Records {
		record := &s.Records[i]
		if len(record.Embedding) != t.width() {
			continue
		}
		if t.own != nil && record.Sampled {
			t.state.OwnMix = t.own.countMix(t.state.OwnMix, record.Embedding)
		}
		logits := make([]float32, classes)
		s.Student.Scores(logits, record.Votes)
		scaleLogs(logits, p.StudentScale)
		for _, other := range s.Teachers {
			other.Advise(logits, p.OthersSay, record)
		}
		t.state.Pool = append(t.state.Pool, &embedded{X: slices.Clone(record.Embedding), Logits: logits})
	}
	if len(t.state.Pool) > before {
		t.trainHead(s.Mix)
	}
}

// Settle lets a head that has started anew from the anchor learn the pool again.
func (t *encoderTeacher) Settle(mix []float32) {
	for class, isNewcomer := range t.c.Standing.Newcomers() {
		if isNewcomer { // The pool's texts were answered without it.
			mix[class] = core.NoShare
		}
	}
	for range t.c.Params.Encoder.RestoreRounds {
		t.trainHead(mix)
	}
}

// trainHead trains on the true labels and the pool, whose pseudo-labels it gives a mix. The say of the student and of other
// teachers in them keeps the head from feeding on itself.
func (t *encoderTeacher) trainHead(mix []float32) {
	p := &t.c.Params.Encoder
	s := &t.state
	if len(s.Pool) < p.LeastPool {
		return
	}
	s.Pool = slices.Delete(s.Pool, 0, max(0, len(s.Pool)-p.MostPool))
	head := t.meanHead()
	guesses := make([]ngram.Guess, len(s.Pool))
	for i, e := range s.Pool {
		z := make([]float32, len(mix))
		t.own.judge(z, &head, e.X)
		kernels.AddScaled(z, p.PoolSay, e.Logits)
		kernels.Scale(z, p.PoolSharpness)
		kernels.Softmax(z)
		guesses[i].Probs = z
	}
	core.Align(guesses, mix, t.c.Params.Guesses.AlignRounds)

	samples := t.samples(s.Truth)
	weight := p.PoolWeight - p.PoolCut*t.c.Reliance()
	for i, g := range guesses {
		for class := range g.Probs {
			g.Probs[class] *= weight / max(p.LeastCommonness, mix[class]*float32(len(mix)))
		}
		samples = append(samples, t.own.sample(s.Pool[i].X, g.Probs))
	}
	s.Head = t.fit(samples, s.Head, s.Naming, p.ShortSteps)
}

func (t *encoderTeacher) Mix() []float32 {
	if t.state.OwnMix == nil {
		return nil
	}
	mix := slices.Clone(t.state.OwnMix)
	var sum float32
	for _, count := range mix {
		sum += count
	}
	kernels.Scale(mix, 1/sum)
	return mix
}

func (t *encoderTeacher) Save(parts map[string]any) { parts[encoderPart] = &t.state }

func (t *encoderTeacher) Load(decode learn.Decoder) error {
	var loaded encoderState
	if err := decode(encoderPart, &loaded); err != nil {
		return err
	}
	t.state = loaded
	return nil
}

// Inherit takes over the embeddings. The heads are fitted anew.
func (t *encoderTeacher) Inherit(h *core.Heritage) error {
	if !h.SameEncoder || !h.Has(encoderPart) {
		return nil
	}
	var old encoderState
	if err := h.Decode(encoderPart, &old); err != nil {
		return err
	}
	for _, e := range slices.Concat(old.Truth, old.Pool) {
		e.Logits = h.Classes.Mean(e.Logits)
	}
	for _, e := range old.Truth { // One of a deleted class stays for now, since its text may have another label.
		e.Class = h.Classes.To[e.Class]
	}
	old.Fitted.Inherit(h.Classes)
	t.state.Truth = old.Truth
	t.state.Pool = old.Pool
	t.state.Fitted = old.Fitted
	if f := old.Foundation; f != nil {
		t.state.Foundation = &probe.Head{Weights: h.Classes.MeanColumns(f.Weights), Bias: h.Classes.Mean(f.Bias)}
	}
	return nil
}

// meanHead is the mean of the two.
func (t *encoderTeacher) meanHead() probe.Head {
	mean := t.state.Head.Plus(1, t.state.Anchor)
	kernels.Scale(mean.Weights, 0.5)
	kernels.Scale(mean.Bias, 0.5)
	return *mean
}

func (t *encoderTeacher) View() core.TeacherView {
	p := &t.c.Params.Encoder
	blend := t.usual.Toward(&t.state.Fitted, t.c.Reliance())
	blend.Sharpness *= p.Modesty
	head := t.meanHead()
	if other := t.c.State.OtherLanguage; other > 0 && t.own == nil { // The names mean the same in every language.
		share := other * p.OtherLanguageNames * (1 - t.c.State.NamesDoubt)
		kernels.Scale(head.Weights, 1-share)
		kernels.Scale(head.Bias, 1-share)
		kernels.AddScaled(head.Weights, share*p.UntaughtBoost*p.Namings[0], t.names)
	}
	return &encoderView{head: head, own: t.own, width: t.width(), blend: blend, studentScale: p.StudentScale}
}

type encoderView struct {
	head         probe.Head
	own          *ownHead
	width        int
	blend        core.Blend
	studentScale float32
}

func (*encoderView) HasSay(p *learn.Prediction) bool { return len(p.Embedding) > 0 }

// Advise adds nothing. Other teachers are judged against the answers that it has revised.
func (*encoderView) Advise([]float32, float32, *learn.Prediction) {}

func (v *encoderView) Revise(p *learn.Prediction) {
	classes := len(p.Scores)
	if len(p.Embedding) != v.width {
		return
	}
	inputs := make([]float32, 2*classes)
	v.own.judge(inputs[:classes], &v.head, p.Embedding)
	copy(inputs[classes:], p.Scores)
	scaleLogs(inputs[classes:], v.studentScale)
	v.blend.Scores(p.Scores, inputs)
}
