package multilabel

import (
	"slices"
	"sync"

	"labeltide/learn"
	"labeltide/learn/logistic"
	"labeltide/learn/method/base"
	"labeltide/learn/probe"
	"labeltide/learn/static"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// The sources of a label's logits.
const (
	wordSource = iota
	vectorSource
	encoderSource
	headSource
	seedSource
	sourceCount
)

// fitted is what a checkpoint holds of the model. It is immutable.
type fitted struct {
	Words   *subword.Weights `cbor:"Words"`
	Vectors *subword.Weights `cbor:"Vectors"` // or nil
	Encoder *probe.Head      `cbor:"Encoder"` // or nil

	Student    stack     `cbor:"Student"` // for a text that has no embedding
	Taught     stack     `cbor:"Taught"`  // for one that has
	Thresholds []float32 `cbor:"Thresholds"`
	Odds       []float32 `cbor:"Odds"`  // by class: its log-odds among the true labels
	Sizes      []int     `cbor:"Sizes"` // true labels, by class

	// Of the held-out true labels: how many there were, the labels that they were given, and the student's loss on each.
	Tried  int           `cbor:"Tried"`
	Trials []learn.Trial `cbor:"Trials"`
	losses []float64

	words, vectors *subword.Model // nil until it first serves
}

// A model answers for the method.
type model struct {
	base.NoVoters
	*fitted
	head     ownHead
	seeds    seeds
	llm      LLMParams
	known    base.Known
	teachers []*learn.Teacher
}

func (f *fitted) serving(vectors *static.Vectors) *model {
	if f.words == nil {
		f.words = subword.NewPacked(f.Words, nil)
		if f.Vectors != nil {
			f.vectors = subword.NewPacked(f.Vectors, vectors)
		}
	}
	return &model{fitted: f}
}

func (m *model) Teachers() []*learn.Teacher { return m.teachers }

func (m *model) Thresholds() []float32 { return m.fitted.Thresholds }

// A reader is scratch memory for one goroutine.
type reader struct {
	subword.Reader
	inputs []float32 // (sources, classes)
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func sourceOf(inputs []float32, source int) []float32 {
	classes := len(inputs) / sourceCount
	return inputs[source*classes:][:classes]
}

// knownScore is the score of a text's own true label.
const knownScore = 0.99

func (m *model) Predict(batch []learn.Prediction) {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	for i := range batch {
		p := &batch[i]
		hasEvidence := m.logits(p, r)
		hasEvidence = m.takeAdvice(p) || hasEvidence
		logistic.Sigmoids(p.Scores)
		if v, isKnown := m.known.LookUp(p); isKnown {
			override(p.Scores, v)
		} else if !hasEvidence {
			p.Undecided = learn.NoEvidence
		}
	}
}

// logits leaves a text's log-odds in its scores. It reports whether any source knows anything of the text.
func (m *model) logits(p *learn.Prediction, r *reader) (hasEvidence bool) {
	size := sourceCount * len(p.Scores)
	r.inputs = slices.Grow(r.inputs[:0], size)[:size]
	clear(r.inputs)
	allowed := p.Allowed()
	raw := allowed.Whole()
	hasEvidence = m.words.Logits(sourceOf(r.inputs, wordSource), &r.Reader, raw, p.Doc)
	hasEvidence = m.seeds.logits(sourceOf(r.inputs, seedSource), p.Doc) || hasEvidence
	if m.vectors != nil {
		z := sourceOf(r.inputs, vectorSource)
		m.vectors.AddByTokens(z, &r.Reader, raw)
		hasEvidence = hasEvidence || z[0] != 0
	}
	if m.Encoder == nil || len(p.Embedding) != len(m.Encoder.Weights)/len(p.Scores)+len(m.head.classes) {
		m.Student.logits(p.Scores, r.inputs)
		return hasEvidence
	}
	m.Encoder.Logits(sourceOf(r.inputs, encoderSource), m.head.plain(p.Embedding))
	m.head.logits(sourceOf(r.inputs, headSource), p.Embedding, m.Odds)
	m.Taught.logits(p.Scores, r.inputs)
	return true
}

// override gives the labels that a person has judged their true scores.
func override(scores []float32, v learn.Verdict) {
	for class := range scores {
		if has, isJudged := v.On(class); has {
			scores[class] = knownScore
		} else if isJudged {
			scores[class] = 1 - knownScore
		}
	}
}

// Weigh implements learn.Explainer.
func (m *model) Weigh(weights []float32, e learn.Explained) {
	m.words.Weigh(weights, m.Student.Weights[wordSource], e)
	if m.vectors != nil {
		m.vectors.Weigh(weights, m.Student.Weights[vectorSource], e)
	}
	z := make([]float32, len(m.Student.Bias))
	for i := range e.Doc {
		clear(z)
		m.seeds.logits(z, e.Doc[i:i+1])
		weights[i] += m.Student.Weights[seedSource] * z[e.Class]
	}
}

// seeds are the labels' seed words.
type seeds struct {
	byFirst map[text.Token][]seed
	logit   float32
}

// A seed is a word or a phrase.
type seed struct {
	words text.Doc
	class int
}

func newSeeds(byClass [][]string, logit float32) seeds {
	s := seeds{byFirst: map[text.Token][]seed{}, logit: logit}
	for class, phrases := range byClass {
		for _, phrase := range phrases {
			if words := text.Append(nil, phrase); len(words) > 0 {
				first := words[0].Word()
				s.byFirst[first] = append(s.byFirst[first], seed{words, class})
			}
		}
	}
	return s
}

// logits sets z for the classes of the seeds in a text, and reports whether it has any.
func (s seeds) logits(z []float32, doc text.Doc) (found bool) {
	if len(s.byFirst) == 0 {
		return false
	}
	isSame := func(a, b text.Token) bool { return a.Bare() == b.Bare() }
	for i, token := range doc {
		for _, seed := range s.byFirst[token.Word()] {
			if slices.EqualFunc(seed.words, doc[i:min(len(doc), i+len(seed.words))], isSame) {
				z[seed.class] = s.logit
				found = true
			}
		}
	}
	return found
}

// A stack weighs the sources against each other.
type stack struct {
	Weights []float32 `cbor:"Weights"` // by source
	Bias    []float32 `cbor:"Bias"`    // by class
}

func (s *stack) logits(z, inputs []float32) {
	copy(z, s.Bias)
	for source, weight := range s.Weights {
		input := sourceOf(inputs, source)[:len(z)]
		for class := 0; weight != 0 && class < len(z); class++ {
			z[class] += weight * input[class]
		}
	}
}
