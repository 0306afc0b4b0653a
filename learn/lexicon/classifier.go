package lexicon

import (
	"math"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

// A class's logit is a multiple of its cosine, plus a weight for each of its words in the text. Matches are all that
// young vectors have, since their cosines are noise. As the vectors mature, matches come to settle only close calls.
const (
	cosineWeight                  = 4
	youngMatchWeight, matchWeight = 1.2, 0.6
	halfMature                    = 100_000 // words read
)

// A Classifier is an immutable view of a lexicon through one set of vectors.
type Classifier struct {
	vectors   *word2vec.Vectors
	centroids []float32 // (classes, Dim)
	matches   []int16   // by word id: class+1 for a word of the lexicon, and minus that for its negation
	maturity  float32
}

// Classifier returns the lexicon's classifier. It can match only the words that the vectors know.
func (l *Lexicon) Classifier(vectors *word2vec.Vectors) *Classifier {
	c := &Classifier{vectors, l.centroids(vectors, Learned), make([]int16, vectors.Len()), vectors.Read / (vectors.Read + halfMature)}
	for _, e := range l.Entries {
		c.matches[vectors.ID(e.Word|text.Negated)] = -int16(e.Class + 1)
	}
	for _, e := range l.Entries {
		c.matches[vectors.ID(e.Word)] = int16(e.Class + 1)
	}
	return c
}

// Score sets the probability of each class. scratch holds Dim+classes numbers.
func (c *Classifier) Score(probs []float32, doc text.Doc, scratch []float32) {
	mean, matches := c.sum(doc, scratch)
	word2vec.Normalise(mean, cosineWeight*c.maturity)
	c.logits(probs, mean, matches)
	kernels.Softmax(probs)
}

// Weigh sets each token's part in the lead of a class over the mean of the others.
func (c *Classifier) Weigh(weights []float32, doc text.Doc, class int) {
	classes := len(c.centroids) / c.vectors.Dim
	scratch := make([]float32, c.vectors.Dim+classes)
	logits := make([]float32, classes)
	whole, _ := c.sum(doc, scratch)
	scale := cosineWeight * c.maturity / float32(math.Sqrt(float64(kernels.Dot(whole, whole))+1e-12))
	for i := range doc {
		vector, matches := c.sum(doc[i:i+1], scratch)
		kernels.Scale(vector, scale)
		c.logits(logits, vector, matches)
		weights[i] = learn.Margin(logits, class)
	}
}

func (c *Classifier) sum(doc text.Doc, scratch []float32) (vector, matches []float32) {
	clear(scratch)
	vector = scratch[:c.vectors.Dim]
	matches = scratch[c.vectors.Dim:]
	for _, token := range doc {
		if token.Is(text.Stop) {
			continue
		}
		id := c.vectors.ID(token)
		if id == word2vec.Unknown {
			continue
		}
		kernels.AddScaled(vector, 1, c.vectors.Row(id))
		if match := c.matches[id]; match > 0 {
			matches[match-1]++
		} else if match < 0 {
			matches[-match-1]--
		}
	}
	return vector, matches
}

func (c *Classifier) logits(logits, vector, matches []float32) {
	kernels.Dots(logits, c.centroids, vector)
	kernels.AddScaled(logits, youngMatchWeight+c.maturity*(matchWeight-youngMatchWeight), matches)
}
