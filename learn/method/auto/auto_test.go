package auto

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"labeltide/kernels/cpu"
	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/method/methodtest"
	"labeltide/learn/ngram"
)

// trained returns auto after 200 labels and some records, and the snapshot from before those.
func trained(t *testing.T, stream *learntest.Stream, records int) (*auto, *learn.Engine, *learn.Snapshot) {
	t.Helper()
	m := NewWith(methodtest.Settings("auto", stream.Labels()), base.Env{Device: cpu.New(1)}, core.DefaultParams())
	engine := learn.NewEngine(m, stream.Labels(), 1, 0)
	engine.Teach(stream.Take(200))
	frozen := engine.Snapshot()
	learntest.Label(engine, learntest.Texts(stream.Take(records)))
	if events := engine.Events(); events != nil {
		t.Fatalf("the guard objected to a healthy model: %v", events)
	}
	return m.(*auto), engine, frozen
}

func TestTheVeryFirstMessageIsSensible(t *testing.T) {
	labels := []string{"negative", "neutral", "positive"}
	snapshot := methodtest.Engine(t, New, methodtest.Settings("auto", labels)).Snapshot()
	for text, want := range map[string]string{
		"The staff were delightful":     "positive",
		"My parcel arrived damaged":     "negative",
		"The parcel arrives on Tuesday": "neutral",
		"I am not happy":                "negative",
		"😍":                             "positive",
	} {
		if got := labels[learntest.Predict(snapshot, []string{text})[0].Class]; got != want {
			t.Errorf("%q is %s", text, got)
		}
	}
}

func TestAHundredSkewedClasses(t *testing.T) {
	stream, rng := learntest.NewStream(100, 1), rand.New(rand.NewPCG(1, 1))
	engine := methodtest.Engine(t, New, methodtest.Settings("auto", stream.Labels()))
	skewed := func(n int) (examples []learn.Example) {
		for range n {
			class := rng.IntN(1 + rng.IntN(100))
			examples = append(examples, learn.Example{Text: stream.Text(class), Class: class})
		}
		return examples
	}
	engine.Teach(skewed(600))
	frozen, examples := engine.Snapshot(), skewed(6000)
	before := learntest.Accuracy(learntest.Predict(frozen, learntest.Texts(examples)), examples)
	if after := learntest.Accuracy(learntest.Label(engine, learntest.Texts(examples)), examples); after < max(0.75, before) {
		t.Errorf("accuracy %.3f, and %.3f frozen", after, before)
	}
}

func TestASurgeShowsAndIsNoCollapse(t *testing.T) {
	stream, rng := learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	_, engine, frozen := trained(t, stream, 5000)
	var accuracy []float64
	var shares [2][]float64
	for _, share := range []float64{0.5, 0.9, 1, 0.5} {
		examples := make([]learn.Example, 6000)
		for i := range examples {
			if rng.Float64() >= share {
				examples[i].Class = 1
			}
			examples[i].Text = stream.Text(examples[i].Class)
		}
		texts := learntest.Texts(examples)
		ours := learntest.Label(engine, texts)
		for i, predictions := range [][]learn.Prediction{ours, learntest.Predict(frozen, texts)} {
			shares[i] = append(shares[i], learntest.Accuracy(predictions, make([]learn.Example, len(texts))))
		}
		accuracy = append(accuracy, learntest.Accuracy(ours, examples))
	}
	for _, phase := range []int{1, 2} {
		if shares[0][phase]-shares[0][0] < shares[1][phase]-shares[1][0] {
			t.Errorf("the share of class 0 went %.3f, and frozen %.3f", shares[0], shares[1])
		}
	}
	if events := engine.Events(); accuracy[3] < accuracy[0]-0.01 || events != nil {
		t.Errorf("accuracy went %.3f, with the events %v", accuracy, events)
	}
}

func TestAFloodOfOneTextCountsOnce(t *testing.T) {
	run := func(copies int) []learn.Prediction {
		stream := learntest.NewStream(2, 1)
		_, engine, _ := trained(t, stream, 1000)
		flood := make([]string, copies)
		for i := range flood {
			flood[i] = fmt.Sprintf("@user%d BUY %s now https://spam.example/%[1]d", i, learntest.Cue(0, 1))
		}
		learntest.Label(engine, flood)
		return learntest.Label(engine, learntest.Texts(stream.Take(2000)))
	}
	if !reflect.DeepEqual(run(1), run(20_000)) {
		t.Error("the flood moved the model")
	}
}

func TestTheGuardGoesBack(t *testing.T) {
	for want, damage := range map[string]func(a *auto){
		"an earlier model: its scores are not numbers": func(a *auto) {
			broken := ngram.Guess{Features: ngram.Features{Rows: []uint32{1}, Content: 1}, Probs: []float32{0, float32(math.NaN())}}
			a.self.counts.Learn([]ngram.Guess{broken}, &a.c.Truth.Anchor.Indexed, []float32{0.5, 0.5}, 1)
		},
		"the anchor: it agrees on": func(a *auto) {
			a.self.counts = ngram.NewCounts(a.c.Space) // Every word comes to mean class 0.
			var words []uint32
			for row := range uint32(1) << a.c.Space.Bits {
				words = append(words, row)
			}
			everyWord := ngram.Guess{Features: ngram.Features{Rows: words, Content: len(words)}, Probs: []float32{1, 0}}
			noWord := ngram.Guess{Features: ngram.Features{Rows: make([]uint32, len(words)), Content: len(words)}, Probs: []float32{0, 1}}
			a.self.counts.Learn([]ngram.Guess{everyWord, noWord}, &a.c.Truth.Anchor.Indexed, []float32{0.5, 0.5}, 1)
			a.self.counts.Fade(1e6, []float32{0.5, 0.5})
			a.self.counts.Trust()
		},
	} {
		stream := learntest.NewStream(2, 1)
		a, engine, _ := trained(t, stream, 20_000)
		for a.c.State.Steps%4 != 0 { // The next step does not refit the blend, which would mend some of the damage.
			learntest.Label(engine, learntest.Texts(stream.Take(1000)))
		}
		engine.Snapshot() // The damage happens in the next step, not in what serves.
		damage(a)
		examples := stream.Take(3000)
		accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(examples)), examples)
		if events := engine.Events(); len(events) != 1 || !strings.Contains(events[0].Message, want) || accuracy < 0.9 {
			t.Errorf("accuracy %.2f and %v, want %q", accuracy, events, want)
		}
	}
}

func TestATrueLabelOutweighsPseudoLabels(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	_, engine, _ := trained(t, stream, 3000)
	odd := stream.Text(0)
	engine.Teach([]learn.Example{{Text: odd, Class: 1}})
	for range 2 {
		if p := learntest.Predict(engine.Snapshot(), []string{strings.ToUpper(odd)})[0]; p.Class != 1 {
			t.Errorf("the taught text has the scores %v", p.Scores)
		}
		learntest.Label(engine, learntest.Texts(stream.Take(10_000)))
	}
	for i := range 5 {
		engine.Teach([]learn.Example{{Text: fmt.Sprint("zorp blat w", i), Class: 1}, {Text: fmt.Sprint("frell gork w", i), Class: 0}})
	}
	if p := learntest.Predict(engine.Snapshot(), []string{"zorp blat", "frell gork"}); p[0].Class != 1 || p[1].Class != 0 {
		t.Errorf("new words have the scores %v and %v", p[0].Scores, p[1].Scores)
	}
}

func TestConfidenceIsCalibratedToNoisyLabels(t *testing.T) {
	stream, rng := learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	noisy := func(n int) []learn.Example {
		examples := stream.Take(n)
		for i := range examples {
			if rng.IntN(5) == 0 {
				examples[i].Class = 1 - examples[i].Class
			}
		}
		return examples
	}
	engine := methodtest.Engine(t, New, methodtest.Settings("auto", stream.Labels()))
	engine.Teach(noisy(1000))
	examples, confidence := noisy(10_000), 0.0
	predictions := learntest.Label(engine, learntest.Texts(examples))
	for _, p := range predictions {
		confidence += float64(p.Confidence()) / float64(len(examples))
	}
	if accuracy := learntest.Accuracy(predictions, examples); math.Abs(confidence-accuracy) > 0.05 {
		t.Errorf("confidence %.3f, accuracy %.3f", confidence, accuracy)
	}
}
