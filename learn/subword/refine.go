package subword

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/static"
)

// RefineParams are the tuned numbers of a Refiner.
type RefineParams struct {
	Penalty float32 // on the squares of the weights, for static vectors that lie a distance of 1 from their mean
	Memory  float32 // texts over which one's weight falls to 1/e
	Rounds  int     // of conjugate gradients in a fit
	// A fit is due when the texts since the last are one in OneIn of all, or Most.
	OneIn, Most float32
}

// DefaultRefineParams returns those that serve.
func DefaultRefineParams() RefineParams {
	return RefineParams{Penalty: 2, Memory: 5000, Rounds: 12, OneIn: 8, Most: 300}
}

// A Refiner learns from a text's static vector what a student's logits lack of a teacher's, by ridge regression. That moves
// every token, also those that the teacher's texts never had. It keeps only sums, and no text. The zero value has seen none.
type Refiner struct {
	Texts    float32 `cbor:"Texts"`
	Unfitted float32 `cbor:"Unfitted"` // texts since the last fit
	// Of the vectors x and the lacking logits y, these are the sums of x, y, x·xᵀ and y·xᵀ.
	X  ngram.Table `cbor:"X"`  // (dim)
	Y  ngram.Table `cbor:"Y"`  // (classes)
	XX ngram.Table `cbor:"XX"` // (dim, dim)
	YX ngram.Table `cbor:"YX"` // (classes, dim)

	Head ngram.Table `cbor:"Head"` // (classes, dim), or empty before the first fit
	Bias ngram.Table `cbor:"Bias"`

	tokenIDF []float32
	model    *Model
}

// A Lack is what has to be added to a student's logits for a text.
type Lack struct {
	Text   string
	Logits []float32
}

// Learn takes some more texts.
func (r *Refiner) Learn(p *RefineParams, vectors *static.Vectors, lacks []Lack) {
	if len(lacks) == 0 {
		return
	}
	dim := vectors.Dim
	classes := len(lacks[0].Logits)
	if len(r.X) != dim || len(r.Y) != classes {
		*r = Refiner{X: make([]float32, dim), Y: make([]float32, classes), XX: make([]float32, dim*dim), YX: make([]float32, classes*dim)}
	}
	r.Fade(p.Memory / (p.Memory + float32(len(lacks))))
	const block = 16 // texts whose vectors stay in the cache together
	for some := range slices.Chunk(lacks, block) {
		r.add(vectors, some)
	}
	if r.Unfitted >= min(p.Most, r.Texts/p.OneIn) {
		r.fit(p)
	}
}

// Fade multiplies the weight of all texts so far by a factor.
func (r *Refiner) Fade(factor float32) {
	r.Texts *= factor
	for _, sums := range [][]float32{r.X, r.Y, r.XX, r.YX} {
		kernels.Scale(sums, factor)
	}
}

func (r *Refiner) add(vectors *static.Vectors, lacks []Lack) {
	var reader Reader
	var xs, ys []float32
	for _, lack := range lacks {
		x := embed(vectors, r.idf(vectors), reader.readTokens(lack.Text, vectors))
		kernels.AddScaled(r.X, 1, x)
		kernels.AddScaled(r.Y, 1, lack.Logits)
		xs = append(xs, x...)
		ys = append(ys, lack.Logits...)
	}
	addProducts(r.XX, xs, xs, len(lacks))
	addProducts(r.YX, ys, xs, len(lacks))
	r.Texts += float32(len(lacks))
	r.Unfitted += float32(len(lacks))
}

// addProducts adds aᵀ·b to sums, for two matrices with the same number of rows.
func addProducts(sums, a, b []float32, rows int) {
	width := len(a) / rows
	column := make([]float32, rows)
	product := make([]float32, len(b)/rows)
	for i := range width {
		for row := range column {
			column[row] = a[row*width+i]
		}
		kernels.Combine(product, column, b)
		kernels.AddScaled(sums[i*len(product):][:len(product)], 1, product)
	}
}

// idf goes by the vocabulary alone, so that a text's vector stays the same for as long as the sums last.
func (r *Refiner) idf(vectors *static.Vectors) []float32 {
	if r.tokenIDF == nil {
		r.tokenIDF = vocabularyIDF(vectors)
	}
	return r.tokenIDF
}

// fit goes on from the last one.
func (r *Refiner) fit(p *RefineParams) {
	const guessedTexts = 10 // that lack nothing, so that a few cannot set the bias
	dim := len(r.X)
	total := r.Texts + guessedTexts

	// The matrix is that of the centred vectors, with the penalty on its diagonal.
	matrix := slices.Clone(r.XX)
	var squares float32
	for i, x := range r.X {
		kernels.AddScaled(matrix[i*dim:][:dim], -x/total, r.X)
		squares += matrix[i*dim+i]
	}
	for i := range dim {
		matrix[i*dim+i] += p.Penalty * max(squares/r.Texts, 1e-3)
	}

	head := make([]float32, len(r.YX))
	copy(head, r.Head)
	bias := make([]float32, len(r.Y))
	for class, y := range r.Y {
		weights := head[class*dim:][:dim]
		target := slices.Clone(r.YX[class*dim:][:dim])
		kernels.AddScaled(target, -y/total, r.X)
		solve(weights, matrix, target, p.Rounds)
		bias[class] = (y - kernels.Dot(weights, r.X)) / total
	}
	r.Head = head
	r.Bias = bias
	r.Unfitted = 0
	r.model = nil
}

// solve moves w toward the solution of matrix·w = target, by conjugate gradients. It overwrites target.
func solve(w, matrix, target []float32, rounds int) {
	product := make([]float32, len(w))
	kernels.Dots(product, matrix, w)
	residual := target
	kernels.AddScaled(residual, -1, product)
	direction := slices.Clone(residual)
	square := kernels.Dot(residual, residual)
	for round := 0; round < rounds && square > 1e-10; round++ {
		kernels.Dots(product, matrix, direction)
		curve := kernels.Dot(direction, product)
		if curve <= 0 { // by rounding
			return
		}
		kernels.AddScaled(w, square/curve, direction)
		kernels.AddScaled(residual, -square/curve, product)
		before := square
		square = kernels.Dot(residual, residual)
		kernels.Scale(direction, square/before)
		kernels.AddScaled(direction, 1, residual)
	}
}

// Model returns what has been learned, or nil.
func (r *Refiner) Model(vectors *static.Vectors) *Model {
	if r.model == nil && vectors != nil && len(r.Head) > 0 && len(r.X) == vectors.Dim {
		noRows := make([]float32, 1+len(r.Bias))
		r.model = New(&Weights{Rows: noRows, Bias: r.Bias, Head: r.Head, IDF: r.idf(vectors)}, vectors)
	}
	return r.model
}

// Inherit maps it to another label set. Nothing is lacking of a new class.
func (r *Refiner) Inherit(classes learn.ClassMap) {
	if len(r.X) == 0 {
		return
	}
	r.Y = classes.Mean(r.Y)
	r.YX = classes.MeanColumns(r.YX)
	if len(r.Head) > 0 {
		r.Bias = classes.Mean(r.Bias)
		r.Head = classes.MeanColumns(r.Head)
	}
	r.model = nil
}
