package method

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
)

// inherit returns an engine with other settings that has taken over from one.
func inherit(t *testing.T, old *learn.Engine, from, to Settings, classes []int, truth []learn.Example) *learn.Engine {
	t.Helper()
	engine := newEngine(t, to, 1)
	if err := Inherit(engine, from, save(t, old), classes, truth); err != nil {
		t.Fatal(err)
	}
	return engine
}

// mapped returns the examples in other classes, without those whose class was deleted.
func mapped(examples []learn.Example, classes []int) (kept []learn.Example) {
	for _, e := range examples {
		if classes[e.Class] != learn.NoClass {
			e.Class = classes[e.Class]
			kept = append(kept, e)
		}
	}
	return kept
}

func accuracyOn(engine *learn.Engine, examples []learn.Example) float64 {
	return learntest.Accuracy(learntest.Predict(engine.Snapshot(), learntest.Texts(examples)), examples)
}

func labelsFor(classes int) []string { return learntest.NewStream(classes, 0).Labels() }

// The cues drift until none of the true labels' is left, so only what was learned from the stream can answer.
func TestAChangeOfLabelsKeepsWhatTheStreamTaught(t *testing.T) {
	each(t, []string{"auto", "sentistream", "bst ngram"}, func(t *testing.T, name string) {
		stream := learntest.NewStream(4, 1)
		from := settingsFor(name, stream.Labels())
		old, truth := newEngine(t, from, 1), stream.Take(400)
		old.Teach(truth)
		learntest.Label(old, learntest.Texts(stream.Drifting(12_000)))
		probe, more := stream.Take(1000), stream.Take(1500)
		before := accuracyOn(old, probe)
		if before < 0.75 {
			t.Fatalf("accuracy is only %.3f", before)
		}
		for change, classes := range map[string][]int{
			"add": {1, 2, 3, 4}, "rename": {3, 0, 1, 2}, "merge": {0, 1, 1, 2}, "delete": {learn.NoClass, 0, 1, 2},
		} {
			now := mapped(truth, classes)
			if change == "add" { // A fifth class also halves the rows of the n-gram tables.
				now = append(now, learn.Example{Text: stream.Text(1), Class: 0})
			}
			engine := inherit(t, old, from, settingsFor(name, labelsFor(slices.Max(classes)+1)), classes, now)
			atOnce := accuracyOn(engine, mapped(probe, classes))
			learntest.Label(engine, learntest.Texts(mapped(more, classes)))
			if later := accuracyOn(engine, mapped(probe, classes)); min(atOnce, later) < before-0.03 {
				t.Errorf("%s: accuracy went from %.3f to %.3f, and then %.3f", change, before, atOnce, later)
			}
		}
	})
}

func TestAFeedOutlivesItsSeedWords(t *testing.T) {
	each(t, unsupervised, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 1)
		seeded, bare := settingsFor(name, stream.Labels()), settingsFor(name, stream.Labels())
		seeded.SeedWords = map[string][]string{}
		for class, label := range seeded.Labels {
			seeded.SeedWords[label] = []string{learntest.Cue(class, 0), learntest.Cue(class, 1), learntest.Cue(class, 2)}
		}
		old := newEngine(t, seeded, 1)
		learntest.Label(old, learntest.Texts(stream.Take(5000)))
		engine := inherit(t, old, seeded, bare, []int{0, 1}, nil)
		engine = inherit(t, engine, bare, bare, []int{0, 1}, nil)
		learntest.Label(engine, learntest.Texts(stream.Take(2000)))
		probe := stream.Take(1000)
		if before, after := accuracyOn(old, probe), accuracyOn(engine, probe); after < max(0.8, before-0.015) {
			t.Errorf("accuracy went from %.3f to %.3f", before, after)
		}
	})
}

func TestAnyMethodInheritsFromAnyOther(t *testing.T) {
	names := []string{"auto encoder", "auto llm", "sentistream", "cst ngram", "bst han", "source-only head", "oie llm", "zero-shot llm"}
	each(t, names, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 1)
		from := settingsFor(name, stream.Labels())
		from.Steps.Records = 100
		old, truth, texts := newEngine(t, from, 1), stream.Take(120), learntest.Texts(stream.Take(130))
		old.Teach(truth)
		learntest.Label(old, texts)
		parts := save(t, old)
		for _, heir := range names {
			to := settingsFor(heir, labelsFor(3))
			m, err := New(to, envFor(t, to, 1))
			if err != nil {
				t.Fatal(err)
			}
			engine := learn.NewEngine(m, to.Labels, 1, 1000)
			if err := Inherit(engine, from, parts, []int{0, 1}, truth); err != nil {
				t.Fatal(heir, err)
			}
			if engine.Snapshot().ID <= 1000 || !engine.HasSeen(texts[0], "") || engine.HasSeen(texts[0], "a target") {
				t.Errorf("%s: the snapshot is %d, or the marks of seen texts are wrong", heir, engine.Snapshot().ID)
			}
			if n := engine.Snapshot().Stats.Buffers["true"]; n != len(truth) && heir[:3] != "bst" && !Describe(to.Method, true).Prompts {
				t.Errorf("%s has %d true labels", heir, n)
			}
			probe := stream.Take(100)
			if accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(probe)), probe); accuracy < 0.65 {
				t.Errorf("%s: accuracy %.2f", heir, accuracy)
			}
		}
	})
}

func TestPendingRecordsAreInherited(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	from := settingsFor("auto", stream.Labels())
	old := newEngine(t, from, 1)
	learntest.Label(old, learntest.Texts(stream.Take(20)))
	engine := inherit(t, old, from, settingsFor("auto", labelsFor(3)), []int{2, 0}, nil)
	engine.EndStep()
	if n := engine.Snapshot().Stats.Offered; n != 20 {
		t.Errorf("it has learned from %d records", n)
	}
}

func TestACheckpointWithoutAStandingAnswersAsItDidAndIsInherited(t *testing.T) {
	each(t, []string{"auto", "sentistream", "cst ngram"}, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 1)
		from := settingsFor(name, stream.Labels())
		old, truth := newEngine(t, from, 1), stream.Take(100)
		old.Teach(truth)
		learntest.Label(old, learntest.Texts(stream.Take(600)))
		parts := maps.Clone(save(t, old))
		delete(parts, "standing")
		loaded, heir := newEngine(t, from, 1), newEngine(t, settingsFor(name, labelsFor(3)), 1)
		if err := loaded.Load(parts); err != nil {
			t.Fatal(err)
		}
		loaded.Reteach(truth)
		probe := stream.Take(300)
		for i, p := range learntest.Predict(loaded.Snapshot(), learntest.Texts(probe)) {
			if want := learntest.Predict(old.Snapshot(), []string{p.Text})[0]; !reflect.DeepEqual(p.Scores, want.Scores) {
				t.Fatalf("text %d has the scores %v, want %v", i, p.Scores, want.Scores)
			}
		}
		if err := Inherit(heir, from, parts, []int{0, 1}, append(truth, learn.Example{Text: stream.Text(0), Class: 2})); err != nil {
			t.Fatal(err)
		}
		if before, after := accuracyOn(old, probe), accuracyOn(heir, probe); after < before-0.015 {
			t.Errorf("accuracy went from %.3f to %.3f", before, after)
		}
	})
}

func TestALabelsShareFollowsTheEvidence(t *testing.T) {
	each(t, []string{"auto", "auto encoder", "sentistream", "cst ngram", "bst han", "source-only head", "oie llm"}, func(t *testing.T, name string) {
		two, three := learntest.NewStream(2, 1), learntest.NewStream(3, 2)
		engine := newEngine(t, settingsFor(name, three.Labels()), 1)
		engine.Teach(append(two.Take(300), learn.Example{Text: two.Text(0), Class: 2}))
		given := func(texts []string) float64 {
			return learntest.Accuracy(learntest.Label(engine, texts), slices.Repeat([]learn.Example{{Class: 2}}, len(texts)))
		}
		for _, n := range []int{200, 1000} {
			if share := given(learntest.Texts(two.Take(n))); share > 0.01 {
				t.Errorf("one example takes %.3f of %d answers", share, n)
			}
		}
		var own []string
		for range 50 {
			engine.Teach([]learn.Example{{Text: three.Text(2), Class: 2}})
			own = append(own, three.Text(2), three.Text(2))
		}
		learntest.Label(engine, learntest.Texts(three.Take(1000)))
		if share := given(own); share < 0.5 {
			t.Errorf("with 50 examples it gets %.2f of its texts", share)
		}
	})
}

func TestOneExampleOfEachLabelIsAStart(t *testing.T) {
	each(t, []string{"auto", "sentistream", "cst ngram"}, func(t *testing.T, name string) {
		engine := newEngine(t, settingsFor(name, []string{"billing", "delivery", "login"}), 1)
		engine.Teach([]learn.Example{{Text: "wrong invoice"}, {Text: "parcel late", Class: 1}, {Text: "password reset", Class: 2}})
		if accuracyOn(engine, []learn.Example{{Text: "an invoice"}, {Text: "my parcel", Class: 1}, {Text: "the password", Class: 2}}) < 1 {
			t.Error("a label is not given")
		}
	})
}

func TestAFreshSentimentFeedGivesANewLabel(t *testing.T) {
	engine := newEngine(t, settingsFor("auto", []string{"billing", "negative", "positive"}), 1)
	engine.Teach([]learn.Example{{Text: "where is my invoice"}})
	if accuracyOn(engine, []learn.Example{{Text: "an invoice"}, {Text: "my soup is awful", Class: 1}}) < 1 {
		t.Error("a label is not given")
	}
	if accuracyOn(engine, []learn.Example{{Text: "my soup"}}) > 0 {
		t.Error("the new label takes a text that has nothing of its example")
	}
}
