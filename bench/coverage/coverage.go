// Package coverage counts how often the intervals of learn/estimate hold the truth, on samples of a stream whose labels are all known.
package coverage

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/record"
	"labeltide/learn/estimate"
)

// A Population is a stream's rows after those that taught, in equal periods that stand for days.
type Population struct {
	isRight []bool
	draws   [][]estimate.Draw // (labels, rows)
}

const populationDays = 30

// NewPopulation takes rows with lists of true labels, and their results as JSON Lines.
func NewPopulation(rows []record.Record, results []byte) (*Population, error) {
	var labels []string
	for i := range rows {
		labels = append(labels, rows[i].Labels...)
	}
	slices.Sort(labels)
	labels = slices.Compact(labels)

	p := &Population{draws: make([][]estimate.Draw, len(labels))}
	for line := range bytes.Lines(results) {
		var result struct {
			Label  string
			Labels []string
			Scores map[string]float64
		}
		if err := json.Unmarshal(line, &result); err != nil {
			return nil, err
		}
		if result.Labels == nil {
			result.Labels = []string{result.Label}
		}
		truth := slices.Sorted(slices.Values(rows[len(p.isRight)].Labels))
		p.isRight = append(p.isRight, slices.Equal(truth, slices.Sorted(slices.Values(result.Labels))))
		for class, label := range labels {
			draw := estimate.Draw{Has: slices.Contains(truth, label)}
			if score := result.Scores[label]; score >= wire.LeastScore { // as a feed stores them
				draw.Score = score
			}
			p.draws[class] = append(p.draws[class], draw)
		}
	}
	return p, nil
}

// A Labeller picks a place in a stream, from 0 to 1.
type Labeller func(*rand.Rand) float64

// Evenly gives every row the same chance.
func Evenly(random *rand.Rand) float64 { return random.Float64() }

// Unevenly spends half of the labels on the last tenth of the days, beside their share of the rest.
func Unevenly(random *rand.Rand) float64 {
	if random.IntN(2) == 0 {
		return 0.9 + 0.1*random.Float64()
	}
	return random.Float64()
}

// Held has percentages of the intervals that held the truth.
type Held struct {
	Accuracy float64
	Shares   []float64 // by label
	Width    float64   // of the shares' intervals, beside Wilson's from the same sample
}

// Simulate draws with replacement, so that a short stream does not flatter the intervals.
func (p *Population) Simulate(size int, pick Labeller, withStrata bool) Held {
	const simulations = 4000
	rows := len(p.isRight)
	dayOf := func(row int) int { return row * populationDays / rows }
	records := make([]float64, populationDays)
	var accuracy float64
	for row, isRight := range p.isRight {
		records[dayOf(row)]++
		accuracy += oneIf(isRight) / float64(rows)
	}
	shares := make([]float64, len(p.draws))
	meanScores := make([]float64, len(p.draws))
	for class, draws := range p.draws {
		for _, draw := range draws {
			shares[class] += oneIf(draw.Has) / float64(rows)
			meanScores[class] += draw.Score / float64(rows)
		}
	}

	c := Held{Shares: make([]float64, len(p.draws))}
	held := func(i estimate.Interval, truth float64) float64 {
		return 100 * oneIf(i.Low <= truth && truth <= i.High) / simulations
	}
	var widths, widthsAlone float64
	random := rand.New(rand.NewPCG(1, uint64(size)))
	drawn := make([]int, size)
	days := make([]int, size)
	draws := make([]estimate.Draw, size)
	for range simulations {
		for i := range drawn {
			drawn[i] = int(pick(random) * float64(rows))
			days[i] = dayOf(drawn[i])
		}
		design := estimate.Even(size)
		if withStrata {
			design = estimate.Stratify(records, days)
		}
		var rate estimate.Rate
		for i, row := range drawn {
			rate.Add(design.Weights[i], p.isRight[row])
		}
		c.Accuracy += held(design.Interval(rate), accuracy)
		for class := range p.draws {
			var hits float64
			for i, row := range drawn {
				draws[i] = p.draws[class][row]
				hits += oneIf(draws[i].Has)
			}
			share := design.Share(draws, meanScores[class])
			c.Shares[class] += held(share, shares[class])
			widths += share.High - share.Low
			widthsAlone += wilsonWidth(hits, float64(size))
		}
	}
	c.Width = widths / widthsAlone
	return c
}

// wilsonWidth is that of the narrowest of the usual 95% intervals for a sample alone.
func wilsonWidth(hits, n float64) float64 {
	const z = 1.959964
	return 2 * z * math.Sqrt(hits*(n-hits)/n+z*z/4) / (n + z*z)
}

func oneIf(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
