package cotrain

import (
	"iter"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/han"
	"labeltide/learn/lexicon"
	"labeltide/learn/text"
)

// truthKeys lists the keys that some texts may have as true labels. The second of each is that of format 1.
func truthKeys(examples []learn.Example) (keys []uint64) {
	for _, e := range examples {
		keys = append(keys, e.Key(), text.Key(e.Whole()))
	}
	return keys
}

// PseudoKeys lists the keys that they may have as pseudo-labels. All but the first of each are those of format 1.
func PseudoKeys(examples []learn.Example) (keys []uint64) {
	for _, e := range examples {
		keys = append(keys, text.Fingerprint(e.Text), text.Key(e.Whole()), text.Key(e.Text))
	}
	return keys
}

// Add puts true labels into the buffers, each in place of whatever they had for its text.
func (m *Modules) Add(examples []learn.Example) {
	b := &m.buffers
	examples, keys := learn.Distinct(examples, (*learn.Example).Key)
	b.Truth.remove(truthKeys(examples))
	b.Pseudo.remove(PseudoKeys(examples))
	for i, e := range examples {
		doc := text.Append(nil, e.Whole())
		b.Truth.add(e.Class, Excerpt{Key: keys[i], Doc: excerptOf(doc)})
		b.Fresh = append(b.Fresh, lexicon.Labelled{Text: e.Whole(), Doc: doc, Class: e.Class})
	}
	b.Untrained += len(examples)
}

// LearnFresh trains on the true labels that were added, as far as they repay it, and reports whether it did. The lexicon
// counts over all true labels, so it waits until they have grown by a tenth. The HAN waits until they fill half a batch.
// Neither waits beyond the next step.
func (m *Modules) LearnFresh(isUrgent bool) bool {
	b := &m.buffers
	untrained := b.Fresh[len(b.Fresh)-b.Untrained:]
	if 10*len(b.Fresh) >= b.Truth.len() || isUrgent {
		docs := make([]text.Doc, len(b.Fresh))
		for i, example := range b.Fresh {
			docs[i] = example.Doc
		}
		m.teachLexicon()
		m.trainVectors(docs, m.words.Model.Passes(len(docs)))
	} else if len(untrained) < han.BatchSize/2 {
		return false
	}
	b.Untrained = 0
	m.trainHAN(truthEpochs*min(len(untrained), truthSize), untrained)
	return true
}

func (m *Modules) teachLexicon() {
	b := &m.buffers
	if len(b.Fresh) > 0 {
		m.lexicon.Teach(m.evidence(), b.Fresh)
		b.Fresh = nil
	}
}

// evidence yields the true labels. Beside a newcomer's, the pseudo-labels of established classes show which words are common.
func (m *Modules) evidence() iter.Seq2[int, text.Doc] {
	b := &m.buffers
	newcomers := m.standing.Newcomers()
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

// Retain drops the true labels that are not among these, and returns how many those were and the ones that it lacks.
func (m *Modules) Retain(truth []learn.Example) (dropped int, missing []learn.Example) {
	b := &m.buffers
	truth, keys := learn.Distinct(truth, (*learn.Example).Key)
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
		for _, e := range texts {
			i, listed := places[e.Key]
			if !listed || truth[i].Class != class || held[i] {
				dropped++
				continue
			}
			held[i] = true
			e.Key = keys[i]
			b.Truth.add(class, e)
		}
	}
	m.dropFresh(func(l lexicon.Labelled) bool {
		class, listed := wholes[l.Text]
		return !listed || class != l.Class
	})

	newer := learn.ClassSizes(truth, m.classes)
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

func (m *Modules) dropFresh(drop func(lexicon.Labelled) bool) {
	b := &m.buffers
	b.Fresh = slices.DeleteFunc(b.Fresh, drop)
	b.Untrained = min(b.Untrained, len(b.Fresh))
}

// unlearn trains again after some true labels were dropped. If they were many, the HAN starts over from the buffers.
func (m *Modules) unlearn(dropped int, truth []learn.Example) {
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
	m.han = han.NewTrainer(m.device, m.words.Config(m.classes), rand.New(b.Random))
	m.trainHAN(truthEpochs*(min(b.Truth.len(), pseudoSize)+b.Pseudo.len()), nil)
}

// TrueSizes counts the true labels of each class.
func (m *Modules) TrueSizes() []int { return m.buffers.Truth.sizes() }
