package method

import (
	"errors"
	"math/rand/v2"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/han"
	"labeltide/learn/lexicon"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

const (
	truthSize, pseudoSize = 20_000, 4_000 // texts in the buffers
	truthEpochs           = 3             // the HAN's passes over new true labels
	// True labels fill up to this share of a batch, once there are enough of them not to be learned by heart.
	truthShare, truthEnough = 0.25, 500
)

// modules are SentiStream's two learners, the lexicon and the HAN, on their shared word vectors.
type modules struct {
	*wordReader
	lexicon *lexicon.Lexicon
	han     *han.Trainer
	buffers struct {
		Truth  buffer             `cbor:"Truth"`
		Pseudo buffer             `cbor:"Pseudo"`
		Fresh  []lexicon.Labelled `cbor:"Fresh"` // true labels that the vectors and the lexicon have not seen
		Random *rand.PCG          `cbor:"Random"`
	}
	batch han.Batch
}

func newModules(settings Settings, device kernels.Device) *modules {
	classes := len(settings.Labels)
	m := &modules{wordReader: newWordReader(classes, device), lexicon: lexicon.New(settings.Seeds())}
	b := &m.buffers
	b.Truth, b.Pseudo = newBuffer(classes, truthSize), newBuffer(classes, max(pseudoSize, 100*classes))
	b.Random = rand.NewPCG(settings.Seed, 0)
	m.han = han.NewTrainer(device, m.config(), rand.New(b.Random))
	m.trainVectors(nil, 0)
	return m
}

// trainVectors also makes sure that the vocabulary has the seeded and taught words, and their negations.
func (m *modules) trainVectors(docs []text.Doc, passes int) {
	for _, e := range m.lexicon.Entries {
		m.words.Admit(e.Word)
		m.words.Admit(e.Word | text.Negated)
	}
	listed := m.lexicon.Words()
	m.words.Train(docs, passes, func(word text.Token) bool { return listed[word] || listed[word.Bare()] }, m.buffers.Random)
	m.copyVectors()
}

// teach trains the HAN at once. The lexicon counts over all true labels, so it waits until they have grown by a tenth,
// or for the next step: labels that come one at a time then cost no more than those that come together.
func (m *modules) teach(examples []learn.Example) {
	b, newest := &m.buffers, map[uint64]int{}
	for i, example := range examples {
		newest[text.Key(example.Whole())] = i
	}
	b.Truth.remove(newest)
	b.Pseudo.remove(newest)
	var taught []lexicon.Labelled
	for i, example := range examples {
		if key := text.Key(example.Whole()); newest[key] == i {
			doc := text.Append(nil, example.Whole())
			b.Truth.add(example.Class, kept{key, han.Excerpt(nil, doc), 0})
			taught = append(taught, lexicon.Labelled{Text: example.Whole(), Doc: doc, Class: example.Class})
		}
	}
	if b.Fresh = append(b.Fresh, taught...); 10*len(b.Fresh) >= b.Truth.len() {
		docs := make([]text.Doc, len(b.Fresh))
		for i, example := range b.Fresh {
			docs[i] = example.Doc
		}
		m.teachLexicon()
		m.trainVectors(docs, passesOver(m.words, len(docs)))
	}
	m.trainHAN(truthEpochs*min(len(taught), truthSize), taught)
}

func (m *modules) teachLexicon() {
	if b := &m.buffers; len(b.Fresh) > 0 {
		m.lexicon.Teach(b.Truth.all(), b.Fresh)
		b.Fresh = nil
	}
}

// adapt trains the vectors on all of a step's records, and the HAN on this many draws from the buffers, which the
// confident records have joined.
func (m *modules) adapt(records []learn.Prediction, confident []lexicon.Labelled, draws int) {
	docs, tokens := make([]text.Doc, len(records)), 0
	for i := range records {
		docs[i] = records[i].Doc
		tokens += len(docs[i])
	}
	for _, c := range confident {
		m.buffers.Pseudo.add(c.Class, kept{text.Key(c.Text), han.Excerpt(nil, c.Doc), records[0].Age})
	}
	m.teachLexicon()
	// Short texts offer few pairs of words, so they get more passes.
	const tokenBudget, mostPasses = 200, 5
	passes := min(mostPasses, max(1, tokenBudget*len(docs)/tokens))
	m.trainVectors(docs, passes)
	m.trainHAN(draws, nil)
}

// trainHAN draws each class equally often. Up to half of each batch is from musts, in turn.
func (m *modules) trainHAN(draws int, musts []lexicon.Labelled) {
	b, rng := &m.buffers, rand.New(m.buffers.Random)
	var present []int
	for class := range m.classes {
		if b.Truth.has(class) || b.Pseudo.has(class) {
			present = append(present, class)
		}
	}
	if len(present) < 2 {
		return
	}
	if len(musts) > han.BatchSize { // They are enough to be met by chance.
		musts = nil
	}
	share := truthShare * min(1, float64(b.Truth.len())/truthEnough)
	classes := make([]int32, han.BatchSize)
	for ; draws > 0; draws -= han.BatchSize {
		m.batch.Reset()
		for i := range classes {
			class := present[rng.IntN(len(present))]
			var doc text.Doc
			switch {
			case len(musts) > 0 && i < han.BatchSize/2:
				class, doc, musts = musts[0].Class, han.Excerpt(nil, musts[0].Doc), musts[1:]
			case !b.Pseudo.has(class) || b.Truth.has(class) && rng.Float64() < share:
				doc = b.Truth.draw(class, rng)
			default:
				doc = b.Pseudo.draw(class, rng)
			}
			classes[i] = int32(class)
			m.batch.Add(doc, m.vectors)
		}
		m.han.Step(m.table, &m.batch, classes)
	}
}

func (m *modules) stats() learn.Stats {
	words := make([]learn.Word, len(m.lexicon.Entries))
	for i, e := range m.lexicon.Entries {
		words[i] = learn.Word{Spelling: e.Spelling, Class: e.Class, Origin: e.Origin.String()}
	}
	return learn.Stats{
		Words: words, Vocabulary: m.words.Len(), Lexicon: m.lexicon.Sizes(),
		Buffers: map[string]int{"true": m.buffers.Truth.len(), "pseudo": m.buffers.Pseudo.len()},
	}
}

func (m *modules) save() map[string]any {
	return map[string]any{"word2vec": &m.words.State, "lexicon": m.lexicon, "han": m.han.State(), "buffers": &m.buffers}
}

func (m *modules) load(decode func(string, any) error) error {
	var trainer han.State
	m.words.State, *m.lexicon = word2vec.State{}, lexicon.Lexicon{}
	m.buffers.Truth, m.buffers.Pseudo, m.buffers.Fresh = buffer{}, buffer{}, nil
	if err := errors.Join(
		decode("word2vec", &m.words.State), decode("lexicon", m.lexicon),
		decode("han", &trainer), decode("buffers", &m.buffers),
	); err != nil {
		return err
	}
	m.words.Restored()
	m.han.Restore(trainer)
	m.copyVectors()
	return nil
}

// moduleVoters is an immutable copy of the modules.
type moduleVoters struct {
	lexicon *lexicon.Classifier
	han     hanReader // without a net until it has been trained
}

func (m *modules) voters() moduleVoters {
	v := moduleVoters{m.lexicon.Classifier(m.vectors), hanReader{nil, m.vectors, m.table, m.workspaces}}
	if m.han.Steps() > 0 {
		v.han.net = m.han.Net()
	}
	return v
}

// vote sets each prediction's first two votes: the lexicon's, and the HAN's.
func (v *moduleVoters) vote(batch []learn.Prediction) {
	var scratch []float32
	for i := range batch {
		if scratch == nil {
			scratch = make([]float32, v.han.vectors.Dim+len(batch[i].Scores))
		}
		if v.lexicon.Score(batch[i].Vote(0), batch[i].Doc, scratch); v.han.net == nil {
			kernels.Softmax(batch[i].Vote(1))
		}
	}
	if v.han.net != nil {
		v.han.predict(batch, func(p *learn.Prediction) []float32 { return p.Vote(1) })
	}
}
