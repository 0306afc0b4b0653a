package selftrain

import (
	"math/rand/v2"
	"slices"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/method/methodtest"
)

func newEngine(t *testing.T, settings base.Settings) *learn.Engine {
	t.Helper()
	variants := map[string]Variant{"bst": Buffered, "cst": Cumulative, "source-only": TrueLabelsOnly}
	return methodtest.Engine(t, variants[settings.Method].New, settings)
}

func TestEachModelLearnsFromItsBuffer(t *testing.T) {
	for _, name := range []string{"source-only ngram", "source-only han", "source-only bert", "source-only head"} {
		t.Run(name, func(t *testing.T) {
			stream := learntest.NewStream(3, 1)
			engine := newEngine(t, methodtest.Settings(name, stream.Labels()))
			engine.Teach(stream.Take(400))
			first, last := engine.Snapshot().ID, stream.Take(600)
			if accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(last)), last); accuracy < 0.75 {
				t.Errorf("accuracy %.2f", accuracy)
			}
			if engine.Snapshot().ID != first {
				t.Error("the model changed without a true label")
			}
		})
	}
}

func TestWhatTheBuffersKeep(t *testing.T) {
	for name, want := range map[string][2]int{"bst ngram": {0, 100}, "cst ngram": {100, 1200}, "source-only ngram": {100, 0}} {
		stream := learntest.NewStream(2, 1)
		settings := methodtest.Settings(name, stream.Labels())
		if name == "cst ngram" {
			settings.Steps.Buffer = 1200
		}
		engine := newEngine(t, settings)
		engine.Teach(stream.Take(100))
		learntest.Label(engine, learntest.Texts(stream.Take(2000)))
		if buffers := engine.Snapshot().Stats.Buffers; [2]int{buffers["true"], buffers["pseudo"]} != want {
			t.Errorf("%s keeps %v", name, buffers)
		}
	}
}

func TestAFloodOfOneClassDoesNotEvictTheOthers(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	engine := newEngine(t, methodtest.Settings("bst ngram", stream.Labels()))
	engine.Teach(stream.Take(200))
	var flood []string
	for range 2000 {
		flood = append(flood, stream.Text(0)+learntest.Cue(0, 1)+" "+learntest.Cue(0, 2))
	}
	learntest.Label(engine, flood)
	last := stream.Take(400)
	if accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(last)), last); accuracy < 0.6 {
		t.Errorf("accuracy %.2f", accuracy)
	}
}

func TestAStepCanBeASpanOfTime(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	settings := methodtest.Settings("cst ngram", stream.Labels())
	settings.Steps.Span = 10
	engine := newEngine(t, settings)
	engine.Teach(stream.Take(50))
	var batch []learn.Prediction
	for _, at := range []int64{3, 9, 10, 4, 19, 55, 56} { // One comes late.
		batch = append(batch, learn.Prediction{Input: learn.Input{Text: stream.Text(0), Time: at}})
	}
	engine.Learn(batch)
	var ids []uint64
	for _, p := range batch {
		ids = append(ids, p.Snapshot)
	}
	if !slices.Equal(ids, []uint64{1, 1, 2, 2, 2, 3, 3}) {
		t.Error("the snapshots are", ids)
	}
}

func TestUpsamplingBalances(t *testing.T) {
	var entries []*fifo.Entry
	for _, class := range []int{0, 0, 0, 0, 0, 2, 2} {
		entries = append(entries, &fifo.Entry{Example: learn.Example{Class: class}})
	}
	times := map[*fifo.Entry]int{}
	for _, e := range upsample(entries, base.NewStanding(make([]bool, 3), false), rand.New(rand.NewPCG(1, 1))) {
		times[e]++
	}
	if times[entries[0]] != 1 || times[entries[5]]+times[entries[6]] != 5 || times[entries[5]]*times[entries[6]] != 6 {
		t.Error(times)
	}
}

// scripted has an epoch that is right between two that are wrong.
type scripted struct{ ngramKind }

func (*scripted) epochs() int { return 3 }

func (k *scripted) begin(buffer, training []*fifo.Entry, _ int, rng *rand.Rand) func() learn.Weights {
	right, sign := k.ngramKind.begin(buffer, training, 1, rng)(), float32(1)
	return func() learn.Weights {
		sign = -sign
		weights := slices.Clone(right)
		for i := range weights {
			weights[i] *= sign
		}
		return weights
	}
}

func TestTheBestEpochServes(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	m, err := TrueLabelsOnly.New(methodtest.Settings("source-only ngram", stream.Labels()), base.Env{})
	if err != nil {
		t.Fatal(err)
	}
	trainer := m.(*selfTrainer)
	trainer.kind = &scripted{*trainer.kind.(*ngramKind)}
	engine, last := learn.NewEngine(m, stream.Labels(), 1, 0), stream.Take(200)
	engine.Teach(stream.Take(300))
	if accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(last)), last); accuracy < 0.8 {
		t.Errorf("accuracy %.2f", accuracy)
	}
}

func TestTheTargetDecides(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	engine := newEngine(t, methodtest.Settings("source-only head", stream.Labels()))
	var examples []learn.Example
	for i := range 200 {
		examples = append(examples, learn.Example{Text: stream.Text(0), Target: []string{"x x x", "y y y"}[i%2], Class: i % 2})
	}
	engine.Teach(examples)
	text := stream.Text(0)
	batch := []learn.Prediction{learntest.Record(text, "x x x"), learntest.Record(text, "y y y"), learntest.Record("", "x")}
	if engine.Learn(batch); batch[0].Class != 0 || batch[1].Class != 1 || batch[1].Repeat || batch[2].Class != learn.NoClass {
		t.Error(batch[0].Scores, batch[1].Scores, batch[1].Repeat, batch[2].Class)
	}
}

func TestInterruptedTrainingKeepsTheOldModel(t *testing.T) {
	stream, stop := learntest.NewStream(2, 1), make(chan struct{})
	settings := methodtest.Settings("cst bert", stream.Labels())
	env := methodtest.Env(t, settings, 1)
	env.Stop = stop
	m, err := Cumulative.New(settings, env)
	if err != nil {
		t.Fatal(err)
	}
	m.Teach(stream.Take(30))
	before := m.Model()
	close(stop)
	if m.Teach(stream.Take(30)); m.Model() != before || m.(*selfTrainer).state.Untrained == 0 {
		t.Error("the model was replaced, or its labels forgotten")
	}
}
