package scope

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn/method/base"
	"labeltide/learn/ngram"
	"labeltide/learn/static"
	"labeltide/learn/subword"
)

// fitted is what a checkpoint holds of the filter. It is immutable. It has a column for each class, then one for all the texts that
// were taught as having none, and then one for each of the newest of those.
type fitted struct {
	Words   *subword.Weights `cbor:"Words"` // whose logits are the closeness to each column
	Usage   ngram.Table      `cbor:"Usage"` // by slot: what a word adds to the closeness to every column
	ByWords ruler            `cbor:"ByWords"`

	// These are empty without embeddings.
	Mean    ngram.Table `cbor:"Mean"`
	Centred ngram.Table `cbor:"Centred"` // (columns, dim): for embeddings less the mean, which tell the classes apart
	Whole   ngram.Table `cbor:"Whole"`   // the same for embeddings as they are, which also know the domain
	ByBoth  ruler       `cbor:"ByBoth"`

	words *subword.Model // nil until it first serves
}

func (f *fitted) serving(vectors *static.Vectors) *fitted {
	if f != nil && f.words == nil {
		f.words = subword.NewPacked(f.Words, vectors)
	}
	return f
}

// A ruler says how close a text should be to its class.
type ruler struct {
	Limits []float32 `cbor:"Limits"` // by class; empty if there are none
	Spread float32   `cbor:"Spread"` // the standard deviation of the closeness
}

// noLimit is that of a class with too few texts.
const noLimit = -1e9

// A member is one text's part in the mean of one column.
type member struct {
	text, column int
	weight       float32
	isTrue       bool    // the text has a true label for the column
	isNone       bool    // the column is no class
	measured     float32 // against the other texts, by the latest measure
	closeness    float32 // by all measures so far
}

func (l *Layer) fit() {
	l.truth.NoteFit()
	l.state.Unfitted = 0
	l.state.Fitted = nil
	l.filter = nil
	held, members, columns := l.members()
	if len(members) == 0 {
		return
	}
	texts := make([]string, len(held))
	for i, t := range held {
		texts[i] = t.Text
	}
	design := subword.NewDesign(texts, columns, l.env.Vectors, l.params.Lengths)
	sparse := sparseMeans(design, members, columns)
	l.addMeasure(sparse, members, 1)
	var head []float32
	if l.env.Vectors != nil {
		head = denseMeans(design.Dense, members, columns)
		l.addMeasure(head, members, l.params.VectorSay)
	}
	f := &fitted{Words: design.Weights(sparse, head, make([]float32, columns)), Usage: usageOf(texts, members)}
	l.addMeasure(f.Usage, members, l.params.UsageSay)
	f.ByWords = l.fitRuler(members)
	l.fitEmbeddings(f, held, members, columns)
	l.state.Fitted = f
}

// members returns the true labels and the texts of the stream, and their parts in the columns.
func (l *Layer) members() (held []*base.JudgedText, members []member, columns int) {
	held = slices.Clone(l.truth.Examples)
	columns = l.classes + 1
	isJudged := map[uint64]bool{}
	for i, t := range slices.Backward(held) {
		isJudged[t.Key] = true
		for _, class := range t.Verdict.Yes {
			members = append(members, member{text: i, column: class, weight: 1, isTrue: true})
		}
		if !t.Verdict.IsNone() {
			continue
		}
		members = append(members, member{text: i, column: l.classes, weight: 1, isNone: true})
		if columns <= l.classes+l.params.MostNones {
			members = append(members, member{text: i, column: columns, weight: 1, isNone: true})
			columns++
		}
	}
	for i := range l.state.Met {
		if t := &l.state.Met[i].JudgedText; !isJudged[t.Key] {
			members = append(members, member{text: len(held), column: t.Verdict.Yes[0], weight: l.params.MetWeight})
			held = append(held, t)
		}
	}
	return held, members, columns
}

// addMeasure adds the latest measure to the members' closeness, at a standard deviation of say, and scales its weights likewise.
func (l *Layer) addMeasure(weights []float32, members []member, say float32) {
	const leastSquare = 1e-5
	var n, sum, squares float64
	for _, m := range members {
		if !m.isNone {
			n++
			sum += float64(m.measured)
			squares += float64(m.measured) * float64(m.measured)
		}
	}
	scale := say
	if n >= float64(l.params.LeastTrials) {
		scale /= float32(math.Sqrt(max(leastSquare, squares/n-sum*sum/n/n)))
	}
	kernels.Scale(weights, scale)
	for i := range members {
		members[i].closeness += scale * members[i].measured
	}
}

// sparseMeans returns the direction of each column's words (rows, columns), and measures the members.
func sparseMeans(design subword.Design, members []member, columns int) []float32 {
	sums := make([]float32, design.Rows()*columns)
	for _, m := range members {
		rows, values := design.Sparse(m.text)
		for i, row := range rows {
			sums[int(row)*columns+m.column] += m.weight * values[i]
		}
	}
	squares := make([]float32, columns)
	for row := range slices.Chunk(sums, columns) {
		for column, sum := range row {
			squares[column] += sum * sum
		}
	}
	for n := range members {
		m := &members[n]
		rows, values := design.Sparse(m.text)
		var dot float32
		for i, row := range rows {
			dot += values[i] * sums[int(row)*columns+m.column]
		}
		m.measured = m.toOthers(dot, kernels.Dot(values, values), squares[m.column])
	}
	for column, square := range squares {
		squares[column] = inverseRoot(square)
	}
	for row := range slices.Chunk(sums, columns) {
		for column, scale := range squares {
			row[column] *= scale
		}
	}
	return sums
}

// denseMeans returns the direction of each column's vectors (columns, dim), and measures the members.
func denseMeans(vectorOf func(text int) []float32, members []member, columns int) []float32 {
	dim := len(vectorOf(members[0].text))
	sums := make([]float32, columns*dim)
	for _, m := range members {
		kernels.AddScaled(sums[m.column*dim:][:dim], m.weight, vectorOf(m.text))
	}
	for n := range members {
		m := &members[n]
		x, sum := vectorOf(m.text), sums[m.column*dim:][:dim]
		m.measured = m.toOthers(kernels.Dot(x, sum), kernels.Dot(x, x), kernels.Dot(sum, sum))
	}
	for sum := range slices.Chunk(sums, dim) {
		kernels.Scale(sum, inverseRoot(kernels.Dot(sum, sum)))
	}
	return sums
}

// toOthers returns the length of a member's vector x along the sum of the others, given x·s, x·x and s·s for the sum s of all.
func (m *member) toOthers(dot, square, sumSquare float32) float32 {
	others := sumSquare - 2*m.weight*dot + m.weight*m.weight*square
	return (dot - m.weight*square) * inverseRoot(others)
}

// inverseRoot is finite for a square of zero.
func inverseRoot(square float32) float32 { return float32(1 / math.Sqrt(max(1e-4, float64(square)))) }

// fitEmbeddings adds what the encoder says, for the texts that it has read.
func (l *Layer) fitEmbeddings(f *fitted, held []*base.JudgedText, members []member, columns int) {
	members = slices.DeleteFunc(members, func(m member) bool { return len(held[m.text].Embedding) == 0 })
	if len(members) == 0 {
		return
	}
	f.Mean = make([]float32, l.env.Encoder.Hidden) // A classifier's logits may follow.
	embedding := func(text int) []float32 { return held[text].Embedding[:len(f.Mean)] }
	for _, m := range members {
		kernels.AddScaled(f.Mean, 1/float32(len(members)), embedding(m.text))
	}
	f.Centred = denseMeans(func(text int) []float32 { return direction(nil, embedding(text), f.Mean) }, members, columns)
	l.addMeasure(f.Centred, members, l.params.CentredSay)
	f.Whole = denseMeans(func(text int) []float32 { return direction(nil, embedding(text), nil) }, members, columns)
	l.addMeasure(f.Whole, members, l.params.WholeSay)
	f.ByBoth = l.fitRuler(members)
}

// direction returns an embedding less a mean, which may be nil, with a length of 1, in room.
func direction(room, embedding, mean []float32) []float32 {
	x := room[:0]
	x = append(x, embedding...)
	if mean != nil {
		kernels.AddScaled(x, -1, mean)
	}
	kernels.Scale(x, inverseRoot(kernels.Dot(x, x)))
	return x
}

// fitRuler goes by the true labels, or by the stream if they are too few.
func (l *Layer) fitRuler(members []member) ruler {
	p := &l.params
	sizes := make([]int, l.classes)
	for _, m := range members {
		if !m.isNone {
			sizes[m.column]++
		}
	}
	trials := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.isNone || sizes[m.column] < p.LeastTexts })
	if ofTruth := slices.DeleteFunc(slices.Clone(trials), func(m member) bool { return !m.isTrue }); len(ofTruth) >= p.LeastTrials {
		trials = ofTruth
	}
	if len(trials) < p.LeastTrials {
		return ruler{}
	}

	// Some classes are closer-knit than others, so each has a usual closeness, and all share the spread around that.
	var mean float32
	for _, m := range trials {
		mean += m.closeness / float32(len(trials))
	}
	usual := slices.Repeat([]float32{p.HalfOwn * mean}, l.classes)
	counts := slices.Repeat([]float32{p.HalfOwn}, l.classes)
	for _, m := range trials {
		usual[m.column] += m.closeness
		counts[m.column]++
	}
	gaps := make([]float32, len(trials))
	for i, m := range trials {
		gaps[i] = m.closeness - usual[m.column]/counts[m.column]
	}
	slices.Sort(gaps)
	r := ruler{Spread: 1 / inverseRoot(kernels.Dot(gaps, gaps)/float32(len(gaps))), Limits: slices.Repeat([]float32{noLimit}, l.classes)}
	for class, size := range sizes {
		if size >= p.LeastTexts {
			r.Limits[class] = usual[class]/counts[class] + gaps[int(p.Beyond*float32(len(gaps)))]
		}
	}
	return r
}
