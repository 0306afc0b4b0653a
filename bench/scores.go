package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"labeltide/hub"
	"labeltide/ingest/record"
	"labeltide/kernels/cpu"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/sentiment"
	"labeltide/learn/text"
)

const (
	readyClassifier     = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
	multilingualEncoder = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)

// benchOtherMethods scores the papers' methods, and auto with few labels or none, with one seed.
func benchOtherMethods() {
	row := func(s stream, name, file string, flags ...string) {
		e := evaluate(file, s.labelled, flags...)
		scores := e.Overall.Scores[e.Method]
		fmt.Printf("| %s, %s | accuracy | %.1f | | | | macro-F1 %.1f; calibration error %.1f |\n",
			name, s, 100*scores.Accuracy, 100*scores.MacroF1, 100*scores.CalibrationError)
	}
	for _, s := range allStreams {
		file := writeRecords("stream.jsonl", s.read(), true)
		row(s, "`sentistream`", file, "--method", "sentistream")
		row(s, "`bst`", file, "--method", "bst")
	}
	row(stream{files: allStreams[0].files}, "`auto` with no labels", writeRecords("stream.jsonl", allStreams[0].read(), true))
	row(stream{files: "climate", labelled: 60}, "`auto` with 60 labels", writeRecords("stream.jsonl", readStreams("climate"), true))
}

// benchBuiltIn scores the built-in sentiment alone, by the sign of its polarity. Both labels weigh the same.
func benchBuiltIn() {
	const bins = 10
	fmt.Println("\n| Stream | Balanced accuracy | Recall, negative | Recall, positive | Polarity of zero | Calibration error |")
	fmt.Println("| --- | ---: | ---: | ---: | ---: | ---: |")
	for _, name := range []string{"yelp", "amazon_cameras", "imdb", "sst2", "sentiment140"} {
		rows := readStreams(name)
		sizes, recall := map[string]float64{}, map[string]float64{}
		for _, r := range rows {
			sizes[r.Label]++
		}
		var zeros, weighed, miscalibration float64
		var excess [bins]float64 // of confidence over accuracy
		for _, r := range rows {
			weight := 1 / sizes[r.Label]
			polarity := float64(sentiment.Score(r.Text, text.Append(nil, r.Text)).Polarity)
			if polarity == 0 {
				zeros++
				recall[r.Label] += 50 * weight
				continue
			}
			confidence := 1 / (1 + math.Exp(-math.Abs(polarity)))
			bin := min(bins-1, int(confidence*bins))
			weighed += weight
			excess[bin] += weight * confidence
			if (polarity > 0) == (r.Label == "positive") {
				recall[r.Label] += 100 * weight
				excess[bin] -= weight
			}
		}
		for _, gap := range excess {
			miscalibration += 100 * math.Abs(gap) / weighed
		}
		fmt.Printf("| `%s` | %.1f | %.1f | %.1f | %.1f | %.1f |\n", name, (recall["negative"]+recall["positive"])/2,
			recall["negative"], recall["positive"], 100*zeros/float64(len(rows)), miscalibration)
	}
}

// benchTeacherShares has the encoder read every text, and a tenth.
func benchTeacherShares() {
	fmt.Println("\n| Stream | Unit | The encoder on all | On 10% |\n| --- | --- | ---: | ---: |")
	for _, s := range slices.Backward(allStreams[:10]) { // The slowest come last.
		if s.files == "imdb sst2 yelp" || s.files == "sst2 yelp imdb" {
			continue
		}
		labelled, rows := s.split()
		score := s.score
		if s.files == "covid_vaccine" {
			labelled, rows = covid(1)[:s.labelled], covid(1)[s.labelled:]
			score = covidFAvg
		}
		onAll := score(rows, classify(labelled, rows, withEncoder("1")...).said)
		onTenth := score(rows, classify(labelled, rows, withEncoder("0.1")...).said)
		fmt.Printf("| %s | %s | %.1f | %.1f |\n", s, s.unit(), onAll, onTenth)
	}
}

// covidFAvg is the mean macro-F1 of the paper's domains. The rows are in time order.
func covidFAvg(rows []record.Record, said []string) float64 {
	var scores []float64
	for _, start := range slices.Backward(strings.Split(covidDomains, ",")) {
		first := slices.IndexFunc(rows, func(r record.Record) bool { return r.Time >= start })
		scores = append(scores, stream{byF1: true}.score(rows[first:], said[first:]))
		rows = rows[:first]
	}
	return meanOf(scores)
}

// benchReadyClassifier compares a classifier on every text with its student, which starts from no labels.
func benchReadyClassifier() {
	device := cpu.New(0)
	model := must(hub.FromEnvironment().Encoder(background, readyClassifier))
	encoder := must(bert.NewEncoder(&model.Pretrained, device, device.Fastest(false)))
	classifier := must(encoder.OwnClassifier())
	for _, name := range []string{"yelp", "amazon_cameras"} {
		rows := readStreams(name)
		var withStudent, alone []string
		for _, label := range classify(nil, rows, "--encoder", readyClassifier).said {
			withStudent = append(withStudent, strings.ToLower(label))
		}
		var texts []bert.Tokens
		for _, r := range rows {
			texts = append(texts, encoder.Tokenize(r.Text, "", 256, bert.KeepEnds))
		}
		for _, scores := range classifier.Predict(texts) {
			class := slices.Index(scores, slices.Max(scores))
			alone = append(alone, strings.ToLower(encoder.Labels[class]))
		}
		for _, s := range []stream{{files: name}, {files: name, byF1: true}} {
			reportPoints("A classifier on 10% with its student, "+name, s.unit(), s.score(rows, withStudent), "on every text", s.score(rows, alone), "")
		}
	}
}

// benchLanguages scores the positive and negative tweets of two other languages, after their first 500.
func benchLanguages() {
	const first = 500
	english := tweets.read()[:first]
	for _, name := range []string{"tweets_german", "tweets_spanish"} {
		all := slices.DeleteFunc(readStreams(name), func(r record.Record) bool { return r.Label == "neutral" })
		rows := all[first:]
		for _, start := range []struct {
			name     string
			labelled []record.Record
		}{{"the labels' names", nil}, {"English tweets", english}, {"its own tweets", all[:first]}} {
			score := func(share string) float64 {
				return accuracy(rows, classify(start.labelled, rows, "--encoder", multilingualEncoder, "--teacher-share", share).said)
			}
			reportPoints(fmt.Sprintf("Share 1, %s, from %s", name, start.name), "accuracy", score("1"), "share 0", score("0"), "")
		}
		fmt.Printf("| No encoder, %s, from English tweets | accuracy | %.1f | | | | |\n", name, accuracy(rows, classify(english, rows).said))
	}
}

// benchTagsAndNone scores --multi-label and --allow-none. bench/shapes.py has their other figures.
func benchTagsAndNone() {
	emotions := readLabelLists("go_emotions")
	tags := func(flags ...string) float64 {
		rows := emotions[3000:]
		return microF1(rows, classify(emotions[:3000], rows, append(flags, "--multi-label")...).lists)
	}
	reportPoints("`--multi-label`, go_emotions, the encoder on every text", "micro-F1", tags(withEncoder("1")...), "words alone", tags(), "")

	labelled, rows := stream{files: "clinc", labelled: 1500}.split()
	labelled = slices.DeleteFunc(labelled, func(r record.Record) bool { return r.Label == outOfScope })
	none := func(flags ...string) float64 {
		return scopeScore(rows, classify(labelled, rows, append(flags, "--allow-none")...).said)
	}
	reportPoints("`--allow-none`, clinc, the encoder on every text", "balanced accuracy", none(withEncoder("1")...), "words alone", none(), "")
}

func microF1(rows []record.Record, said [][]string) float64 {
	var hits, labels float64
	for i, r := range rows {
		labels += float64(len(r.Labels) + len(said[i]))
		for _, label := range said[i] {
			if slices.Contains(r.Labels, label) {
				hits++
			}
		}
	}
	return 100 * 2 * hits / labels
}

const outOfScope = "oos"

// scopeScore is the mean of the accuracy in scope, and the share of the other rows that get no label.
func scopeScore(rows []record.Record, said []string) float64 {
	sizes, hits := map[bool]float64{}, map[bool]float64{}
	for i, r := range rows {
		isStranger := r.Label == outOfScope
		sizes[isStranger]++
		if said[i] == r.Label || (isStranger && said[i] == "") {
			hits[isStranger]++
		}
	}
	return 50 * (hits[false]/sizes[false] + hits[true]/sizes[true])
}
