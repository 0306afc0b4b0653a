package oie

import (
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/methodtest"
)

func TestTheExamplesAreTypicalAndFollowTheFeed(t *testing.T) {
	for _, encoder := range []string{"", "tiny"} {
		for variant, follows := range map[Variant]bool{Online: true, TrueLabelsOnly: false} {
			stream := learntest.NewStream(2, 1)
			settings := methodtest.Settings("oie llm", stream.Labels())
			settings.Encoder, settings.Prompt.Examples = encoder, 2
			engine, odd := methodtest.Engine(t, variant.New, settings), learn.Example{Text: "zq zq zq zq", Class: 0}
			engine.Teach(append(stream.Take(100), odd))
			if shown := engine.Snapshot().Stats.Examples; len(shown) != 4 || shown[2].Class != 0 || shown[3].Class != 1 || slices.Contains(shown, odd) {
				t.Fatal(variant, shown)
			}
			stream.Topic = "v"
			last := stream.Take(600)
			if accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(last)), last); accuracy < 0.9 {
				t.Errorf("%+v: accuracy %.2f", variant, accuracy)
			}
			if shown := engine.Snapshot().Stats.Examples; strings.Contains(shown[0].Text, "v") != follows {
				t.Error(variant, shown)
			}
		}
	}
}
