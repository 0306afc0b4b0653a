package method

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/prompt"
	"labeltide/learn/text"
)

func TestTeachEachIsOneTeachForEachMessage(t *testing.T) {
	each(t, []string{"auto", "auto encoder", "sentistream", "cst ngram", "oie llm"}, func(t *testing.T, name string) {
		stream, rng := learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
		settings := settingsFor(name, stream.Labels())
		single, grouped := newEngine(t, settings, 1), newEngine(t, settings, 1)
		probe := learntest.Texts(stream.Take(20))
		for round := range 12 {
			var messages [][]learn.Example
			for range 1 + rng.IntN(30) {
				messages = append(messages, stream.Take(rng.IntN(3)))
			}
			messages = append(messages, messages[0])
			for _, examples := range messages {
				single.Teach(examples)
				single.Snapshot()
			}
			grouped.TeachEach(messages)
			if round%4 == 1 && grouped.Load(save(t, grouped)) != nil {
				t.Fatal("its own checkpoint does not load")
			}
			if !reflect.DeepEqual(learntest.Predict(single.Snapshot(), probe), learntest.Predict(grouped.Snapshot(), probe)) {
				t.Fatalf("predictions differ in round %d", round)
			}
		}
		mustBeSameState(t, single, grouped)
	})
}

// BenchmarkOneLabelAMessage has texts of a review's length.
func BenchmarkOneLabelAMessage(b *testing.B) {
	const messages = 2000
	stream := learntest.NewStream(2, 1)
	reviews := stream.Take(20_000 + messages)
	for i := range reviews {
		for range 9 {
			reviews[i].Text += stream.Text(reviews[i].Class)
		}
	}
	for _, name := range []string{"auto", "sentistream", "cst ngram"} {
		for _, held := range []int{0, 700, 20_000} {
			b.Run(fmt.Sprint(name, "/held=", held), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					engine := newEngine(b, settingsFor(name, stream.Labels()), 1)
					engine.Teach(reviews[:held])
					b.StartTimer()
					for message := range slices.Chunk(reviews[held:][:messages], 1) {
						engine.Teach(message)
						engine.Snapshot()
					}
				}
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*messages), "ms/label")
			})
		}
	}
}

func TestLabelsThatAreNoLongerListedLoseTheirForce(t *testing.T) {
	each(t, []string{"auto", "auto encoder", "sentistream", "cst ngram", "bst ngram"}, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 1)
		engine := newEngine(t, settingsFor(name, stream.Labels()), 1)
		right, wrong := stream.Take(150), stream.Take(400)
		engine.Teach(slices.Concat(right, mapped(wrong, []int{1, 0})))
		engine.Reteach(right)
		if accuracy := accuracyOn(engine, wrong); accuracy < 0.8 {
			t.Errorf("accuracy on the texts that were mislabelled is %.2f", accuracy)
		}
		if n := engine.Snapshot().Stats.Buffers["true"]; n != len(right) {
			t.Errorf("it holds %d true labels", n)
		}
	})
}

func TestReteachingEmbedsOnlyNewTexts(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	settings := settingsFor("auto encoder", stream.Labels())
	env, chunks := envFor(t, settings, 1), 0
	env.Progress = func() { chunks++ }
	m, err := New(settings, env)
	if err != nil {
		t.Fatal(err)
	}
	truth := stream.Take(50)
	m.Teach(truth)
	m.Reteach(mapped(truth[5:], []int{1, 0}))
	if chunks != 1 {
		t.Errorf("it embedded %d times", chunks)
	}
}

func TestATrueLabelBelongsToItsTextAlone(t *testing.T) {
	truth := []learn.Example{
		{Text: "sales +20%", Class: 1}, {Text: "sales -20%"}, {Text: "let's eat, grandma", Class: 1}, {Text: "let's eat grandma"},
		{Text: "+", Class: 1}, {Text: "-"}, {Text: "#NotMyDay", Class: 1}, {Text: "ok", Target: "x", Class: 1}, {Text: "ok . x"},
	}
	each(t, []string{"auto", "cst ngram", "sentistream"}, func(t *testing.T, name string) {
		engine := newEngine(t, settingsFor(name, []string{"a", "b"}), 1)
		held := func() int { return engine.Snapshot().Stats.Buffers["true"] }
		engine.Teach(append(learntest.NewStream(2, 1).Take(100), truth...))
		engine.Teach([]learn.Example{{Text: " SALES\t+20%", Class: 1}})
		if held() != 100+len(truth) {
			t.Errorf("it holds %d true labels", held())
		}
		engine.Forget(truth[1:2])
		if held() != 99+len(truth) {
			t.Errorf("after one is forgotten it holds %d", held())
		}
		if name != "auto" { // Only auto overrides its model.
			return
		}
		engine.SetRules(learn.NewRules(map[text.Token]int{word("grandma"): learn.Banned}))
		for i, e := range truth {
			batch := []learn.Prediction{learntest.Record(strings.ToUpper(e.Text)+"\n", e.Target)}
			engine.Snapshot().Fill(batch)
			if overridden := batch[0].Scores[e.Class] >= 0.99; overridden != (i != 1) {
				t.Errorf("%q has the scores %v", e.Text, batch[0].Scores)
			}
		}
	})
}

func word(s string) text.Token { return text.Append(nil, s)[0].Bare() }

// A listener is an LLM that keeps its prompts.
type listener struct {
	learntest.LLM
	prompts []string
}

func (l *listener) Score(ctx context.Context, q prompt.Question) ([][]float32, error) {
	l.prompts = append(l.prompts, q.Prompts...)
	return l.LLM.Score(ctx, q)
}

func TestABanHoldsForEveryModel(t *testing.T) {
	each(t, []string{"source-only head", "auto encoder", "auto llm", "oie llm"}, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 1)
		settings := settingsFor(name, stream.Labels())
		settings.TeacherShare, settings.LLMShare = 1, 1
		env, llm := envFor(t, settings, 1), &listener{}
		env.LLM = llm
		m, err := New(settings, env)
		if err != nil {
			t.Fatal(err)
		}
		engine := learn.NewEngine(m, settings.Labels, 1, 0)
		engine.Teach(stream.Take(60))
		engine.SetRules(learn.NewRules(map[text.Token]int{word("zorp"): learn.Banned}))
		p := learntest.Label(engine, []string{"w1 Zorps c1x1 #zorp", "w1 c1x1 #"})
		if !slices.Equal(p[0].Scores, p[1].Scores) || !slices.Equal(p[0].Embedding, p[1].Embedding) {
			t.Errorf("the scores are %v with the word, and %v without", p[0].Scores, p[1].Scores)
		}
		if all := strings.ToLower(strings.Join(llm.prompts, "")); strings.Contains(all, "zorp") || (all == "") != (settings.LLM == "") {
			t.Errorf("the LLM was asked %q", all)
		}
	})
}

func holds(t *testing.T, engine *learn.Engine, s string) bool {
	t.Helper()
	for _, part := range save(t, engine) {
		if bytes.Contains(part, []byte(s)) {
			return true
		}
	}
	return false
}

func TestAForgottenTextLeavesNoBytes(t *testing.T) {
	each(t, []string{"auto", "sentistream", "cst ngram", "oie llm"}, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 1)
		engine := newEngine(t, settingsFor(name, stream.Labels()), 1)
		secret := learn.Example{Text: "zqsecret", Class: 1}
		engine.Teach([]learn.Example{{Text: stream.Text(0)}, {Text: stream.Text(1), Class: 1}, secret})
		learntest.Label(engine, learntest.Texts(stream.Take(210)))
		engine.Teach([]learn.Example{{Text: secret.Text, Target: "x", Class: 1}})
		learntest.Label(engine, []string{"ZQSECRET"})
		if !holds(t, engine, secret.Text) {
			t.Fatal("it never held the text")
		}
		engine.Forget([]learn.Example{secret, {Text: secret.Text, Target: "x"}})
		if holds(t, engine, secret.Text) || holds(t, engine, "ZQSECRET") {
			t.Error("it still holds the text")
		}
	})
}

func TestAQuietFeedLearns(t *testing.T) {
	each(t, []string{"auto", "sentistream", "cst ngram", "bst ngram", "oie llm"}, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 1)
		engine := newEngine(t, settingsFor(name, stream.Labels()), 1)
		engine.Teach(stream.Take(100))
		probe := stream.Take(500)
		before := accuracyOn(engine, probe)
		const periods, texts = 8, 7
		for range periods {
			learntest.Label(engine, learntest.Texts(stream.Take(texts)))
			engine.Age()
		}
		if n := engine.Snapshot().Stats.Offered; n < periods*texts-2 { // An LLM's ties do not count.
			t.Errorf("it has learned from %d records", n)
		}
		if after := accuracyOn(engine, probe); after < before-0.03 {
			t.Errorf("accuracy fell from %.3f to %.3f", before, after)
		}
	})
}

// It counts every allocation of the process, so it runs alone.
func TestAHugeTextTakesLittleMemory(t *testing.T) {
	huge := strings.Repeat("\u3316", 8<<20/3)
	for _, name := range []string{"auto encoder", "sentistream", "cst ngram", "oie llm"} {
		stream := learntest.NewStream(2, 1)
		settings := settingsFor(name, stream.Labels())
		settings.TeacherShare = 1
		engine := newEngine(t, settings, 1)
		engine.Teach(stream.Take(30))
		learntest.Label(engine, learntest.Texts(stream.Take(60))) // The first step makes the tables.
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		p := learntest.Label(engine, []string{huge})
		engine.Snapshot().Explain(&p[0], 3)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 10*uint64(len(huge)) {
			t.Errorf("%s allocated %d MiB", name, allocated>>20)
		}
	}
}
