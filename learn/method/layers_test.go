package method

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
)

func withLayers(settings Settings) Settings {
	settings.AllowNone = true
	settings.Precision = 0.9
	settings.NewSubjects = true
	return settings
}

func shareUnlike(engine *learn.Engine, texts []string) (share float64) {
	for _, p := range learntest.Predict(engine.Snapshot(), texts) {
		if p.Undecided == learn.Unlike {
			share += 1 / float64(len(texts))
		}
	}
	return share
}

func strangers(stream *learntest.Stream, n int) (texts []string) {
	for range n {
		texts = append(texts, stream.Strange("zebra", 300)+"w1")
	}
	return texts
}

func TestAStrangerGetsNoLabelAndIsNotLearned(t *testing.T) {
	each(t, []string{"auto", "auto encoder", "bst ngram"}, func(t *testing.T, name string) {
		stream := learntest.NewStream(3, 1)
		settings := settingsFor(name, stream.Labels())
		settings.AllowNone = true
		engine := newEngine(t, settings, 1)
		engine.Teach(stream.Take(200))
		learntest.Label(engine, strangers(stream, 1000))
		if offered := engine.Snapshot().Stats.Offered; offered > 0 {
			t.Errorf("the method was offered %d strangers", offered)
		}
		learntest.Label(engine, learntest.Texts(stream.Take(1000)))
		own, others := shareUnlike(engine, learntest.Texts(stream.Take(500))), shareUnlike(engine, strangers(stream, 200))
		if own > 0.15 || others < 0.99 {
			t.Errorf("%.2f of the feed's own texts fit no label, and %.2f of the others", own, others)
		}
	})
}

func TestNoneOfTheseRepelsItsLikeUntilItIsTakenBack(t *testing.T) {
	stream := learntest.NewStream(3, 1)
	settings := settingsFor("auto", stream.Labels())
	settings.AllowNone = true
	engine := newEngine(t, settings, 1)
	const advert = "c0x1 c0x2 c0x3 c0x4 c0x5 w1 w2 w3 subscribe today "
	truth := append(stream.Take(200), learn.Example{Text: advert + "w4"})
	engine.Teach(truth)
	like := []string{advert + "w4", advert + "w5", advert + "w6"}
	if share := shareUnlike(engine, like); share > 0 {
		t.Fatalf("%.2f fit no label from the start", share)
	}
	engine.Teach([]learn.Example{{Text: advert + "w4", Class: learn.NoClass}})
	if share, held := shareUnlike(engine, like), engine.Snapshot().Stats.Buffers["true"]; share < 0.99 || held != 200 {
		t.Errorf("%.2f fit no label, and the method holds %d true labels", share, held)
	}
	engine.Reteach(truth)
	if share := shareUnlike(engine, like); share > 0 {
		t.Errorf("%.2f still fit no label", share)
	}
}

// blurred invents texts of which half have their class by chance, and show it by having the cues of two.
func blurred(stream *learntest.Stream, rng *rand.Rand, n int) []learn.Example {
	examples := stream.Take(n)
	for i := range examples {
		if rng.IntN(2) == 0 {
			examples[i].Text += stream.Text(rng.IntN(stream.Classes))
		}
	}
	return examples
}

func TestThePrecisionThatIsAskedForIsDelivered(t *testing.T) {
	each(t, []string{"auto", "source-only ngram"}, func(t *testing.T, name string) {
		for _, target := range []float32{0.9, 0.95} {
			rng := rand.New(rand.NewPCG(1, 2))
			stream := learntest.NewStream(4, 1)
			settings := settingsFor(name, stream.Labels())
			settings.Precision = target
			engine := newEngine(t, settings, 1)
			engine.Teach(blurred(stream, rng, 500))
			engine.Teach(blurred(stream, rng, 400))
			test := blurred(stream, rng, 3000)
			var given, right float64
			for i, p := range learntest.Label(engine, learntest.Texts(test)) {
				if p.Undecided == "" {
					given++
					if p.Class == test[i].Class {
						right++
					}
				}
			}
			if math.Abs(right/given-float64(target)) > 0.03 || given < 1000 || given > 2800 {
				t.Errorf("for %v, %.0f answers have a precision of %.3f", target, given, right/given)
			}
		}
	})
}

func TestAPrecisionOutOfReachIsReportedOnce(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	settings := settingsFor("auto", stream.Labels())
	settings.Precision = 0.95
	engine := newEngine(t, settings, 1)
	noise := stream.Take(500)
	for i := range noise {
		noise[i].Class = i % 2
	}
	engine.Teach(noise)
	learntest.Label(engine, learntest.Texts(stream.Take(1500)))
	events := slices.DeleteFunc(engine.Events(), func(e learn.Event) bool { return e.Kind != "precision" })
	if len(events) != 1 || engine.Snapshot().Held.Answered > 0.01 {
		t.Errorf("events %v, with %+v", events, engine.Snapshot().Held)
	}
}

func withSubject(stream *learntest.Stream, n int) []string {
	texts := learntest.Texts(stream.Take(n))
	for i := 0; i < n; i += 20 {
		texts[i] = stream.Strange("volcano", 15)
	}
	return texts
}

func TestANewSubjectIsReportedOnce(t *testing.T) {
	stream := learntest.NewStream(3, 1)
	settings := settingsFor("auto", stream.Labels())
	settings.NewSubjects = true
	engine := newEngine(t, settings, 1)
	engine.Teach(stream.Take(100))
	engine.Frozen = true
	learntest.Label(engine, learntest.Texts(stream.Take(3000)))
	if events := engine.Events(); len(events) > 0 {
		t.Fatalf("a steady stream gave %v", events)
	}
	earlier := save(t, engine)
	learntest.Label(engine, withSubject(stream, 600))
	if err := engine.Rewind(earlier); err != nil {
		t.Fatal(err)
	}
	subjects := engine.Snapshot().Subjects
	if len(subjects) != 1 || !strings.HasPrefix(subjects[0].Words[0], "volcano") {
		t.Fatalf("the subjects are %+v", subjects)
	}
	for _, e := range subjects[0].Examples {
		if !strings.HasPrefix(e.Text, "volcano") {
			t.Errorf("%q is an example", e.Text)
		}
	}
	learntest.Label(engine, withSubject(stream, 3000))
	if events := engine.Events(); len(events) != 1 {
		t.Errorf("the events are %v", events)
	}

	first := subjects[0].Examples[0].Text
	engine.Forget([]learn.Example{{Text: first}})
	if holds(t, engine, first) || subjects[0].Examples[0].Text != first {
		t.Error("a forgotten example is still held, or an old snapshot has changed")
	}
	for range learn.Ages {
		engine.Age()
	}
	if holds(t, engine, "volcano") {
		t.Error("the subject has outlived its texts")
	}
}

// TestLayersAndSeveralLabelsGoOnFromACheckpoint takes random actions on two engines, of which one restarts after each.
func TestLayersAndSeveralLabelsGoOnFromACheckpoint(t *testing.T) {
	each(t, []string{"auto", "auto encoder", "auto llm"}, func(t *testing.T, name string) {
		for _, isMulti := range []bool{false, true} {
			stream := learntest.NewStream(3, 1)
			settings := withLayers(settingsFor(name, stream.Labels()))
			settings.MultiLabel = isMulti
			take := stream.Take
			if isMulti {
				take = stream.Tagged
			}
			steady, restarted := newEngine(t, settings, 1), newEngine(t, settings, 1)
			rng := rand.New(rand.NewPCG(3, 4))
			for round := range 10 {
				examples := append(take(1+rng.IntN(40)), learn.Example{Text: strangers(stream, 1)[0], Class: learn.NoClass})
				texts := withSubject(stream, 1+rng.IntN(200))
				var answers [2][]learn.Prediction
				for i, engine := range []*learn.Engine{steady, restarted} {
					engine.Teach(examples[:len(examples)-round%2])
					answers[i] = learntest.Label(engine, texts)
					if round%4 == 3 {
						engine.Age()
						engine.Forget(examples[:1])
						engine.Forget([]learn.Example{{Text: texts[len(texts)/2]}})
					}
				}
				isSame := func(a, b learn.Prediction) bool {
					return a.Undecided == b.Undecided && slices.Equal(a.Scores, b.Scores)
				}
				if !slices.EqualFunc(answers[0], answers[1], isSame) {
					t.Fatalf("the answers differ in round %d", round)
				}
				if round%4 == 3 && (holds(t, steady, examples[0].Text) || holds(t, steady, texts[len(texts)/2])) {
					t.Errorf("a forgotten text is held in round %d", round)
				}
				mustBeSameState(t, steady, restarted)
				parts := save(t, restarted)
				restarted = newEngine(t, settings, 1)
				if err := restarted.Load(parts); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
