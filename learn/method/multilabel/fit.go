package multilabel

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/logistic"
	"labeltide/learn/method/base"
	"labeltide/learn/onevsrest"
	"labeltide/learn/probe"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// An example is a text as fitting takes it.
type example struct {
	text      string
	embedding []float32 // or nil
	targets   []float32 // by class
	weights   []float32 // by class

	// These are for a true label alone, or two that are joined.
	fold     int
	isJoined bool
	source   *base.JudgedText
	verdict  *learn.Verdict
	inputs   []float32 // (sources, classes): the logits of models that had not seen it
}

// nameExamples makes an example of each label from what the settings say of it.
func (m *method) nameExamples() (examples []*example) {
	var texts []learn.Example
	for class, name := range m.settings.Names() {
		words := m.settings.SeedWords[m.settings.Labels[class]]
		e := &example{
			text:    strings.Join(append([]string{name}, words...), ", "),
			targets: make([]float32, m.classes()),
			weights: slices.Repeat([]float32{m.params.NameWeight}, m.classes()),
		}
		e.targets[class] = 1
		examples = append(examples, e)
		texts = append(texts, learn.Example{Text: e.text})
	}
	if m.settings.ReadsTexts() {
		for i, x := range m.env.Embed(texts, m.settings.BERT.MaxTokens) {
			examples[i].embedding = slices.Clone(x)
		}
	}
	return examples
}

// trueExamples returns the true labels, and the log-odds of each class among them.
func trueExamples(p *Params, truth *base.Truth, seeds seeds) (examples []*example, odds []float32) {
	sizes := truth.Sizes()
	classes := len(sizes) - 1
	nos := make([]float32, classes)
	for _, held := range truth.Examples {
		e := exampleOf(held, classes, seeds)
		for class, weight := range e.weights {
			nos[class] += weight * (1 - e.targets[class])
		}
		examples = append(examples, e)
	}
	usualShare := 1 / float32(classes+1)
	for class, no := range nos {
		guessed := p.GuessedNo * p.HalfNos / (p.HalfNos + no*no/p.HalfNos)
		for _, e := range examples {
			if e.weights[class] == 0 {
				e.weights[class] = guessed
				no += guessed
			}
		}
		yes := float32(sizes[class])
		odds = append(odds, logistic.Logit((yes+p.ShareLeaning*usualShare)/(yes+no+p.ShareLeaning)))
	}
	return examples, odds
}

func exampleOf(held *base.JudgedText, classes int, seeds seeds) *example {
	e := &example{
		text: held.Text, embedding: held.Embedding, source: held, verdict: &held.Verdict,
		targets: make([]float32, classes), weights: make([]float32, classes), inputs: make([]float32, sourceCount*classes),
	}
	for class := range e.targets {
		has, isJudged := held.Verdict.On(class)
		if has {
			e.targets[class] = 1
		}
		if isJudged {
			e.weights[class] = 1
		}
	}
	if len(seeds.byFirst) > 0 {
		seeds.logits(sourceOf(e.inputs, seedSource), text.Append(nil, held.Text))
	}
	return e
}

func setFolds(truth []*example, folds int, rng *rand.Rand) {
	for i, place := range rng.Perm(len(truth)) {
		truth[i].fold = 1 + place%folds
	}
}

// joined makes examples of several labels out of pairs from one fold, as far as the true labels lack them. A model that has only
// seen texts with one label takes a second subject for doubt about the first.
func (m *method) joined(truth []*example, rng *rand.Rand) (examples []*example) {
	lacking := float32(len(truth))
	byFold := map[int][]*example{}
	var singles []*example
	for _, e := range truth {
		if len(e.verdict.Yes) > 1 {
			lacking -= 1 / m.params.SeveralShare
		} else if len(e.verdict.Yes) == 1 && !e.verdict.Partial {
			singles = append(singles, e)
			byFold[e.fold] = append(byFold[e.fold], e)
		}
	}
	for range min(len(singles), int(m.params.MostJoined*lacking)) {
		first := singles[rng.IntN(len(singles))]
		second := byFold[first.fold][rng.IntN(len(byFold[first.fold]))]
		if first.verdict.Yes[0] == second.verdict.Yes[0] {
			continue
		}
		e := exampleOf(&base.JudgedText{
			Text: first.text + " " + second.text, Verdict: learn.Verdict{Yes: slices.Concat(first.verdict.Yes, second.verdict.Yes)},
		}, m.classes(), m.seeds)
		if len(first.embedding) > 0 && len(second.embedding) > 0 {
			e.embedding = make([]float32, len(first.embedding))
			kernels.AddScaled(e.embedding, 0.5, first.embedding)
			kernels.AddScaled(e.embedding, 0.5, second.embedding)
		}
		e.fold = first.fold
		e.isJoined = true
		examples = append(examples, e)
	}
	return examples
}

// fit makes the model anew.
func (m *method) fit() {
	m.state.Fitted = m.fitWith(m.state.Lessons.examples(m.params.Lessons.Weight))
	m.state.Lessons.noteFit()
	m.truth.NoteFit()
	m.model = nil
}

// A fitting is one model in the making.
type fitting struct {
	params *Params
	odds   []float32 // by class
	rng    *rand.Rand
}

// fitWith returns a model of the true labels, the labels' names and some more examples.
func (m *method) fitWith(lessons []*example) *fitted {
	rng := rand.New(rand.NewPCG(m.settings.Seed, uint64(len(m.truth.Examples))))
	truth, odds := trueExamples(&m.params, &m.truth, m.seeds)
	setFolds(truth, m.params.Folds, rng)
	truth = slices.Concat(m.joined(truth, rng), truth)
	job := &fitting{params: &m.params, odds: odds, rng: rng}
	examples := slices.Concat(truth, m.names, lessons)
	texts := make([]string, len(examples))
	for i, e := range examples {
		texts[i] = e.text
	}
	design := subword.NewDesign(texts, m.classes(), m.env.Vectors, m.params.Lengths)

	f := &fitted{Odds: odds, Sizes: m.truth.Sizes(), Tried: min(mostTried(m.classes()), len(m.truth.Examples))}
	words := job.fitSource(wordSource, examples, design.Rows(), func(i int, x *onevsrest.Sample) { x.Rows, x.Values = design.Sparse(i) })
	f.Words = design.Weights(words.Sparse, nil, words.Bias)
	sources := []int{wordSource}
	m.env.Stopped()
	if m.env.Vectors != nil {
		vectors := job.fitSource(vectorSource, examples, 0, func(i int, x *onevsrest.Sample) { x.Dense = design.Dense(i) })
		f.Vectors = design.Weights(nil, vectors.Head, vectors.Bias)
		sources = append(sources, vectorSource)
	}
	f.Student = job.fitStack(truth, sources)
	f.losses = f.Student.losses(truth)
	tried := []triedStack{{&f.Student, truth, false}}

	if m.settings.ReadsTexts() {
		embedded := slices.DeleteFunc(slices.Clone(truth), func(e *example) bool { return len(e.embedding) == 0 })
		f.Encoder = job.fitEncoder(slices.Concat(embedded, m.names), m.head)
		sources = append(sources, encoderSource)
		if len(m.head.classes) > 0 {
			sources = append(sources, headSource)
		}
		for _, e := range embedded {
			m.head.logits(sourceOf(e.inputs, headSource), e.embedding, odds)
		}
		f.Taught = job.fitStack(embedded, sources)
		tried = append(tried, triedStack{&f.Taught, embedded, true})
	}
	mostUsed := tried[0]
	if m.settings.TeacherShare > 0.5 {
		mostUsed = tried[len(tried)-1]
	}
	f.Thresholds = fitThresholds(&m.params.Stack, m.classes(), mostUsed.scores())
	for _, t := range tried {
		t.truth = slices.DeleteFunc(slices.Clone(t.truth), func(e *example) bool { return e.isJoined })
		f.Trials = append(f.Trials, t.trials(f.Thresholds)...)
	}
	return f
}

// fitSource fits one source to some examples, and leaves the true labels its held-out logits.
// read fills in an example's vector. rows is 0 if that is dense.
func (job *fitting) fitSource(source int, examples []*example, rows int, read func(int, *onevsrest.Sample)) *onevsrest.Model {
	task := onevsrest.Task{Samples: make([]onevsrest.Sample, len(examples)), Rows: rows, Offsets: job.odds}
	for i, e := range examples {
		task.Samples[i] = onevsrest.Sample{Targets: e.targets, Weights: e.weights, Fold: e.fold}
		read(i, &task.Samples[i])
	}
	params := job.params.Dense
	if rows > 0 {
		params = job.params.Sparse
	}
	model, held := onevsrest.Fit(task, params, job.rng)
	for i, logits := range held {
		if logits != nil {
			copy(sourceOf(examples[i].inputs, source), logits)
		}
	}
	return model
}

// fitEncoder fits a head on embeddings that are centred and have a mean length of 1, so that one penalty suits every encoder.
func (job *fitting) fitEncoder(examples []*example, head ownHead) *probe.Head {
	dim := len(head.plain(examples[0].embedding))
	mean := make([]float32, dim)
	for _, e := range examples {
		kernels.AddScaled(mean, 1/float32(len(examples)), e.embedding)
	}
	centred := make([][]float32, len(examples))
	var squares float32
	for i, e := range examples {
		centred[i] = slices.Clone(head.plain(e.embedding))
		kernels.AddScaled(centred[i], -1, mean)
		squares += kernels.Dot(centred[i], centred[i]) / float32(len(examples))
	}
	scale := float32(1 / math.Sqrt(float64(squares)+1e-9))
	for _, x := range centred {
		kernels.Scale(x, scale)
	}
	model := job.fitSource(encoderSource, examples, 0, func(i int, x *onevsrest.Sample) { x.Dense = centred[i] })
	kernels.Scale(model.Head, scale)
	for class := range model.Bias {
		model.Bias[class] -= kernels.Dot(model.Head[class*dim:][:dim], mean)
	}
	return &probe.Head{Weights: model.Head, Bias: model.Bias}
}
