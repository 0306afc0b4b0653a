package method

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/prompt"
	"labeltide/learn/text"
)

func multiLabel(name string, classes int) Settings {
	s := settingsFor(name, labelsFor(classes))
	s.MultiLabel = true
	return s
}

func f1On(engine *learn.Engine, examples []learn.Example) float64 {
	return learntest.MicroF1(learntest.Predict(engine.Snapshot(), learntest.Texts(examples)), examples)
}

func givenTo(engine *learn.Engine, text string) []int {
	return slices.Sorted(slices.Values(learntest.Predict(engine.Snapshot(), []string{text})[0].Given()))
}

func TestATextGetsEachOfItsLabelsWithACalibratedScore(t *testing.T) {
	each(t, []string{"auto", "auto static", "auto encoder"}, func(t *testing.T, name string) {
		stream := learntest.NewStream(5, 1)
		stream.Scrambled = true
		engine := newEngine(t, multiLabel(name, 5), 1)
		engine.Teach(stream.Tagged(60))
		test := stream.Tagged(1000)
		answers := learntest.Label(engine, learntest.Texts(test))
		if f1 := learntest.MicroF1(answers, test); f1 < 0.85 {
			t.Errorf("micro-F1 is %.3f", f1)
		}
		var expected, found float64
		for i, p := range answers {
			found += float64(len(test[i].Verdict.Yes))
			for _, score := range p.Scores {
				expected += float64(score)
			}
		}
		if math.Abs(expected/found-1) > 0.15 {
			t.Errorf("the scores add up to %.0f labels, and there are %.0f", expected, found)
		}
	})
}

func TestOnlyAutoGivesSeveralLabels(t *testing.T) {
	settings := multiLabel("sentistream", 3)
	if _, err := New(settings, envFor(t, settings, 1)); err == nil {
		t.Error("sentistream took several labels a text")
	}
}

func TestAYesOrNoToOneLabelLeavesTheOthersAlone(t *testing.T) {
	stream := learntest.NewStream(4, 1)
	engine := newEngine(t, multiLabel("auto", 4), 1)
	engine.Teach(stream.Tagged(300))
	const both = "c0x1 c0x2 c0x3 w1 c2x1 c2x2 c2x3"
	steps := []struct {
		verdict learn.Verdict
		want    []int
	}{
		{learn.Verdict{Yes: []int{3}, Partial: true}, []int{0, 2, 3}},
		{learn.Verdict{No: []int{0}, Partial: true}, []int{2, 3}},
		{learn.Verdict{Yes: []int{1}}, []int{1}},
		{learn.Verdict{}, nil},
	}
	for _, step := range steps {
		engine.Teach([]learn.Example{{Text: both, Verdict: &step.verdict}})
		if got := givenTo(engine, both); !slices.Equal(got, step.want) {
			t.Errorf("after %+v the classes are %v, want %v", step.verdict, got, step.want)
		}
	}
}

func TestVerdictsOnOneLabelEachAreEnoughToLearnFrom(t *testing.T) {
	stream := learntest.NewStream(4, 1)
	examples := stream.Tagged(800)
	for i := range examples {
		class := i % 4
		has, _ := examples[i].Verdict.On(class)
		examples[i].Verdict = &learn.Verdict{No: []int{class}, Partial: true}
		if has {
			examples[i].Verdict = &learn.Verdict{Yes: []int{class}, Partial: true}
		}
	}
	engine := newEngine(t, multiLabel("auto", 4), 1)
	engine.Teach(examples)
	if f1 := f1On(engine, stream.Tagged(500)); f1 < 0.95 {
		t.Errorf("micro-F1 is %.3f", f1)
	}
}

func TestSeedWordsAndPinsGiveSeveralLabels(t *testing.T) {
	settings := multiLabel("auto", 3)
	settings.SeedWords = map[string][]string{"class00": {"delayed"}, "class01": {"lost bag"}, "class02": {"rude"}}
	engine := newEngine(t, settings, 1)
	engine.SetRules(learn.NewRules(map[text.Token]int{word("surly"): 2}))
	for said, want := range map[string][]int{
		"we were delayed for hours and then had a lost bag too": {0, 1},
		"I lost my way to the gate":                             nil,
		"delayed, and the agent was surly about it":             {0, 2},
	} {
		if got := givenTo(engine, said); !slices.Equal(got, want) {
			t.Errorf("%q has the classes %v, want %v", said, got, want)
		}
	}
}

func TestSeveralLabelsAreInheritedFromOneAndMerged(t *testing.T) {
	stream := learntest.NewStream(4, 1)
	single := settingsFor("auto", labelsFor(4))
	old := newEngine(t, single, 1)
	truth := stream.Take(200)
	old.Teach(truth)
	learntest.Label(old, learntest.Texts(stream.Take(120)))

	multi := multiLabel("auto", 4)
	engine := inherit(t, old, single, multi, []int{0, 1, 2, 3}, append(truth, stream.Tagged(50)...))
	learntest.Label(engine, learntest.Texts(stream.Tagged(120)))
	if f1 := f1On(engine, stream.Tagged(300)); f1 < 0.9 {
		t.Errorf("micro-F1 is %.3f", f1)
	}
	back := inherit(t, engine, multi, single, []int{0, 1, 2, 3}, truth)
	if accuracy := accuracyOn(back, stream.Take(300)); accuracy < 0.9 {
		t.Errorf("with one label again the accuracy is %.3f", accuracy)
	}
}

// yesOrNo is an LLM that says yes to a text with a cue of the label that it is asked about, or with isContrary to one without.
type yesOrNo struct{ isContrary bool }

func (yesOrNo) HasLikelihoods() bool { return false }

func (l yesOrNo) Score(_ context.Context, q prompt.Question) (all [][]float32, _ error) {
	_, asked, _ := strings.Cut(q.Shared, `"class0`)
	for _, p := range q.Prompts {
		scores := []float32{0, 1}
		if strings.Contains(p[len(q.Shared):], "c"+asked[:1]+"x") != l.isContrary {
			slices.Reverse(scores)
		}
		all = append(all, scores)
	}
	return all, nil
}

func taughtBy(t *testing.T, llm yesOrNo, share float64) *learn.Engine {
	settings := multiLabel("auto llm", 3)
	settings.LLMShare = share
	m, err := New(settings, Env{LLM: llm})
	if err != nil {
		t.Fatal(err)
	}
	return learn.NewEngine(m, settings.Labels, 1, 0)
}

func TestAnLLMTeachesSeveralLabelsWithoutATrueOne(t *testing.T) {
	stream := learntest.NewStream(3, 1)
	engine := taughtBy(t, yesOrNo{}, 0.2)
	learntest.Label(engine, learntest.Texts(stream.Tagged(1500)))
	if f1 := f1On(engine, stream.Tagged(300)); f1 < 0.9 {
		t.Errorf("the student's micro-F1 is %.3f", f1)
	}
}

func TestTheGuardRefusesLessonsThatContradictTheTrueLabels(t *testing.T) {
	stream := learntest.NewStream(3, 1)
	engine := taughtBy(t, yesOrNo{isContrary: true}, 1)
	engine.Teach(stream.Tagged(40))
	learntest.Label(engine, learntest.Texts(stream.Tagged(1000)))
	if f1, events := f1On(engine, stream.Tagged(300)), engine.Events(); f1 < 0.85 || len(events) == 0 {
		t.Errorf("the student's micro-F1 is %.3f, after %v", f1, events)
	}
}
