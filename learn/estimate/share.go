package estimate

// A Draw is what a sampled record says of one label.
type Draw struct {
	Score float64 // that the model gave the label, before it knew the truth
	Has   bool    // the label, in truth
}

// Two priors keep a small sample from trusting the scores too much or too little. Both are in units of squared error, in which a
// record that the model has wholly wrong counts as 1.
const (
	// The scores' weight starts at 1, which is right for a calibrated model.
	calibratedPrior = 0.25
	// So much error is taken to be there, although the sample has not shown it. Without it, a label that is rare or seldom
	// mistaken would get an interval of no width.
	unseenError = 1
)

// Share estimates a label's true share by prediction-powered inference with power tuning (PPI++):
//
//	share = mean of the truth in the sample + λ × (mean score of all records − mean score in the sample)
//
// λ is the slope of the truth on the scores. It is near 0 for scores that say nothing, which leaves the sample's own estimate.
// There is a draw for each of the design's weights.
func (d Design) Share(draws []Draw, meanScore float64) Interval {
	if len(draws) == 0 {
		return Proportion(0, 0)
	}
	m := d.momentsOf(draws)
	lambda := max(0, (m.products+calibratedPrior)/(m.scoreSquares+calibratedPrior))
	gap := meanScore - m.score
	share := m.truth + lambda*gap

	// The part of the truth's variance that the scores leave. λ was fitted to the same draws, which hides one draw's worth.
	residual := m.truthSquares - 2*lambda*m.products + lambda*lambda*m.scoreSquares
	residual *= m.size / max(1, m.size-1)
	unexplained := (residual + unseenError) / (m.truthSquares + unseenError)
	// An error in λ counts for more, the further the sample's scores are from the feed's.
	leverage := gap * gap / (m.scoreSquares + calibratedPrior)
	worth := 1 / (unexplained * (1/m.size + leverage))
	return bounded(share, worth, d.doubt(), len(draws))
}

// The moments of a weighted sample, as if it were a plain one of its effective size.
type moments struct {
	size         float64
	truth, score float64 // means
	// Sums over the deviations from those means.
	truthSquares, scoreSquares, products float64
}

func (d Design) momentsOf(draws []Draw) (m moments) {
	var squaredWeights float64
	for i, draw := range draws {
		weight := d.Weights[i]
		squaredWeights += weight * weight
		m.truth += weight * draw.truth()
		m.score += weight * draw.Score
	}
	m.size = 1 / squaredWeights
	for i, draw := range draws {
		weight := d.Weights[i] * m.size
		truth := draw.truth() - m.truth
		score := draw.Score - m.score
		m.truthSquares += weight * truth * truth
		m.scoreSquares += weight * score * score
		m.products += weight * truth * score
	}
	return m
}

func (d Draw) truth() float64 {
	if d.Has {
		return 1
	}
	return 0
}
