package scope

import (
	"math"
	"slices"
	"sync"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/subword"
)

type filter struct {
	params          *Params
	fitted          *fitted // or nil
	known           base.Known
	usualConfidence float32
}

// A reader is scratch memory for one goroutine.
type reader struct {
	subword.Reader
	closeness, byEmbedding []float32 // by column
	direction              []float32
	slots                  []uint16
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func (f *filter) Apply(batch []learn.Prediction) {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	for i := range batch {
		if p := &batch[i]; p.Class != learn.NoClass && f.isUnlike(p, r) {
			p.Undecided = learn.Unlike
		}
	}
}

func (f *filter) isUnlike(p *learn.Prediction, r *reader) bool {
	if v, isKnown := f.known.LookUp(p); isKnown && (v.IsNone() || len(v.Yes) > 0) {
		return v.IsNone()
	}
	if f.fitted == nil || p.IsSettled {
		p.Inside = f.params.MetInside
		return false
	}
	ruler := f.fitted.measure(p, r)
	own := r.closeness[p.Class]
	toNones := slices.Max(r.closeness[len(p.Scores):])
	if len(ruler.Limits) == 0 || ruler.Limits[p.Class] == noLimit {
		p.Inside = f.params.MetInside
		return false
	}
	r.slots = slotsOf(r.slots, p.Doc)
	p.Inside = (own + meanUsage(f.fitted.Usage, r.slots) - ruler.Limits[p.Class]) / ruler.Spread
	doubt := f.params.ConfidenceSay * float32(max(0, -math.Log(float64(p.Confidence()/f.usualConfidence))))
	return p.Inside < doubt || toNones > max(0, own)
}

// measure leaves a text's closeness to each column in the reader, but for its usage, and returns the ruler for that.
func (f *fitted) measure(p *learn.Prediction, r *reader) *ruler {
	columns := len(f.Words.Bias)
	r.closeness = slices.Grow(r.closeness[:0], columns)[:columns]
	allowed := p.Allowed()
	f.words.Logits(r.closeness, &r.Reader, allowed.Whole(), p.Doc)
	if len(f.ByBoth.Limits) == 0 || len(p.Embedding) < len(f.Mean) {
		return &f.ByWords
	}
	r.addCosines(f.Centred, p.Embedding[:len(f.Mean)], f.Mean)
	r.addCosines(f.Whole, p.Embedding[:len(f.Mean)], nil)
	return &f.ByBoth
}

func (r *reader) addCosines(columns, embedding, mean []float32) {
	r.direction = direction(r.direction, embedding, mean)
	r.byEmbedding = slices.Grow(r.byEmbedding[:0], len(r.closeness))[:len(r.closeness)]
	kernels.Dots(r.byEmbedding, columns, r.direction)
	kernels.AddScaled(r.closeness, 1, r.byEmbedding)
}
