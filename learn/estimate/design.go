package estimate

import "math"

// A Design weighs a sample's draws, so that a period with many labels counts for no more than its records.
type Design struct {
	// Weights has each draw's share of the records that the sample speaks for. They sum to 1.
	Weights []float64
	// Unsampled is the share of all records that lie in long runs of periods without a draw.
	Unsampled float64
}

const (
	// A run of periods is cut where its two parts' rates of labelling differ by this G statistic, or three standard deviations.
	unevenRates = 9
	// Otherwise it is cut only into parts with so many draws. Smaller ones would have weights that are mostly noise.
	leastDraws = 25
	// The feed's errors in periods without a draw are taken to differ from the sample's by this many standard deviations of
	// one draw. For a feed that is right four times in five, the interval then allows for 40 points either way.
	unsampledShift = 0.5
)

// Even is the design of so many draws that all had the same chance.
func Even(draws int) Design { return Stratify([]float64{float64(draws)}, make([]int, draws)) }

// Stratify weighs draws by when their records were written. records counts those of consecutive periods, such as days, and
// periodOf has each draw's. Periods are joined into strata where they have few draws, and were labelled at about one rate.
func Stratify(records []float64, periodOf []int) Design {
	periods := make([]tally, len(records))
	for _, period := range periodOf {
		periods[period].draws++
	}
	for i := range periods {
		periods[i].records = max(records[i], periods[i].draws) // A draw is a record, also if the count has missed it.
	}

	var recordsPerDraw []float64 // by period
	var sampled, unsampled float64
	for _, stratum := range strata(periods) {
		sum := total(stratum)
		if sum.draws == 0 {
			unsampled += sum.records
		} else {
			sampled += sum.records
		}
		for range stratum {
			recordsPerDraw = append(recordsPerDraw, sum.records/max(1, sum.draws))
		}
	}
	d := Design{Weights: make([]float64, len(periodOf)), Unsampled: unsampled / max(1, sampled+unsampled)}
	for i, period := range periodOf {
		d.Weights[i] = recordsPerDraw[period] / sampled
	}
	return d
}

// A tally is that of a period, or of a run of them.
type tally struct{ records, draws float64 }

func total(periods []tally) (sum tally) {
	for _, p := range periods {
		sum.records += p.records
		sum.draws += p.draws
	}
	return sum
}

// strata cuts periods into runs. It looks only at how many draws they have, never at what those say.
func strata(periods []tally) [][]tally {
	cut := bestCut(periods)
	if cut == 0 {
		return [][]tally{periods}
	}
	return append(strata(periods[:cut]), strata(periods[cut:])...)
}

// bestCut returns where the rate of labelling changes most, of the places that are worth a cut, or 0.
func bestCut(periods []tally) (cut int) {
	whole := total(periods)
	var before tally
	most := -1.0
	for i := 1; i < len(periods); i++ {
		before.records += periods[i-1].records
		before.draws += periods[i-1].draws
		after := tally{records: whole.records - before.records, draws: whole.draws - before.draws}
		g := 2 * (surprise(before, whole) + surprise(after, whole))
		isWorthIt := g > unevenRates || min(before.draws, after.draws) >= leastDraws
		if isWorthIt && g > most {
			cut = i
			most = g
		}
	}
	return cut
}

// surprise is a part's term in the G statistic.
func surprise(part, whole tally) float64 {
	if part.draws == 0 {
		return 0
	}
	expected := whole.draws * part.records / whole.records
	return part.draws * math.Log(part.draws/expected)
}

// doubt is the variance that the unsampled records add, as a multiple of one draw's.
func (d Design) doubt() float64 {
	shift := unsampledShift * d.Unsampled
	return shift * shift
}

// A Rate counts the hits among some of a sample's draws: all of them for an accuracy, or those that were given a label for its
// precision. Its zero value is empty.
type Rate struct {
	Count                int
	hits, weight, square float64
}

// Add counts a draw, with its weight in the design or any multiple of that.
func (r *Rate) Add(weight float64, isHit bool) {
	r.Count++
	r.weight += weight
	r.square += weight * weight
	if isHit {
		r.hits += weight
	}
}

// Join takes in the draws of another rate.
func (r *Rate) Join(other Rate) {
	r.Count += other.Count
	r.hits += other.hits
	r.weight += other.weight
	r.square += other.square
}

// Interval estimates the rate among all the records that are like its draws.
func (d Design) Interval(r Rate) Interval {
	if r.Count == 0 {
		return Proportion(0, 0)
	}
	worth := r.weight * r.weight / r.square // Kish's effective size
	return bounded(r.hits/r.weight, worth, d.doubt(), r.Count)
}
