package sentiment

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"labeltide/learn/text"
)

func score(s string) Reading { return Score(s, text.Append(nil, s)) }

func TestEveryApostropheNegates(t *testing.T) {
	for _, format := range [][2]string{{"It isn", "t good"}, {"I don", "t recommend it"}, {"I can", "t recommend it"}} {
		want := score(format[0] + "'" + format[1])
		if want.Polarity > -1 {
			t.Errorf("%q: %+v, want negative", format, want)
		}
		for _, apostrophe := range []string{"’", "‘", "`", "´", "ʼ", "＇", ""} {
			s := format[0] + apostrophe + format[1]
			if got := score(s); abs(got.Polarity-want.Polarity) > 0.01 {
				t.Errorf("%q: %+v, want %+v", s, got, want)
			}
		}
	}
}

func TestRules(t *testing.T) {
	for want, sentences := range map[string][]string{
		"negative": {
			"😡😡", "👎🏽", "oh :'(", "</3", "2/10", "My flight was cancelled", "still waiting for my refund", "charged twice",
			"They charged my card twice", "It could have been great", "I wish it worked", "Would not recommend",
			"The view is good but the room is dirty", "It is not worth it", "Why is it broken?", "far from perfect",
		},
		"neutral": {"", "Is it good?", "Please send the form", "I had a hot dog", "Tell me if it is good", "We met on 2 10"},
		"positive": {
			"❤️", "10/10", "works like a charm", "not bad", "No, it works great", "I am pleased", "PLEASED",
			"The room is dirty but the view is wonderful", "They couldn't have been nicer", "They fixed the crash",
		},
	} {
		for _, s := range sentences {
			if reading := score(s); labelOf(reading) != want {
				t.Errorf("%q: %+v, want %s", s, reading, want)
			}
		}
	}
}

func TestDegreesAreInOrder(t *testing.T) {
	sentences := []string{"extremely bad", "very bad", "bad", "slightly bad", "table", "somewhat good", "good", "very good"}
	for i := 1; i < len(sentences); i++ {
		if score(sentences[i-1]).Polarity >= score(sentences[i]).Polarity {
			t.Errorf("%q is not below %q", sentences[i-1], sentences[i])
		}
	}
}

func TestNoKnownWordIsNoEvidence(t *testing.T) {
	for _, s := range []string{"", "zxqv blorft", "오늘 날씨", "the table"} {
		if got := score(s); got != (Reading{}) {
			t.Errorf("%q: %+v", s, got)
		}
	}
}

func TestBannedWordsDoNotCount(t *testing.T) {
	if got := Score("the awful table pleased", text.Append(nil, "the table")); got != (Reading{}) {
		t.Errorf("got %+v", got)
	}
}

func TestWeighNamesTheWords(t *testing.T) {
	const s = "The staff were great. Awful soup"
	weights := slices.Repeat([]float32{9}, 6)
	Weigh(weights, s, text.Append(nil, s))
	if weights[3] <= 0 || weights[4] >= 0 || weights[0] != 0 || weights[5] != 0 {
		t.Errorf("got %v", weights)
	}
}

func TestNothingIsAllocated(t *testing.T) {
	const s = "I wasn`t pleased at first, but it works like a charm 😍 10/10"
	doc := text.Append(nil, s)
	weights := make([]float32, len(doc))
	allocations := testing.AllocsPerRun(10, func() {
		Score(s, doc)
		Weigh(weights, s, doc)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestGoroutinesAgree(t *testing.T) {
	const s = "Not pleased, and still waiting"
	readings := make([]Reading, 8)
	var group sync.WaitGroup
	for i := range readings {
		group.Go(func() { readings[i] = score(s) })
	}
	group.Wait()
	if len(slices.Compact(readings)) != 1 {
		t.Errorf("got %v", readings)
	}
}

func FuzzPartsAddUp(f *testing.F) {
	for _, s := range []string{"", "t not t", "don`t like it, but ok?", "\xff good", strings.Repeat("not very good but ", 100)} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		doc := text.Append(nil, s)
		weights := make([]float32, len(doc))
		Weigh(weights, s, doc)
		var sum, size float32
		for _, weight := range weights {
			sum += weight
			size += abs(weight)
		}
		reading := Score(s, doc)
		isSound := abs(sum-reading.Polarity) <= 1e-3*(1+size) && reading.Evidence >= 0 // NaN fails both.
		if !isSound {
			t.Errorf("the parts add up to %v, and the reading is %+v", sum, reading)
		}
	})
}

func BenchmarkScore(b *testing.B) {
	var raws []string
	var docs []text.Doc
	tokens := 0
	sentences := readSentences(b, "testdata/everyday-1.txt")
	for _, s := range slices.Concat(sentences["negative"], sentences["neutral"], sentences["positive"]) {
		doc := text.Append(nil, s)
		raws = append(raws, s)
		docs = append(docs, doc)
		tokens += len(doc)
	}
	builtIn()
	for b.Loop() {
		for i, doc := range docs {
			Score(raws[i], doc)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*tokens), "ns/token")
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		if _, err := load(files); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAnotherLanguagesWordsAreNotReadAsEnglish(t *testing.T) {
	for s, want := range map[string]string{
		"Das Essen war ausgezeichnet": "neutral", "Die Lieferung war 👍": "positive", "Le pain est excellent": "positive",
		"People die in this war": "negative", "The pain is bad": "negative",
	} {
		if reading := score(s); labelOf(reading) != want {
			t.Errorf("%q: %+v, want %s", s, reading, want)
		}
	}
}
