package main

import (
	"fmt"
	"os/exec"
	"slices"

	"labeltide/bench/coverage"
)

// benchIntervals draws many samples from each stream as the default model answered it, and counts the intervals that hold the
// whole stream's true shares and accuracy.
func benchIntervals() {
	fmt.Println("\n| Stream | Labels | Accuracy held | Shares held | The least held | Width | Unevenly: accuracy held | Shares held | Without strata |")
	fmt.Println("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	for _, s := range intervalStreams {
		p := s.answered()
		for _, size := range []int{50, 200, 500} {
			even := p.Simulate(size, coverage.Evenly, true)
			uneven := p.Simulate(size, coverage.Unevenly, true)
			blind := p.Simulate(size, coverage.Unevenly, false)
			fmt.Printf("| %s | %d | %.1f | %.1f | %.1f | %.2f | %.1f | %.1f | %.1f |\n", s.name, size,
				even.Accuracy, meanOf(even.Shares), slices.Min(even.Shares), even.Width, uneven.Accuracy, meanOf(uneven.Shares), meanOf(blind.Shares))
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

func (s intervalStream) answered() *coverage.Population {
	rows := readLabelLists(s.name)
	taught, rows := writeRecords("taught.jsonl", rows[:s.labelled], true), rows[s.labelled:]
	args := append([]string{"classify", "--labelled", taught, writeRecords("texts.jsonl", rows, false)}, s.flags...)
	return must(coverage.NewPopulation(rows, must(exec.CommandContext(background, *binary, args...).Output())))
}

func meanOf(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}
