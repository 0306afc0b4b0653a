package watch

import (
	"labeltide/learn"
)

// An Asker picks the one text of every 1/Share whose true label would help most: the closest call.
type Asker struct {
	Share float64 `cbor:"-"`

	Credit float64
	Best   *learn.Prediction
	Worth  float32
}

// Observe takes the next record, and now and then returns a text to ask about.
func (a *Asker) Observe(p *learn.Prediction) (ask *learn.Prediction) {
	if a.Share == 0 {
		return nil
	}
	if w := 1 - learn.Lead(p.Scores); a.Best == nil || w > a.Worth {
		a.Best, a.Worth = new(*p), w
	}
	if a.Credit += a.Share; a.Credit > 1-1e-9 {
		ask, a.Best, a.Credit = a.Best, nil, a.Credit-1
	}
	return ask
}
