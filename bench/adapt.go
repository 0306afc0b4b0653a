package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"labeltide/daemon/offline"
	"labeltide/ingest/record"
	"labeltide/kernels"
)

// A stream is some files in an order, whose first rows keep their labels.
type stream struct {
	files    string
	labelled int
	rows     int  // or 0 for all
	byF1     bool // its labels are skewed
}

var allStreams = []stream{
	{"yelp imdb sst2", 700, 0, false}, {"imdb sst2 yelp", 700, 0, false}, {"sst2 yelp imdb", 700, 0, false},
	{"sentiment140", 500, 100_000, true}, {"amazon_cameras", 500, 0, true}, {"climate", 1000, 0, true},
	{"tweet_topic", 500, 0, true}, {"covid_vaccine", 1742, 0, true}, {"clinc", 1500, 0, true}, {"tweet_emotion", 300, 0, true},
	{"tweets_german", 500, 0, true}, {"tweets_spanish", 500, 0, true},
}

func (s stream) read() []record.Record {
	all := readStreams(strings.Fields(s.files)...)
	if s.rows > 0 {
		return all[:s.rows]
	}
	return all
}

// split returns the rows that keep their labels, and the rest.
func (s stream) split() (labelled, rows []record.Record) {
	all := s.read()
	return all[:s.labelled], all[s.labelled:]
}

func (s stream) String() string { return strings.ReplaceAll(s.files, " ", " → ") }

func (s stream) score(records []record.Record, said []string) float64 {
	if !s.byF1 {
		return accuracy(records, said)
	}
	truth, given, hits, sum := map[string]float64{}, map[string]float64{}, map[string]float64{}, 0.0
	for i, r := range records {
		truth[r.Label]++
		if given[said[i]]++; said[i] == r.Label {
			hits[r.Label]++
		}
	}
	for label, n := range truth {
		sum += 2 * hits[label] / (n + given[label])
	}
	return 100 * sum / float64(len(truth))
}

func (s stream) unit() string { return map[bool]string{false: "accuracy", true: "macro-F1"}[s.byF1] }

func accuracy(records []record.Record, said []string) (percent float64) {
	for i, r := range records {
		if said[i] == r.Label {
			percent += 100 / float64(len(records))
		}
	}
	return percent
}

func evaluate(file string, first int, flags ...string) (e offline.Evaluation) {
	args := append([]string{"eval", "--json", "--first", strconv.Itoa(first), file}, flags...)
	check(json.Unmarshal(must(exec.CommandContext(background, *binary, args...).Output()), &e))
	return e
}

// means runs eval with three seeds, and returns the mean score of auto and of the frozen model, and auto's calibration error.
func (s stream) means(file string, flags ...string) (auto, frozen, calibration float64) {
	const seeds = 3
	var runs [seeds]offline.Evaluation
	kernels.Parallel(seeds, func(i int) {
		runs[i] = evaluate(file, s.labelled, append([]string{"--seed", strconv.Itoa(i + 1)}, flags...)...)
	})
	for _, e := range runs {
		ours, theirs := e.Overall.Scores["auto"], e.Overall.Scores["frozen"]
		if s.byF1 {
			ours.Accuracy, theirs.Accuracy = ours.MacroF1, theirs.MacroF1
		}
		auto, frozen, calibration = auto+ours.Accuracy*100/seeds, frozen+theirs.Accuracy*100/seeds, calibration+ours.CalibrationError*100/seeds
	}
	return auto, frozen, calibration
}

// tfidf scores the best of the peer's settings, chosen with hindsight.
func (s stream) tfidf(all []record.Record) (best float64) {
	var settings [][]string
	runPython(&settings, map[string]any{"labelled": all[:s.labelled], "records": all[s.labelled:]}, "bench.peers.tfidf")
	for _, said := range settings {
		best = max(best, s.score(all[s.labelled:], said))
	}
	return best
}

func reportPoints(measure, unit string, ours float64, peer string, theirs float64, note string) {
	fmt.Printf("| %s | %s | %.1f | %s | %.1f | %+.1f | %s |\n", measure, unit, ours, peer, theirs, ours-theirs, note)
}

func benchAccuracy() {
	for _, s := range allStreams {
		all := s.read()
		file := writeRecords("stream.jsonl", all, true)
		auto, frozen, calibration := s.means(file)
		reportPoints(fmt.Sprint("`auto`, ", s), s.unit(), auto, "frozen", frozen, fmt.Sprintf("TF-IDF %.1f; calibration error %.1f", s.tfidf(all), calibration))
	}
}

// benchAsking compares the labels that a feed asks for with random ones.
func benchAsking() {
	for _, s := range allStreams {
		file := writeRecords("stream.jsonl", s.read(), true)
		asked, _, _ := s.means(file, "--ask", "1%")
		random, _, _ := s.means(file, "--ask", "1%", "--ask-at-random")
		thrice, _, _ := s.means(file, "--ask", "3%", "--ask-at-random")
		reportPoints(fmt.Sprint("1% asked for, ", s), s.unit(), asked, "1% at random", random, fmt.Sprintf("3%% at random %.1f", thrice))
	}
}

// benchLoop scores the last of the laps that make 2M records. Each lap's texts end in a word of its own, so that the
// feed does not see them as repeats, and learns from them all.
func benchLoop() {
	for _, s := range allStreams {
		if s.files == "imdb sst2 yelp" || s.files == "sst2 yelp imdb" { // Looped, they are the first.
			continue
		}
		all := s.read()
		labelled, lap := all[:s.labelled], all[s.labelled:]
		var looped []record.Record
		for n := 0; len(looped) < 2_000_000; n++ {
			for _, r := range lap {
				looped = append(looped, record.Record{Text: fmt.Sprint(r.Text, " . lap", n)})
			}
		}
		said := classify(labelled, looped).said
		reportPoints(fmt.Sprint("After 2M records, ", s), s.unit(), s.score(lap, said[len(said)-len(lap):]),
			"frozen", s.score(lap, classify(labelled, lap, "--frozen").said), "")
	}
}

func benchSurge() {
	row := func(name string, labelled []record.Record, phases ...[]record.Record) {
		var moved [2]float64
		var accuracies []string
		for i, flags := range [][]string{nil, {"--frozen"}} {
			said := classify(labelled, slices.Concat(phases...), flags...).said
			for n, phase := range phases {
				negative := accuracy(slices.Repeat([]record.Record{{Label: "negative"}}, len(phase)), said)
				if moved[i] += negative * []float64{-1, 1, 0}[n]; i == 0 {
					accuracies = append(accuracies, fmt.Sprintf("%.1f", accuracy(phase, said)))
				}
				said = said[len(phase):]
			}
		}
		reportPoints("Rise of the negative share, "+name, "points", moved[0], "frozen", moved[1], "accuracy "+strings.Join(accuracies, ", "))
	}
	for _, name := range []string{"yelp", "imdb", "sst2", "sentiment140"} {
		all, rng := readStreams(name), rand.New(rand.NewPCG(1, 1))
		pools := map[string][]record.Record{}
		for _, r := range all[firstLabels:min(len(all), tweets.rows)] {
			pools[r.Label] = append(pools[r.Label], r)
		}
		phases, size := make([][]record.Record, 3), min(len(pools["negative"]), len(pools["positive"]))/2
		for i, share := range []float64{0.5, 0.9, 0.5} {
			for range size {
				label := map[bool]string{true: "negative", false: "positive"}[rng.Float64() < share]
				phases[i], pools[label] = append(phases[i], pools[label][0]), pools[label][1:]
			}
		}
		row(name+", 50% → 90% → 50%", all[:firstLabels], phases...)
	}
	all := readStreams("sentiment140")
	const tail = 100_761 // Every row after it is negative.
	row("the tail of sentiment140", all[:firstLabels], all[firstLabels:tail], all[tail:])
}

func benchDrift() {
	drifts := func(all []record.Record) (rows []int) {
		for _, e := range evaluate(writeRecords("stream.jsonl", all, true), firstLabels, "--frozen").Events {
			if e.Kind == "drift" {
				rows = append(rows, firstLabels+e.Row)
			}
		}
		return rows
	}
	alarms, records := 0, 0
	for _, s := range allStreams {
		all := s.read()
		if files := strings.Fields(s.files); len(files) > 1 {
			rows, delay := append(drifts(all), 2*len(all)), 0
			for i := range files[1:] {
				change := len(readStreams(files[:i+1]...))
				delay = max(delay, rows[slices.IndexFunc(rows, func(row int) bool { return row > change })]-change)
			}
			report(fmt.Sprint("Longest wait for a drift event, ", s), "records", float64(delay), "", 0, fmt.Sprint(len(rows)-1, " events"))
		}
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		alarms, records = alarms+len(drifts(all)), records+len(all)
	}
	report("Drift events on the streams shuffled", "events", float64(alarms), "", 0, fmt.Sprint("in ", records, " records"))
}
