package learn

import "slices"

// A ClassMap leads from the classes of one label set to those of the next. Several may merge into one, and a new class may
// come from none.
type ClassMap struct {
	To      []int // by old class: its new class, or NoClass if it was deleted
	Classes int   // how many there are now
	// Weights says how far each old class counts in a mean, from above 0 to 1. With nil all count fully.
	Weights []float32
}

// Sources returns the old classes that became a new one.
func (m ClassMap) Sources(class int) (old []int) {
	for from, to := range m.To {
		if to == class {
			old = append(old, from)
		}
	}
	return old
}

// Merges reports whether any class comes from several that count.
func (m ClassMap) Merges() bool {
	const beyondOne = 1.25
	return slices.Max(m.Sum(m.weights())) > beyondOne
}

func (m ClassMap) weights() []float32 {
	if m.Weights == nil {
		return slices.Repeat([]float32{1}, len(m.To))
	}
	return m.Weights
}

// Sum maps counts or shares. A merged class gets their sum, and a new one zero.
func (m ClassMap) Sum(old []float32) []float32 {
	sums := make([]float32, m.Classes)
	for from, to := range m.To {
		if to != NoClass {
			sums[to] += old[from]
		}
	}
	return sums
}

// Mean maps logits or weights. A merged class gets their mean, and a new one the mean of all that survive.
func (m ClassMap) Mean(old []float32) []float32 {
	means := make([]float32, m.Classes)
	weights := m.Sum(m.weights())
	var total, totalWeight float32
	for from, weight := range m.weights() {
		if to := m.To[from]; to != NoClass {
			means[to] += weight / weights[to] * old[from]
			total += weight * old[from]
			totalWeight += weight
		}
	}
	for class, weight := range weights {
		if weight == 0 && totalWeight > 0 {
			means[class] = total / totalWeight
		}
	}
	return means
}

// MeanRows is Mean for each row of a matrix (rows, old classes).
func (m ClassMap) MeanRows(old []float32) (rows []float32) {
	for row := range slices.Chunk(old, len(m.To)) {
		rows = append(rows, m.Mean(row)...)
	}
	return rows
}

// MeanColumns is Mean for each column of a matrix (old classes, columns).
func (m ClassMap) MeanColumns(old []float32) []float32 {
	width := len(old) / len(m.To)
	mapped := make([]float32, m.Classes*width)
	column := make([]float32, len(m.To))
	for i := range width {
		for class := range column {
			column[class] = old[class*width+i]
		}
		for class, value := range m.Mean(column) {
			mapped[class*width+i] = value
		}
	}
	return mapped
}

// A Damping has a factor for each class's score, which is below 1 for a class that little is known about. Nil leaves all alone.
type Damping []float32

// Apply scales scores, which then sum to 1 again.
func (d Damping) Apply(scores []float32) {
	if d == nil {
		return
	}
	var sum float32
	for class, factor := range d {
		scores[class] *= factor
		sum += scores[class]
	}
	for class := range scores {
		scores[class] /= sum
	}
}

// Reclass gives items their new classes in place, and drops those whose class was deleted.
func Reclass[T any](items []T, m ClassMap, classOf func(*T) *int) []T {
	for i := range items {
		class := classOf(&items[i])
		*class = m.To[*class]
	}
	return slices.DeleteFunc(items, func(item T) bool { return *classOf(&item) == NoClass })
}
