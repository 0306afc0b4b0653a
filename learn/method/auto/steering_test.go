package auto

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/methodtest"
)

func TestALopsidedOrSortedFeedIsNotPulledTowardAnEvenMix(t *testing.T) {
	for _, classes := range []int{2, 5} {
		for _, share := range []float64{0.05, 0.95, 0} { // of class 0, or 0 for sorted texts
			stream, rng := learntest.NewStream(classes, 1), rand.New(rand.NewPCG(1, 1))
			stream.Scrambled = true
			engine := methodtest.Engine(t, New, methodtest.Settings("auto", stream.Labels()))
			engine.Teach(stream.Take(20 * classes))
			examples := stream.Take(6000)
			slices.SortStableFunc(examples, func(a, b learn.Example) int { return cmp.Compare(a.Class, b.Class) })
			for i := 0; share > 0 && i < len(examples); i++ {
				class := 1 + rng.IntN(classes-1)
				if rng.Float64() < share {
					class = 0
				}
				examples[i] = learn.Example{Text: stream.Text(class), Class: class}
			}
			texts := learntest.Texts(examples)
			frozen := learntest.Accuracy(learntest.Predict(engine.Snapshot(), texts), examples)
			if adapting := learntest.Accuracy(learntest.Label(engine, texts), examples); adapting < frozen {
				t.Errorf("%d classes, share %g: %.3f, and %.3f frozen", classes, share, adapting, frozen)
			}
		}
	}
}

func TestAdvertsThatDifferInANumberDoNotSteerIt(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	a, engine, _ := trained(t, stream, 1000)
	before := a.c.State.Offered
	var texts []string
	for n := range 3000 {
		texts = append(texts, fmt.Sprintf("Best offers anywhere, %s %s forever! Use code %d", learntest.Cue(0, 1), learntest.Cue(0, 2), n))
	}
	learntest.Label(engine, texts)
	examples := stream.Take(200)
	accuracy := learntest.Accuracy(learntest.Predict(engine.Snapshot(), learntest.Texts(examples)), examples)
	if a.c.State.Offered != before || accuracy < 0.9 {
		t.Errorf("it learned from %d more records, and has an accuracy of %.2f", a.c.State.Offered-before, accuracy)
	}
}

func TestTheGuardCanGoBackTwice(t *testing.T) {
	a, _, _ := trained(t, learntest.NewStream(2, 1), 8000)
	for range 2 {
		a.self.counts.StartAnew([]float32{0.5, 0.5})
		if !a.self.counts.GoBack([]float32{0.5, 0.5}) {
			t.Fatal("there was nothing to go back to")
		}
	}
}

func TestATextWithoutEvidenceIsUndecided(t *testing.T) {
	for _, labels := range [][]string{{"negative", "positive"}, {"negative", "neutral", "positive"}} {
		snapshot := methodtest.Engine(t, New, methodtest.Settings("auto", labels)).Snapshot()
		for text, want := range map[string]string{
			"정말 좋아요": learn.NoEvidence, "12345": learn.NoEvidence, "Das Essen war ausgezeichnet": learn.NoEvidence, "😡😡": "",
		} {
			if got := learntest.Predict(snapshot, []string{text})[0].Undecided; got != want {
				t.Errorf("%v: %q is undecided by %q", labels, text, got)
			}
		}
	}
}

func TestAnEncoderLeavesWhatItCannotReadToTheStudent(t *testing.T) {
	settings := methodtest.Settings("auto encoder", []string{"down", "up"})
	settings.TeacherShare = 1
	engine := methodtest.Engine(t, New, settings)
	engine.Teach([]learn.Example{{Text: "정말 나빠요", Class: 0}, {Text: "w10 👎", Class: 0}, {Text: "정말 좋아요", Class: 1}, {Text: "w10 👍", Class: 1}})
	predictions := learntest.Label(engine, []string{"나빠요", "좋아요", "👎👎", "👍👍", "w10 w11"})
	for i, p := range predictions[:4] {
		if p.Class != i%2 || engine.Snapshot().By(&p) != learn.ByStudent {
			t.Errorf("%q has class %d by the %s", p.Text, p.Class, engine.Snapshot().By(&p))
		}
	}
	if by := engine.Snapshot().By(&predictions[4]); by != learn.ByEncoder {
		t.Errorf("a readable text was answered by the %s", by)
	}
}

func TestStaticVectorsKnowWordsThatNoTrueLabelHas(t *testing.T) {
	accuracy := map[string]float64{}
	for _, name := range []string{"auto", "auto static"} {
		stream := learntest.NewStream(3, 1)
		engine := methodtest.Engine(t, newWithoutCharacters, methodtest.Settings(name, stream.Labels()))
		engine.Teach(stream.Terse(150))
		stream.Drift += learntest.Cues
		examples := stream.Terse(500)
		accuracy[name] = learntest.Accuracy(learntest.Predict(engine.Snapshot(), learntest.Texts(examples)), examples)
		if len(engine.Snapshot().Teachers) > 0 {
			t.Errorf("%s has a teacher", name)
		}
	}
	if accuracy["auto"] > 0.5 || accuracy["auto static"] < 0.8 {
		t.Error(accuracy)
	}
}

// The texts' cues sort them into two clear groups, but four true labels do not prove that those are the labels.
func TestSelfTrainingAloneDoesNotMakeItSure(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	stream.Scrambled = true
	engine := methodtest.Engine(t, New, methodtest.Settings("auto", stream.Labels()))
	engine.Teach(stream.Take(4))
	confidence := func() (mean float32) {
		for _, p := range learntest.Predict(engine.Snapshot(), learntest.Texts(stream.Take(500))) {
			mean += p.Confidence() / 500
		}
		return mean
	}
	before := confidence()
	learntest.Label(engine, learntest.Texts(stream.Take(10_000)))
	if after := confidence(); after > before+0.15 {
		t.Errorf("confidence went from %.2f to %.2f", before, after)
	}
}
