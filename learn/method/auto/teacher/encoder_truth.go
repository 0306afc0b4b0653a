package teacher

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/probe"
)

// Teach embeds true labels at once. Those that trickle in are learned at the next step.
func (t *encoderTeacher) Teach(l *core.Labels) {
	s := &t.state
	t.drop(core.KeysOf(l.Taught))
	unread := map[*embedded]learn.Example{}
	for i, example := range l.Examples {
		e := &embedded{TextKeys: l.Taught[i].TextKeys, Class: example.Class}
		s.Truth = append(s.Truth, e)
		unread[e] = example
	}
	t.trim()
	t.embed(unread)
	s.Unfitted += len(l.Examples)
	if base.IsTrainingDue(len(l.Examples), s.Unfitted, len(s.Truth), t.c.Params.Truth.MessageOneIn) || l.NewcomerHasGrown {
		t.fitAnchor()
	} else {
		s.Waiting = true
	}
}

// Reteach embeds only the texts that are new to it.
func (t *encoderTeacher) Reteach(l *core.Labels) {
	s := &t.state
	old := s.Truth
	stored := make([]core.TextKeys, len(old))
	for i, e := range old {
		stored[i] = e.TextKeys
	}
	s.Truth = nil
	unread := map[*embedded]learn.Example{}
	unchanged := 0
	for i, place := range core.Match(stored, core.KeysOf(l.Taught)) {
		e := &embedded{TextKeys: l.Taught[i].TextKeys, Class: l.Taught[i].Class}
		s.Truth = append(s.Truth, e)
		if place < 0 {
			unread[e] = l.Examples[i]
			continue
		}
		e.X = old[place].X
		e.Logits = old[place].Logits
		if e.Class == old[place].Class {
			unchanged++
		}
	}
	t.trim()
	t.embed(unread)
	if l.IsInherited || unchanged != len(old) || unchanged != len(s.Truth) {
		t.startFromNames()
		t.fitAnchor()
	}
}

func (t *encoderTeacher) Forget(f *core.Forgetting) { t.drop(f.Keys) }

func (t *encoderTeacher) drop(texts []core.TextKeys) {
	isListed := core.CoversAny(texts)
	t.state.Truth = slices.DeleteFunc(t.state.Truth, func(e *embedded) bool { return isListed(e.TextKeys) })
}

// trim drops the oldest true labels of the large classes, down to their bound.
func (t *encoderTeacher) trim() {
	most := t.c.Params.Encoder.MostLabels
	sizes := t.sizes(t.state.Truth)
	excess := len(t.state.Truth) - most
	t.state.Truth = slices.DeleteFunc(t.state.Truth, func(e *embedded) bool {
		drop := excess > 0 && sizes[e.Class] > most/len(sizes)
		if drop {
			excess--
			sizes[e.Class]--
		}
		return drop
	})
}

// embed fills in the true labels that have no embedding, given their texts. If it is interrupted, it drops the rest.
func (t *encoderTeacher) embed(texts map[*embedded]learn.Example) {
	s := &t.state
	var unread []*embedded
	for _, e := range s.Truth {
		if e.X == nil {
			unread = append(unread, e)
		}
	}
	for chunk := range slices.Chunk(unread, base.EmbedChunk) {
		if t.env.Stopped() {
			s.Truth = slices.DeleteFunc(s.Truth, func(e *embedded) bool { return e.X == nil })
			return
		}
		examples := make([]learn.Example, len(chunk))
		for i, e := range chunk {
			examples[i] = texts[e]
		}
		for i, x := range t.env.Embed(examples, t.maxTokens) {
			chunk[i].X = slices.Clone(x)
			chunk[i].Logits = make([]float32, len(t.c.Labels))
			t.own.judge(chunk[i].Logits, s.Anchor, x)
		}
	}
}

func (t *encoderTeacher) sizes(examples []*embedded) []int {
	sizes := make([]int, len(t.c.Labels))
	for _, e := range examples {
		sizes[e.Class]++
	}
	return sizes
}

// samples makes the mature classes count equally.
func (t *encoderTeacher) samples(examples []*embedded) (samples []probe.Sample) {
	leaning := t.c.Params.Encoder.ClassLeaning
	sizes := t.sizes(examples)
	classes := len(sizes)
	for _, e := range examples {
		target := make([]float32, classes)
		target[e.Class] = float32(len(examples)+leaning*classes) / float32(classes*(sizes[e.Class]+leaning))
		target[e.Class] *= t.c.Standing.Maturity[e.Class]
		samples = append(samples, t.own.sample(e.X, target))
	}
	return samples
}

// canFit reports whether two established classes have true labels. Fewer would teach it never to give the others.
func (t *encoderTeacher) canFit() bool {
	newcomers := t.c.Standing.Newcomers()
	taught := 0
	for class, size := range t.sizes(t.state.Truth) {
		if size > 0 && !newcomers[class] {
			taught++
		}
	}
	return taught >= 2
}

// fitAnchor cross-validates and fits at length. The other head starts anew from the result.
func (t *encoderTeacher) fitAnchor() {
	if !t.canFit() {
		return
	}
	s := &t.state
	t.crossValidate()
	s.Anchor = t.fit(t.samples(s.Truth), s.Anchor, s.Naming, t.c.Params.Encoder.LongSteps)
	s.Head = s.Anchor
	s.Unfitted = 0
	s.Waiting = false
}

// catchUp learns the true labels that have waited for a step.
func (t *encoderTeacher) catchUp() {
	s := &t.state
	if !s.Waiting || !t.canFit() {
		return
	}
	if t.c.Params.Truth.StepOneIn*s.Unfitted >= len(s.Truth) {
		t.fitAnchor()
		return
	}
	s.Anchor = t.fit(t.samples(s.Truth), s.Anchor, s.Naming, t.c.Params.Encoder.ShortSteps)
	s.Waiting = false
	if len(s.Pool) == 0 {
		s.Head = s.Anchor
	}
}

// crossValidate chooses how far to trust the names, and gives each true label the logits of a head that has not seen it.
func (t *encoderTeacher) crossValidate() {
	p := &t.c.Params.Encoder
	s := &t.state
	namings := p.Namings[:]
	if len(s.Truth) < p.FewLabels || t.own != nil {
		namings = namings[:1]
	}
	least := math.Inf(1)
	for _, naming := range namings {
		logits, loss := t.holdOut(naming)
		if loss < least {
			least = loss
			s.Naming = naming
			for i, e := range s.Truth {
				e.Logits = logits[i]
			}
		}
	}
}

// holdOut returns each true label's logits from a head that was fitted on the other folds, and their cross-entropy.
func (t *encoderTeacher) holdOut(naming float32) (logits [][]float32, loss float64) {
	p := &t.c.Params.Encoder
	truth := t.state.Truth
	samples := t.samples(truth)
	logits = make([][]float32, len(truth))
	for fold := range min(p.Folds, len(truth)) {
		var rest []*embedded
		for i, e := range truth {
			if i%p.Folds != fold {
				rest = append(rest, e)
			}
		}
		head := t.fit(t.samples(rest), nil, naming, p.FoldSteps)
		for i := fold; i < len(truth); i += p.Folds {
			logits[i] = make([]float32, len(t.c.Labels))
			t.own.judge(logits[i], head, truth[i].X)
			probs := slices.Clone(logits[i])
			kernels.Softmax(probs)
			class := truth[i].Class
			loss -= float64(samples[i].Target[class]) * math.Log(float64(probs[class])+1e-6)
		}
	}
	return logits, loss
}

// Refit weighs the heads against the student, on the true labels that both have held-out logits for.
func (t *encoderTeacher) Refit(held []*core.Taught, trials []core.Trial, steps int) {
	p := &t.c.Params.Encoder
	ownLogits := t.heldLogits()
	var both []core.Trial
	for i, students := range trials {
		own := ownLogits[held[i].TextKeys]
		if own == nil {
			continue
		}
		student := make([]float32, len(own))
		t.c.State.Fitted.Scores(student, students.Inputs)
		scaleLogs(student, p.StudentScale)
		both = append(both, core.Trial{Class: students.Class, Weight: students.Weight, Inputs: slices.Concat(own, student)})
	}
	t.state.Fitted.Fit(&t.c.Params.Fit, core.Fitting{Trials: both, Mix: t.c.TrueMix(), Usual: &t.usual, Commonness: p.Commonness, Steps: steps})
}

func (t *encoderTeacher) heldLogits() map[core.TextKeys][]float32 {
	logits := map[core.TextKeys][]float32{}
	for _, e := range t.state.Truth {
		logits[e.TextKeys] = e.Logits
	}
	return logits
}

// TrialReviser implements core.TrialReviser.
func (t *encoderTeacher) TrialReviser() func(*core.Taught, []float32) bool {
	ownLogits := t.heldLogits()
	view := t.View().(*encoderView)
	return func(e *core.Taught, scores []float32) bool {
		own := ownLogits[e.TextKeys]
		if own != nil {
			scaleLogs(scores, view.studentScale)
			view.blend.Scores(scores, slices.Concat(own, scores))
		}
		return own != nil
	}
}
