package lexicon

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

const (
	learnedPerClass = 50
	// leastLead is how much closer a learned word is to its class than to any other. Opposites have similar vectors.
	leastLead = 0.3
)

// Update is algorithm 1: a word of a confidently labelled text joins that class if its cosine with the class's mean
// vector is above alpha.
//
// It differs from the paper in two ways. The mean leaves learned words out: with them, each update pulls the next one
// further, until "positive" is a list of actors' names. And learned words are tested again each time, and only the
// best stay, so the lexicon is bounded and follows the vectors.
func (l *Lexicon) Update(confident []Labelled, vectors *word2vec.Vectors, alpha float32) {
	centroids := l.centroids(vectors, Taught)
	cosines := make([]float32, l.Classes)
	var candidates []candidate
	consider := func(e Entry, id int32, where string) {
		kernels.Dots(cosines, centroids, vectors.Row(id))
		own := cosines[e.Class]
		cosines[e.Class] = -1
		if lead := own - slices.Max(cosines); own > alpha && lead > leastLead {
			candidates = append(candidates, candidate{e, own + lead, where})
		}
	}

	seen := make([]bool, vectors.Len())
	seen[word2vec.Unknown] = true
	for _, e := range l.Entries {
		id := vectors.ID(e.Word)
		seen[id] = true
		if e.Origin == Learned {
			consider(e, id, "")
		}
	}
	for _, t := range confident {
		for _, token := range t.Doc {
			if token.Is(text.Stop) {
				continue
			}
			if id := vectors.ID(token); !seen[id] {
				seen[id] = true
				consider(Entry{Word: token.Word(), Class: t.Class}, id, t.Text)
			}
		}
	}
	l.replace(Learned, candidates, learnedPerClass)
}

// centroids returns the direction of each class's mean vector, (classes, Dim), from the words up to an origin.
func (l *Lexicon) centroids(vectors *word2vec.Vectors, upTo Origin) []float32 {
	dim := vectors.Dim
	centroids := make([]float32, l.Classes*dim)
	for _, e := range l.Entries {
		if e.Origin <= upTo {
			kernels.AddScaled(centroids[e.Class*dim:][:dim], 1, vectors.Row(vectors.ID(e.Word)))
		}
	}
	for centroid := range slices.Chunk(centroids, dim) {
		word2vec.Normalise(centroid, 1)
	}
	return centroids
}
