package sentistream

// A threshold is SentiStream's algorithm 2, for any number of classes. A class that the model has yet to learn gets a
// bar near lower, and one that it has learned gets a bar near lower+upper.
type threshold struct {
	Lower  float32   `cbor:"Lower"` // α and β
	Upper  float32   `cbor:"Upper"`
	Effect []float32 `cbor:"Effect"` // λ, by class
}

// adapt sets each class's learning effect from a step's pseudo-labels.
func (t *threshold) adapt(votes []vote) {
	sure := make([]float32, len(t.Effect))
	var unsure float32
	for _, v := range votes {
		if v.confidence > t.Lower+t.Upper {
			sure[v.class]++
		} else {
			unsure++
		}
	}
	if int(unsure) == len(votes) {
		return
	}
	delta := unsure
	for _, n := range sure {
		delta = max(delta, n)
	}
	for class, n := range sure {
		t.Effect[class] = n / delta / (2 - n/delta)
	}
}

func (t *threshold) bar(class int) float32 { return t.Lower + t.Upper*t.Effect[class] }

func (t *threshold) accepts(v vote) bool { return v.confidence >= t.bar(v.class) }
