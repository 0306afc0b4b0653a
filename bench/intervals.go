package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
	"labeltide/learn/estimate"
)

// benchIntervals draws many samples from each stream as the default model answered it, and counts the intervals that hold the
// whole stream's true shares and accuracy.
func benchIntervals() {
	fmt.Println("\n| Stream | Labels | Accuracy held | Shares held | The least held | Width | Unevenly: accuracy held | Shares held | Without strata |")
	fmt.Println("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	for _, s := range intervalStreams {
		p := s.answered()
		for _, size := range []int{50, 200, 500} {
			even := p.simulate(size, evenly, true)
			uneven := p.simulate(size, unevenly, true)
			blind := p.simulate(size, unevenly, false)
			fmt.Printf("| %s | %d | %.1f | %.1f | %.1f | %.2f | %.1f | %.1f | %.1f |\n", s.name, size,
				even.accuracy, meanOf(even.shares), slices.Min(even.shares), even.width, uneven.accuracy, meanOf(uneven.shares), meanOf(blind.shares))
		}
	}
}

type intervalStream struct {
	name     string
	labelled int
	flags    []string
}

var intervalStreams = []intervalStream{
	{"yelp", 700, nil}, {"imdb", 700, nil}, {"sst2", 700, nil}, {"sentiment140", 500, nil}, {"amazon_cameras", 500, nil},
	{"tweets_german", 500, nil}, {"tweets_spanish", 500, nil}, {"covid_vaccine", 1742, nil}, {"climate", 1000, nil},
	{"tweet_topic", 500, nil}, {"tweet_emotion", 300, nil}, {"clinc", 1500, nil}, {"go_emotions", 3000, []string{"--multi-label"}},
}

// A population is a stream's rows after those that taught, in equal periods that stand for days.
type population struct {
	isRight []bool
	draws   [][]estimate.Draw // (labels, rows)
}

const populationDays = 30

func (s intervalStream) answered() *population {
	opened := must(os.Open(filepath.Join(*streams, s.name+".jsonl.zst")))
	defer opened.Close()
	shape := record.DefaultShape()
	shape.MultiLabel = true // Every label is then in a list.
	var rows []record.Record
	check(file.Read(background, opened.Name(), opened, file.Options{Shape: shape}, func(records []record.Record) error {
		rows = append(rows, records...)
		return nil
	}))
	var taught []byte
	for i := range rows[:s.labelled] {
		taught = record.AppendRecord(taught, &rows[i])
	}
	rows = rows[s.labelled:]
	args := append([]string{"classify", "--labelled", writeScratch("taught.jsonl", taught), writeRecords("texts.jsonl", rows, false)}, s.flags...)
	return newPopulation(rows, must(exec.CommandContext(background, *binary, args...).Output()))
}

func newPopulation(rows []record.Record, results []byte) *population {
	var labels []string
	for i := range rows {
		labels = append(labels, rows[i].Labels...)
	}
	slices.Sort(labels)
	labels = slices.Compact(labels)

	p := &population{draws: make([][]estimate.Draw, len(labels))}
	for line := range bytes.Lines(results) {
		var result struct {
			Label  string
			Labels []string
			Scores map[string]float64
		}
		check(json.Unmarshal(line, &result))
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
	return p
}

// A labeller picks a place in a stream, from 0 to 1.
type labeller func(*rand.Rand) float64

func evenly(random *rand.Rand) float64 { return random.Float64() }

// unevenly spends half of the labels on the last tenth of the days, beside their share of the rest.
func unevenly(random *rand.Rand) float64 {
	if random.IntN(2) == 0 {
		return 0.9 + 0.1*random.Float64()
	}
	return random.Float64()
}

// A coverage has percentages of the intervals that held the truth.
type coverage struct {
	accuracy float64
	shares   []float64 // by label
	width    float64   // of the shares' intervals, beside Wilson's from the same sample
}

// simulate draws with replacement, so that a short stream does not flatter the intervals.
func (p *population) simulate(size int, pick labeller, withStrata bool) coverage {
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

	c := coverage{shares: make([]float64, len(p.draws))}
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
		c.accuracy += held(design.Interval(rate), accuracy)
		for class := range p.draws {
			var hits float64
			for i, row := range drawn {
				draws[i] = p.draws[class][row]
				hits += oneIf(draws[i].Has)
			}
			share := design.Share(draws, meanScores[class])
			c.shares[class] += held(share, shares[class])
			widths += share.High - share.Low
			widthsAlone += wilsonWidth(hits, float64(size))
		}
	}
	c.width = widths / widthsAlone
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

func meanOf(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}
