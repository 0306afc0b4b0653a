// Package cotrain is SentiStream's two learners, the lexicon and the HAN, which train each other on shared word vectors. The
// method sentistream answers with them, and auto has them vote on its pseudo-labels.
package cotrain

import (
	"iter"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/han"
	"labeltide/learn/lexicon"
	"labeltide/learn/method/base"
	"labeltide/learn/text"
)

const (
	truthSize, pseudoSize = 20_000, 4_000 // texts in the buffers
	truthEpochs           = 3             // the HAN's passes over new true labels
	// True labels fill up to this share of a batch, once there are enough of them not to be learned by heart.
	truthShare, truthEnough = 0.25, 500
)

// Modules are the two learners, with their vectors and their buffers.
type Modules struct {
	device   kernels.Device
	classes  int
	standing *base.Standing
	words    *han.Words
	lexicon  *lexicon.Lexicon
	han      *han.Trainer
	buffers  buffers
	batch    han.Batch
}

type buffers struct {
	Truth     buffer             `cbor:"Truth"`
	Pseudo    buffer             `cbor:"Pseudo"`
	Fresh     []lexicon.Labelled `cbor:"Fresh"` // true labels that the vectors and the lexicon have not seen
	Random    *rand.PCG          `cbor:"Random"`
	Untrained int                `cbor:"Untrained,omitempty"` // the last of Fresh, which the HAN has not seen either
}

// New returns modules that know the seed words. The caller keeps the standing up to date.
func New(settings base.Settings, device kernels.Device, standing *base.Standing) *Modules {
	classes := len(settings.Labels)
	m := &Modules{device: device, classes: classes, standing: standing, words: han.NewWords(device), lexicon: lexicon.New(settings.Seeds())}
	m.buffers = buffers{
		Truth:  newBuffer(classes, truthSize),
		Pseudo: newBuffer(classes, max(pseudoSize, 100*classes)),
		Random: rand.NewPCG(settings.Seed, 0),
	}
	m.han = han.NewTrainer(device, m.words.Config(classes), rand.New(m.buffers.Random))
	m.trainVectors(nil, 0)
	return m
}

// trainVectors also makes sure that the vocabulary has the seeded and taught words, and their negations.
func (m *Modules) trainVectors(docs []text.Doc, passes int) {
	for _, e := range m.lexicon.Entries {
		m.words.Model.Admit(e.Word)
		m.words.Model.Admit(e.Word | text.Negated)
	}
	listed := m.lexicon.Words()
	m.words.Model.Train(docs, passes, func(word text.Token) bool { return listed[word] || listed[word.Bare()] }, m.buffers.Random)
	m.words.Refresh()
}

// excerptOf is what a buffer keeps of a text.
func excerptOf(doc text.Doc) text.Doc { return slices.Clone(han.Excerpt(nil, doc)) }

// Adapt trains the vectors on all of a step's records, and the HAN on this many draws from the buffers. classes has each
// record's pseudo-label, or learn.NoClass. It returns the records that have one, which have joined the buffers.
func (m *Modules) Adapt(records []learn.Prediction, classes []int, draws int) (confident []lexicon.Labelled) {
	b := &m.buffers
	docs := make([]text.Doc, len(records))
	tokens := 0
	for i := range records {
		p := &records[i]
		docs[i] = p.Doc
		tokens += len(p.Doc)
		if classes[i] != learn.NoClass {
			b.Pseudo.add(classes[i], Excerpt{text.Fingerprint(p.Text), excerptOf(p.Doc), p.Age})
			confident = append(confident, lexicon.Labelled{Text: p.Example().Whole(), Doc: p.Doc, Class: classes[i]})
		}
	}
	untrained := b.Fresh[len(b.Fresh)-b.Untrained:]
	b.Untrained = 0
	m.teachLexicon()
	// Short texts offer few pairs of words, so they get more passes.
	const tokenBudget, mostPasses = 200, 5
	passes := min(mostPasses, max(1, tokenBudget*len(docs)/max(1, tokens)))
	m.trainVectors(docs, passes)
	m.trainHAN(draws+truthEpochs*len(untrained), untrained)
	return confident
}

// Damping holds for the modules' votes, and for how often the HAN trains on a class. Both modules take their classes to be
// equally common, which nothing says of a newcomer.
func (m *Modules) Damping() learn.Damping {
	const newcomerShare = 0.35
	newcomers := m.standing.Newcomers()
	if !slices.Contains(newcomers, true) {
		return nil
	}
	damping := slices.Repeat([]float32{1}, m.classes)
	for class, isNew := range newcomers {
		if isNew {
			damping[class] = newcomerShare * m.standing.Share(class)
		}
	}
	return damping
}

// drawClass draws the established classes equally often.
func (m *Modules) drawClass(present []int, damping learn.Damping, rng *rand.Rand) int {
	for {
		class := present[rng.IntN(len(present))]
		if damping == nil || rng.Float32() < damping[class] {
			return class
		}
	}
}

// trainHAN trains on this many texts from the buffers. Up to half of each batch is from required, in turn.
func (m *Modules) trainHAN(draws int, required []lexicon.Labelled) {
	b := &m.buffers
	rng := rand.New(b.Random)
	var present []int
	for class := range m.classes {
		if b.Truth.has(class) || b.Pseudo.has(class) {
			present = append(present, class)
		}
	}
	if len(present) < 2 {
		return
	}
	if len(required) > han.BatchSize { // They are enough to be met by chance.
		required = nil
	}
	share := truthShare * min(1, float64(b.Truth.len())/truthEnough)
	damping := m.Damping()
	classes := make([]int32, han.BatchSize)
	for ; draws > 0; draws -= han.BatchSize {
		m.batch.Reset()
		for i := range classes {
			class := m.drawClass(present, damping, rng)
			var doc text.Doc
			switch {
			case len(required) > 0 && i < han.BatchSize/2:
				class = required[0].Class
				doc = han.Excerpt(nil, required[0].Doc)
				required = required[1:]
			case !b.Pseudo.has(class) || b.Truth.has(class) && rng.Float64() < share:
				doc = b.Truth.draw(class, rng)
			default:
				doc = b.Pseudo.draw(class, rng)
			}
			classes[i] = int32(class)
			m.batch.Add(doc, m.words.Vectors)
		}
		m.han.Step(m.words.Table, &m.batch, classes)
	}
}

// Rehearse trains the HAN on as many texts as there are pseudo-labels.
func (m *Modules) Rehearse() { m.trainHAN(m.buffers.Pseudo.len(), nil) }

// UpdateLexicon is SentiStream's algorithm 1, on the records that Adapt returned.
func (m *Modules) UpdateLexicon(confident []lexicon.Labelled, similarity float32) {
	m.lexicon.Update(confident, m.words.Vectors, similarity)
}

// PseudoLabels yields the texts in that buffer, with their classes.
func (m *Modules) PseudoLabels() iter.Seq2[int, text.Doc] { return m.buffers.Pseudo.all() }

// NewestPseudoLabels returns up to n of those texts, as many of each class.
func (m *Modules) NewestPseudoLabels(n int) []Excerpt { return m.buffers.Pseudo.newest(n) }

// ListWords returns the lexicon's.
func (m *Modules) ListWords() []learn.Word {
	words := make([]learn.Word, len(m.lexicon.Entries))
	for i, e := range m.lexicon.Entries {
		words[i] = learn.Word{Spelling: e.Spelling, Class: e.Class, Origin: e.Origin.String()}
	}
	return words
}

// Stats has the sizes of the vocabulary, the lexicon and the buffers.
func (m *Modules) Stats() learn.Stats {
	return learn.Stats{
		Vocabulary: m.words.Model.Len(), Lexicon: m.lexicon.Sizes(),
		Buffers: map[string]int{"true": m.buffers.Truth.len(), "pseudo": m.buffers.Pseudo.len()},
	}
}
