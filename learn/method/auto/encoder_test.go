package auto

import (
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/method/methodtest"
)

// newWithoutCharacters returns a student that cannot tell a cue's class from its spelling.
func newWithoutCharacters(settings base.Settings, env base.Env) (learn.Method, error) {
	params := core.DefaultParams()
	params.Sources.Subword.GramLength = 0
	return NewWith(settings, env, params), nil
}

// The encoder gives all of a class's cues one token's meaning, so it knows the cues that the true labels lack.
func TestTheEncoderTeachesTheStudent(t *testing.T) {
	student := func(name string) float64 {
		stream := learntest.NewStream(3, 1)
		engine := methodtest.Engine(t, newWithoutCharacters, methodtest.Settings(name, stream.Labels()))
		engine.Teach(stream.Take(150))
		stream.Drift += learntest.Cues
		taught := 0
		for i, p := range learntest.Label(engine, learntest.Texts(stream.Take(6000))) {
			if engine.Snapshot().By(&p) == learn.ByEncoder {
				taught++
			}
			if taught > (i+1)/10 {
				t.Fatalf("the teacher answered %d of the first %d", taught, i+1)
			}
		}
		if name != "auto" && taught < 550 {
			t.Errorf("the teacher answered only %d", taught)
		}
		last := stream.Take(1000)
		return learntest.Accuracy(learntest.Predict(engine.Snapshot(), learntest.Texts(last)), last)
	}
	if alone, taught := student("auto"), student("auto encoder"); taught < 0.85 || alone > taught-0.2 {
		t.Errorf("the student alone gets %.2f, and after its lessons %.2f", alone, taught)
	}
}

func TestDescriptionsAreEnoughToStartFrom(t *testing.T) {
	stream := learntest.NewStream(3, 1)
	settings := methodtest.Settings("auto encoder", stream.Labels())
	settings.Descriptions = map[string]string{}
	for class, label := range settings.Labels {
		settings.Descriptions[label] = learntest.Cue(class, 99)
	}
	engine := methodtest.Engine(t, New, settings)
	learntest.Label(engine, learntest.Texts(stream.Take(5000)))
	last := stream.Take(1000)
	if accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(last)), last); accuracy < 0.85 {
		t.Errorf("accuracy %.2f", accuracy)
	}
}
