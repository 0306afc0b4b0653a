package ngram

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
)

// eachHeir calls visit with the rows of another space that a row's features fall into. A row is the top bits of a hash, so
// in a smaller space neighbours join, and in a larger one a row splits into neighbours.
func (s Space) eachHeir(row int, to Space, visit func(heir int)) {
	if to.Bits <= s.Bits {
		visit(row >> (s.Bits - to.Bits))
		return
	}
	more := to.Bits - s.Bits
	for heir := row << more; heir < (row+1)<<more; heir++ {
		visit(heir)
	}
}

// Inherit returns weights for another label set, which give the classes that survive about the logits that they had.
func (t Table) Inherit(classes learn.ClassMap) Table {
	if len(t) == 0 {
		return nil
	}
	from := NewSpace(len(classes.To))
	to := NewSpace(classes.Classes)
	weights := to.newWeights()
	old := make([]float32, from.Classes)
	for row := range from.rows() {
		copy(old[1:], t.row(uint32(row), from.Classes-1))
		if isZero(old) {
			continue
		}
		byClass := classes.Mean(old)
		from.eachHeir(row, to, func(heir int) { weights.add(uint32(heir), 1, byClass) })
	}
	return weights
}

func isZero(x []float32) bool {
	return !slices.ContainsFunc(x, func(value float32) bool { return value != 0 })
}

// Inherit returns the counts for another label set, in which the classes have a mix.
func (c *Counts) Inherit(classes learn.ClassMap, mix []float32) *Counts {
	next := c.inheritTallies(classes)
	if next.Unit != 0 {
		next.makeWeights(mix)
	}
	next.trustOther(c.trustedCounts().inheritTallies(classes))
	return next
}

func (c *Counts) inheritTallies(classes learn.ClassMap) *Counts {
	from := c.Space
	to := NewSpace(classes.Classes)
	next := NewCounts(to)
	c.unpack()
	if c.Unit == 0 {
		return next
	}
	next.Unit = 1
	after := Table(kernels.Large(to.rows() * 2 * to.Classes))
	// A row that splits shares its counts out, so that they add up again if the rows are joined later.
	share := c.Unit * min(1, float32(from.rows())/float32(to.rows()))
	for row := range from.rows() {
		old := c.Tallies.row(c.Index.place(uint32(row)), from.Classes)
		from.eachHeir(row, to, func(heir int) {
			tally := after.row(uint32(heir), 2*to.Classes)
			for oldClass, class := range classes.To {
				if class != learn.NoClass {
					observed, expected := unpackTally(old[oldClass])
					tally[class] += share * observed
					tally[to.Classes+class] += share * expected
				}
			}
		})
	}
	met := newRowSet(to.rows())
	met.addNonZero(after, 2*to.Classes)
	next.Index = emptyIndex(to).with(met)
	next.Tallies = packTallies(next.Index.pick(after, 2*to.Classes), to.Classes)
	return next
}

// Inherit returns the lessons for another label set.
func (l *Lessons) Inherit(classes learn.ClassMap) Lessons {
	from := l.Space
	to := NewSpace(classes.Classes)
	next := Lessons{Space: to, Weights: l.Weights.Inherit(classes)}
	if len(next.Weights) == 0 {
		return next
	}
	next.Texts = make([]uint8, to.rows())
	for row, texts := range l.Texts {
		from.eachHeir(row, to, func(heir int) { next.Texts[heir] = max(next.Texts[heir], texts) })
	}
	if to.Bits > from.Bits { // The rows of a past lesson do not say which of their heirs it has.
		return next
	}
	for _, lesson := range l.Recent {
		probs := classes.Sum(lesson.Probs)
		var survives float32
		for _, p := range probs {
			survives += p
		}
		if survives < 0.5 {
			continue
		}
		kernels.Scale(probs, 1/survives)
		features := lesson.Clone()
		for i := range features.Rows {
			features.Rows[i] >>= from.Bits - to.Bits
		}
		heir := Lesson{Features: features, Probs: probs}
		if len(lesson.Anchor) > 0 {
			heir.Anchor = classes.Mean(lesson.Anchor)
		}
		next.Recent = append(next.Recent, heir)
	}
	return next
}
