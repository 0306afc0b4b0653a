package watch

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
)

// An Asker picks the one text of every 1/Share whose true label would help most: the closest call, unless its embedding
// is much like that of a text that was asked about lately.
type Asker struct {
	Share float64 `cbor:"-"`

	Credit float64           `cbor:"Credit"`
	Best   *learn.Prediction `cbor:"Best"`
	Worth  float32           `cbor:"Worth"`
	All    Sample            `cbor:"All"`   // of embeddings
	Asked  [][]float32       `cbor:"Asked"` // the last ones, centred
}

// Observe takes the next record, and now and then returns a text to ask about.
func (a *Asker) Observe(p *learn.Prediction) (ask *learn.Prediction) {
	const remembered, enough = 64, 10_000
	if a.Share == 0 {
		return nil
	}
	if len(p.Embedding) > 0 && (a.All.N < enough || len(a.All.Sum) != len(p.Embedding)) {
		a.All.addEmbedding(p.Embedding)
	}
	if w := 1 - p.Lead(); a.Best == nil || w > a.Worth {
		w *= a.novelty(p)
		if a.Best == nil || w > a.Worth {
			a.Best = new(*p)
			a.Worth = w
		}
	}
	a.Credit += a.Share
	if a.Credit > 1-1e-9 {
		ask = a.Best
		a.Best = nil
		a.Credit--
		if len(ask.Embedding) > 0 {
			a.Asked = append(a.Asked[max(0, len(a.Asked)-remembered):], a.centred(ask.Embedding))
		}
	}
	return ask
}

func (a *Asker) centred(embedding []float32) []float32 {
	x := slices.Clone(embedding)
	if len(a.All.Sum) == len(x) {
		kernels.AddScaled(x, float32(-1/a.All.N), a.All.Sum)
	}
	kernels.Scale(x, float32(1/math.Sqrt(float64(kernels.Dot(x, x))+1e-12)))
	return x
}

func (a *Asker) novelty(p *learn.Prediction) float32 {
	var nearest float32
	if len(p.Embedding) > 0 {
		x := a.centred(p.Embedding)
		for _, asked := range a.Asked {
			if len(asked) == len(x) {
				nearest = max(nearest, kernels.Dot(x, asked))
			}
		}
	}
	return 1 - nearest*nearest
}
