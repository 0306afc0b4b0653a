package method

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/base"
	"labeltide/learn/method/methodtest"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

func settingsFor(name string, labels []string) Settings {
	return Settings(methodtest.Settings(name, labels))
}

func envFor(t testing.TB, settings Settings, cores int) Env {
	t.Helper()
	return methodtest.Env(t, base.Settings(settings), cores)
}

func newEngine(t testing.TB, settings Settings, cores int) *learn.Engine {
	t.Helper()
	env := envFor(t, settings, cores)
	m, err := New(settings, env)
	if err != nil {
		t.Fatal(err)
	}
	engine := learn.NewEngine(m, settings.Labels, cores, 0)
	engine.AddLayers(Layers(settings, env, m)...)
	return engine
}

func save(t *testing.T, engine *learn.Engine) map[string][]byte {
	t.Helper()
	parts, err := engine.Save()
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

func mustBeSameState(t *testing.T, a, b *learn.Engine) {
	t.Helper()
	theirs := save(t, b)
	for name, part := range save(t, a) {
		if !slices.Equal(part, theirs[name]) {
			t.Errorf("part %s differs", name)
		}
	}
}

// each runs a test on several methods.
func each(t *testing.T, names []string, test func(t *testing.T, name string)) {
	t.Helper()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

var (
	// Those that need no true labels, and each kind of model.
	unsupervised = []string{"auto", "sentistream"}
	everyKind    = append([]string{"auto encoder", "auto static", "cst ngram", "bst han", "bst bert"}, unsupervised...)
)

func TestFollowsDrift(t *testing.T) {
	each(t, append([]string{"bst ngram"}, unsupervised...), func(t *testing.T, name string) {
		for _, classes := range []int{2, 5} {
			stream := learntest.NewStream(classes, 1)
			stream.Scrambled = true
			engine := newEngine(t, settingsFor(name, stream.Labels()), 1)
			engine.Teach(stream.Take(50 * classes))
			frozen := engine.Snapshot()
			learntest.Label(engine, learntest.Texts(stream.Drifting(20_000)))
			last := stream.Take(1000)
			adapted := learntest.Accuracy(learntest.Label(engine, learntest.Texts(last)), last)
			stale := learntest.Accuracy(learntest.Predict(frozen, learntest.Texts(last)), last)
			if adapted < 0.8 || stale > 0.6 {
				t.Errorf("%d classes: %.2f after adapting, %.2f frozen", classes, adapted, stale)
			}
		}
	})
}

func TestStartsFromSeedWordsAlone(t *testing.T) {
	each(t, unsupervised, func(t *testing.T, name string) {
		first := learntest.Label(newEngine(t, settingsFor(name, []string{"negative", "positive"}), 1),
			[]string{"What a wonderful day", "This is terrible", "not great", " "})
		for i, want := range []int{1, 0, 0, learn.NoClass} {
			if first[i].Class != want {
				t.Errorf("%q has class %d, want %d", first[i].Text, first[i].Class, want)
			}
		}

		stream := learntest.NewStream(3, 2)
		settings := settingsFor(name, stream.Labels())
		settings.SeedWords = map[string][]string{}
		for class, label := range settings.Labels {
			settings.SeedWords[label] = []string{learntest.Cue(class, 0), learntest.Cue(class, 1), learntest.Cue(class, 2)}
		}
		engine := newEngine(t, settings, 1)
		learntest.Label(engine, learntest.Texts(stream.Take(8000)))
		last := stream.Take(1000)
		if accuracy := learntest.Accuracy(learntest.Label(engine, learntest.Texts(last)), last); accuracy < 0.85 {
			t.Errorf("accuracy %.2f", accuracy)
		}
	})
}

// One run takes everything at once. The other has more cores, takes random batches, is handed predictions from a
// stale snapshot as the daemon's learner is, and is restored from its checkpoint along the way.
func TestOnlyTheOrderOfInputMatters(t *testing.T) {
	each(t, append([]string{"auto llm", "oie llm"}, everyKind...), func(t *testing.T, name string) {
		stream, rng := learntest.NewStream(3, 3), rand.New(rand.NewPCG(1, 1))
		settings := settingsFor(name, stream.Labels())
		records := 800
		if Describe(settings.Method, false).TrainsModel { // Each of its steps trains from scratch.
			settings.Steps.Records, records = 150, 350
		}
		whole, pieces := newEngine(t, settings, 1), newEngine(t, settings, 3)
		for _, labels := range []int{100, 1, 30} {
			examples, texts := stream.Take(labels), append(learntest.Texts(stream.Take(records)), "", "bad \xff bytes")
			whole.Teach(examples)
			pieces.Teach(examples)
			want, stale := learntest.Label(whole, texts), pieces.Snapshot()
			for len(texts) > 0 {
				n := min(len(texts), 1+rng.IntN(records/4))
				got := learntest.Predict(stale, texts[:n])
				if pieces.Label(t.Context(), got, nil) != nil || !reflect.DeepEqual(got, want[:n]) {
					t.Fatal("predictions differ")
				}
				if texts, want = texts[n:], want[n:]; rng.IntN(3) == 0 {
					parts := save(t, pieces)
					if pieces = newEngine(t, settings, 3); pieces.Load(parts) != nil {
						t.Fatal(pieces.Load(parts))
					}
				}
			}
		}
		mustBeSameState(t, whole, pieces)
	})
}

func TestSnapshotsAreImmutable(t *testing.T) {
	each(t, everyKind, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 4)
		engine := newEngine(t, settingsFor(name, stream.Labels()), 2)
		engine.Teach(stream.Take(100))
		learntest.Label(engine, learntest.Texts(stream.Take(500)))
		snapshot, probe := engine.Snapshot(), learntest.Texts(stream.Take(50))
		want, done := learntest.Predict(snapshot, probe), make(chan bool)
		go func() {
			defer close(done)
			learntest.Label(engine, learntest.Texts(stream.Drifting(2000)))
			engine.Teach(stream.Take(5))
		}()
		for learning := true; learning; {
			select {
			case <-done:
				learning = false
			default:
			}
			if !reflect.DeepEqual(learntest.Predict(snapshot, probe), want) {
				t.Fatal("the snapshot changed")
			}
		}
	})
}

func TestALaterLabelReplacesAnEarlierOne(t *testing.T) {
	each(t, everyKind, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 5)
		engine, examples := newEngine(t, settingsFor(name, stream.Labels()), 1), stream.Take(300)
		engine.Teach(examples)
		for i := range examples {
			examples[i].Class = 1 - examples[i].Class
		}
		engine.Teach(examples)
		snapshot := engine.Snapshot()
		if accuracy := learntest.Accuracy(learntest.Predict(snapshot, learntest.Texts(examples)), examples); accuracy < 0.8 {
			t.Errorf("%.2f of the texts have their new label", accuracy)
		}
		if n := snapshot.Stats.Buffers["true"]; n != len(examples) {
			t.Errorf("%d true labels are held for %d texts", n, len(examples))
		}
	})
}

func TestLearningLeavesSavedPartsAlone(t *testing.T) {
	each(t, unsupervised, func(t *testing.T, name string) {
		stream := learntest.NewStream(2, 1)
		engine := newEngine(t, settingsFor(name, []string{"negative", "positive"}), 1)
		engine.Teach(stream.Take(20))
		learntest.Label(engine, learntest.Texts(stream.Take(200)))
		parts := save(t, engine)
		lent, err := engine.Lend()
		if err != nil || !maps.EqualFunc(lent, parts, bytes.Equal) {
			t.Fatalf("the lent parts are not the saved ones: %v", err)
		}
		for part, data := range lent {
			lent[part] = bytes.Clone(data)
		}
		learntest.Label(engine, learntest.Texts(stream.Take(500)))
		if !maps.EqualFunc(lent, parts, bytes.Equal) {
			t.Error("the saved parts have changed")
		}
	})
}

// Every text has words of its own. The vocabulary swings by a tenth as its rarest words give way, and the tables of counts grow
// until they have every row, so those are checked apart. Of the rest, a leak of so much as one number for each text would show.
func TestStateLevelsOff(t *testing.T) {
	const column = 4 << 20 // bytes
	wholeTables := map[string]int{"counts-tallies": 2 * column, "trusted-tallies": 2 * column, "trusted": 2 * column}
	each(t, unsupervised, func(t *testing.T, name string) {
		engine, words := newEngine(t, settingsFor(name, []string{"negative", "positive"}), 1), 0
		sizeAfter := func(records int) (size int) {
			texts := make([]string, records)
			for i := range texts {
				texts[i] = []string{"great fun", "awful rubbish"}[i%2]
				for range 3 {
					words++
					texts[i] += strings.Repeat(fmt.Sprint(" n", words), 2)
				}
			}
			learntest.Label(engine, texts)
			engine.EndStep()
			for name, part := range save(t, engine) {
				most, isTable := wholeTables[name]
				if isTable && len(part) > most {
					t.Errorf("%s has %d bytes, more than a whole table", name, len(part))
				}
				if !isTable && !strings.HasPrefix(name, word2vec.Part) {
					size += len(part)
				}
			}
			return size
		}
		const records, bytesEach = 12_000, 4
		warmUp := map[string]int{"sentistream": 24_000, "auto": 120_000} // until the buffer of pseudo-labels is full
		if first, second := sizeAfter(warmUp[name]), sizeAfter(records); second-first > records*bytesEach {
			t.Errorf("the state grew by %d bytes", second-first)
		}
		if n := engine.Snapshot().Stats.Vocabulary; n > word2vec.Defaults.MaxWords {
			t.Errorf("the vocabulary has %d words", n)
		}
	})
}

func TestExplanationsAndRules(t *testing.T) {
	each(t, unsupervised, func(t *testing.T, name string) {
		engine := newEngine(t, settingsFor(name, []string{"negative", "positive"}), 1)
		explain := func(text string) string {
			snapshot := engine.Snapshot()
			p := learntest.Predict(snapshot, []string{text})[0]
			answer := snapshot.Labels[p.Class]
			for _, reason := range snapshot.Explain(&p, 1) {
				answer += ": " + reason.Word
			}
			return answer
		}
		got := []string{explain("The soup was AWFUL today"), explain("It is not great")}
		engine.SetRules(learn.NewRules(map[text.Token]int{word("awful"): learn.Banned, word("soup"): 0}))
		got = append(got, explain("awful, awful, but fun"), explain("great soup"), explain("no soup"))
		if want := []string{"negative: awful", "negative: not great", "positive: fun", "negative: soup", "positive: not soup"}; !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}
