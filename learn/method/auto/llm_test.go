package auto

import (
	"testing"

	"labeltide/learn/learntest"
	"labeltide/learn/method/methodtest"
)

func TestAnLLMAloneTeachesTheStudent(t *testing.T) {
	stream := learntest.NewStream(4, 1)
	engine := methodtest.Engine(t, New, methodtest.Settings("auto llm", stream.Labels()))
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
		engine := methodtest.Engine(t, New, methodtest.Settings(name, stream.Labels()))
		engine.Teach(stream.Take(30))
		all := stream.Drifting(4000)
		accuracy[name] = learntest.Accuracy(learntest.Label(engine, learntest.Texts(all)), all)
	}
	if 1-accuracy["auto llm"] > 0.8*(1-accuracy["auto"]) || accuracy["auto useless"] < accuracy["auto"]-0.005 {
		t.Error(accuracy)
	}
}
