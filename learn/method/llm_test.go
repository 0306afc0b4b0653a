package method

import (
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
)

func TestTheExamplesAreTypicalAndFollowTheFeed(t *testing.T) {
	for _, encoder := range []string{"", "tiny"} {
		for name, follows := range map[string]bool{"oie llm": true, "source-only llm": false} {
			stream := learntest.NewStream(2, 1)
			settings := settingsFor(name, stream.Labels())
			settings.Encoder, settings.Prompt.Examples = encoder, 2
			engine, odd := newEngine(t, settings, 1), learn.Example{Text: "zq zq zq zq", Class: 0}
			engine.Teach(append(stream.Take(100), odd))
			if shown := engine.Snapshot().Stats.Examples; len(shown) != 4 || shown[2].Class != 0 || shown[3].Class != 1 || slices.Contains(shown, odd) {
				t.Fatal(name, shown)
			}
			stream.Topic = "v"
			last := stream.Take(600)
			if accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(last)), last); accuracy < 0.9 {
				t.Errorf("%s: accuracy %.2f", name, accuracy)
			}
			if shown := engine.Snapshot().Stats.Examples; strings.Contains(shown[0].Text, "v") != follows {
				t.Error(name, shown)
			}
		}
	}
}

func TestAnLLMAloneTeachesTheStudent(t *testing.T) {
	stream := learntest.NewStream(4, 1)
	engine := newEngine(t, settingsFor("auto llm", stream.Labels()), 1)
	learntest.Label(engine, learntest.Texts(stream.Take(4000)))
	last := stream.Take(1000)
	if accuracy := learntest.Accuracy(learntest.Predict(engine.Snapshot(), learntest.Texts(last)), last); accuracy < 0.85 {
		t.Errorf("the student alone gets %.2f", accuracy)
	}
}

func TestAnLLMIsBelievedAsFarAsItProves(t *testing.T) {
	accuracy := map[string]float64{}
	for _, name := range []string{"auto", "auto llm", "auto useless"} {
		stream := learntest.NewStream(3, 1)
		engine := newEngine(t, settingsFor(name, stream.Labels()), 1)
		engine.Teach(stream.Take(30))
		all := stream.Drifting(4000)
		accuracy[name] = learntest.Accuracy(learntest.Label(engine, learntest.Texts(all)), all)
	}
	if 1-accuracy["auto llm"] > 0.8*(1-accuracy["auto"]) || accuracy["auto useless"] < accuracy["auto"]-0.005 {
		t.Error(accuracy)
	}
}
