package method

import (
	"errors"
	"iter"
	"math/rand/v2"
	"slices"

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
	standing *standing
	lexicon  *lexicon.Lexicon
	han      *han.Trainer
	buffers  moduleBuffers
	batch    han.Batch
}

type moduleBuffers struct {
	Truth     buffer             `cbor:"Truth"`
	Pseudo    buffer             `cbor:"Pseudo"`
	Fresh     []lexicon.Labelled `cbor:"Fresh"` // true labels that the vectors and the lexicon have not seen
	Random    *rand.PCG          `cbor:"Random"`
	Untrained int                `cbor:"Untrained,omitempty"` // the last of Fresh, which the HAN has not seen either
}

func newModules(settings Settings, device kernels.Device, standing *standing) *modules {
	classes := len(settings.Labels)
	m := &modules{standing: standing, wordReader: newWordReader(classes, device), lexicon: lexicon.New(settings.Seeds())}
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

// bufferKeys lists the keys that the buffers may have a text under: as a true label, as a pseudo-label, and as either in
// a checkpoint from before those two were told apart.
func bufferKeys(examples []learn.Example) (truth, pseudo []uint64) {
	for _, e := range examples {
		truth = append(truth, e.Key(), text.Key(e.Whole()))
		pseudo = append(pseudo, text.Fingerprint(e.Text), text.Key(e.Whole()), text.Key(e.Text))
	}
	return truth, pseudo
}

// excerptOf is what a buffer keeps of a text.
func excerptOf(doc text.Doc) text.Doc { return slices.Clone(han.Excerpt(nil, doc)) }

// add puts true labels into the buffers, each in place of whatever they had for its text.
func (m *modules) add(examples []learn.Example) {
	b := &m.buffers
	examples, keys := distinct(examples, (*learn.Example).Key)
	truthKeys, pseudoKeys := bufferKeys(examples)
	b.Truth.remove(truthKeys)
	b.Pseudo.remove(pseudoKeys)
	for i, e := range examples {
		doc := text.Append(nil, e.Whole())
		b.Truth.add(e.Class, kept{Key: keys[i], Doc: excerptOf(doc)})
		b.Fresh = append(b.Fresh, lexicon.Labelled{Text: e.Whole(), Doc: doc, Class: e.Class})
	}
	b.Untrained += len(examples)
}

// learnFresh trains on the true labels that were added, as far as they repay it, and reports whether it did. The lexicon
// counts over all true labels, so it waits until they have grown by a tenth. The HAN waits until they fill half a batch.
// Neither waits beyond the next step.
func (m *modules) learnFresh(isUrgent bool) bool {
	b := &m.buffers
	untrained := b.Fresh[len(b.Fresh)-b.Untrained:]
	if 10*len(b.Fresh) >= b.Truth.len() || isUrgent {
		docs := make([]text.Doc, len(b.Fresh))
		for i, example := range b.Fresh {
			docs[i] = example.Doc
		}
		m.teachLexicon()
		m.trainVectors(docs, passesOver(m.words, len(docs)))
	} else if len(untrained) < han.BatchSize/2 {
		return false
	}
	b.Untrained = 0
	m.trainHAN(truthEpochs*min(len(untrained), truthSize), untrained)
	return true
}

// retain drops the true labels that are not among these, and returns how many those were and the ones that it lacks.
func (m *modules) retain(truth []learn.Example) (dropped int, missing []learn.Example) {
	b := &m.buffers
	truth, keys := distinct(truth, (*learn.Example).Key)
	places := map[uint64]int{}
	wholes := map[string]int{}
	for i, e := range truth {
		places[keys[i]] = i
		places[text.Key(e.Whole())] = i
		wholes[e.Whole()] = e.Class
	}
	held := make([]bool, len(truth))
	old := b.Truth
	b.Truth = newBuffer(m.classes, truthSize)
	for class, texts := range old.ByClass {
		for _, k := range texts {
			i, listed := places[k.Key]
			if !listed || truth[i].Class != class || held[i] {
				dropped++
				continue
			}
			held[i] = true
			k.Key = keys[i]
			b.Truth.add(class, k)
		}
	}
	m.dropFresh(func(l lexicon.Labelled) bool {
		class, listed := wholes[l.Text]
		return !listed || class != l.Class
	})

	newer := sizesOf(truth, m.classes)
	for i, e := range truth {
		newer[e.Class]--
		if !held[i] && newer[e.Class] < b.Truth.PerClass { // An older one has left the buffer in its turn.
			missing = append(missing, e)
		}
	}
	if dropped > 0 {
		m.unlearn(dropped, truth)
	}
	return dropped, missing
}

func (m *modules) dropFresh(drop func(lexicon.Labelled) bool) {
	b := &m.buffers
	b.Fresh = slices.DeleteFunc(b.Fresh, drop)
	b.Untrained = min(b.Untrained, len(b.Fresh))
}

// unlearn trains again after some true labels were dropped. If they were many, the HAN starts over from the buffers.
func (m *modules) unlearn(dropped int, truth []learn.Example) {
	b := &m.buffers
	spelled := make([]lexicon.Labelled, 0, min(len(truth), truthSize))
	for _, e := range truth[len(truth)-cap(spelled):] {
		spelled = append(spelled, lexicon.Labelled{Text: e.Whole(), Doc: text.Append(nil, e.Whole()), Class: e.Class})
	}
	m.lexicon.Teach(m.evidence(), spelled)
	m.trainVectors(nil, 0)
	if 10*dropped < b.Truth.len() {
		m.trainHAN(truthEpochs*dropped, nil)
		return
	}
	m.han = han.NewTrainer(m.device, m.config(), rand.New(b.Random))
	m.trainHAN(truthEpochs*(min(b.Truth.len(), pseudoSize)+b.Pseudo.len()), nil)
}

// evidence yields the true labels. Beside a newcomer's, the pseudo-labels of established classes show which words are common.
func (m *modules) evidence() iter.Seq2[int, text.Doc] {
	b, newcomers := &m.buffers, m.standing.newcomers()
	var established, added int
	for class, texts := range b.Truth.ByClass {
		if newcomers[class] {
			added += len(texts)
		} else {
			established += len(texts)
		}
	}
	return func(yield func(int, text.Doc) bool) {
		for class, doc := range b.Truth.all() {
			if !yield(class, doc) {
				return
			}
		}
		if added <= established {
			return
		}
		for class, doc := range b.Pseudo.all() {
			if !newcomers[class] && !yield(learn.NoClass, doc) {
				return
			}
		}
	}
}

// inherit takes over the word vectors, the lexicon, the HAN and the buffers, or else another method's pseudo-labels.
func (m *modules) inherit(h *learn.Heritage, keptSeeds [][]string) error {
	if h.Has("word2vec") {
		m.words.State = word2vec.State{}
		if err := h.Decode("word2vec", &m.words.State); err != nil {
			return err
		}
		m.words.Restored()
	}
	m.lexicon.AddSeeds(keptSeeds)
	if !h.Has("buffers") {
		return m.inheritPseudoLabels(h)
	}
	var (
		words   lexicon.Lexicon
		trainer han.State
		old     moduleBuffers
	)
	if err := errors.Join(h.Decode("lexicon", &words), h.Decode("han", &trainer), h.Decode("buffers", &old)); err != nil {
		return err
	}
	m.lexicon.Inherit(&words, h.Classes)
	m.han.Restore(trainer.Inherit(h.Classes))
	b := &m.buffers
	b.Truth.inherit(&old.Truth, h.Classes)
	b.Pseudo.inherit(&old.Pseudo, h.Classes)
	b.Fresh = inheritClasses(old.Fresh, h.Classes, func(l *lexicon.Labelled) *int { return &l.Class })
	b.Untrained = min(old.Untrained, len(b.Fresh))
	b.Random = old.Random
	m.trainVectors(nil, 0)
	return nil
}

func (m *modules) inheritPseudoLabels(h *learn.Heritage) error {
	old, err := inheritFIFO(h)
	var docs []text.Doc
	for _, e := range old.Entries {
		if !e.True {
			docs = append(docs, e.tokens())
			m.buffers.Pseudo.add(e.Class, kept{text.Fingerprint(e.Text), excerptOf(e.tokens()), e.Age})
		}
	}
	m.trainVectors(docs, 1)
	m.trainHAN(m.buffers.Pseudo.len(), nil)
	return err
}

func (m *modules) teachLexicon() {
	if b := &m.buffers; len(b.Fresh) > 0 {
		m.lexicon.Teach(m.evidence(), b.Fresh)
		b.Fresh = nil
	}
}

// adapt trains the vectors on all of a step's records, and the HAN on this many draws from the buffers. classes has each
// record's pseudo-label, or learn.NoClass. It returns the records that have one, which have joined the buffers.
func (m *modules) adapt(records []learn.Prediction, classes []int, draws int) (confident []lexicon.Labelled) {
	b := &m.buffers
	docs, tokens := make([]text.Doc, len(records)), 0
	for i := range records {
		p := &records[i]
		docs[i] = p.Doc
		tokens += len(p.Doc)
		if classes[i] != learn.NoClass {
			b.Pseudo.add(classes[i], kept{text.Fingerprint(p.Text), excerptOf(p.Doc), p.Age})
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

// damping holds for the modules' votes, and for how often the HAN trains on a class. Both modules take their classes to be
// equally common, which nothing says of a newcomer.
func (m *modules) damping() learn.Damping {
	const newcomerShare = 0.35
	newcomers := m.standing.newcomers()
	if !slices.Contains(newcomers, true) {
		return nil
	}
	damping := slices.Repeat([]float32{1}, m.classes)
	for class, isNew := range newcomers {
		if isNew {
			damping[class] = newcomerShare * m.standing.share(class)
		}
	}
	return damping
}

// drawClass draws the established classes equally often.
func (m *modules) drawClass(present []int, damping learn.Damping, rng *rand.Rand) int {
	for {
		class := present[rng.IntN(len(present))]
		if damping == nil || rng.Float32() < damping[class] {
			return class
		}
	}
}

// trainHAN trains on this many texts from the buffers. Up to half of each batch is from musts, in turn.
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
	damping := m.damping()
	classes := make([]int32, han.BatchSize)
	for ; draws > 0; draws -= han.BatchSize {
		m.batch.Reset()
		for i := range classes {
			class := m.drawClass(present, damping, rng)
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

func (m *modules) listWords() []learn.Word {
	words := make([]learn.Word, len(m.lexicon.Entries))
	for i, e := range m.lexicon.Entries {
		words[i] = learn.Word{Spelling: e.Spelling, Class: e.Class, Origin: e.Origin.String()}
	}
	return words
}

func (m *modules) stats() learn.Stats {
	return learn.Stats{
		Vocabulary: m.words.Len(), Lexicon: m.lexicon.Sizes(),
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
	m.buffers.Untrained = 0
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
	damping learn.Damping
}

func (m *modules) voters() moduleVoters {
	v := moduleVoters{m.lexicon.Classifier(m.vectors), hanReader{nil, m.vectors, m.table, m.workspaces}, m.damping()}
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
	for i := range batch {
		v.damping.Apply(batch[i].Vote(0))
		v.damping.Apply(batch[i].Vote(1))
	}
}
