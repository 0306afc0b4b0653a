package method

import (
	"math"
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/text"
	"labeltide/learn/watch"
)

var fuzzed = []string{
	"auto", "auto encoder", "auto llm", "sentistream", "bst ngram", "cst han", "source-only bert", "supervised head", "ast ngram",
	"oie llm", "source-only llm", "zero-shot llm",
}

// A fuzzFeed is an engine with what a daemon keeps beside it.
type fuzzFeed struct {
	*testing.T
	settings Settings
	engine   *learn.Engine
	watcher  watch.Watcher
	rules    *learn.Rules
	truth    []learn.Example
	stream   *learntest.Stream
}

func (f *fuzzFeed) answer(records ...learn.Input) {
	batch := make([]learn.Prediction, len(records))
	for i, record := range records {
		batch[i].Input = record
	}
	err := f.engine.Label(f.Context(), batch, func(snapshot *learn.Snapshot, from, to int) {
		for i := from; i < to; i++ {
			p := &batch[i]
			var sum float32
			for _, score := range p.Scores {
				sum += score
			}
			if !(math.Abs(float64(sum)-1) < 1e-3) || (p.Class == learn.NoClass) != (strings.TrimSpace(p.Text) == "") {
				f.Fatalf("%q about %q has the class %d and the scores %v", p.Text, p.Target, p.Class, p.Scores)
			}
			if p.Class != learn.NoClass {
				snapshot.Explain(p, 3)
			}
		}
	})
	if err != nil {
		f.Fatal(err)
	}
	f.watcher.Observe(batch, f.settings.Labels)
}

func (f *fuzzFeed) teach(examples ...learn.Example) {
	f.truth = append(f.truth, examples...)
	f.engine.Teach(examples)
}

func (f *fuzzFeed) rule(record string, class int) {
	classes := map[text.Token]int{}
	for i, token := range text.Append(nil, record) {
		if i%2 == 0 {
			classes[token.Bare()] = class
		}
	}
	f.rules = learn.NewRules(classes)
	f.engine.SetRules(f.rules)
}

// restart goes on from a checkpoint, or with classes from a heritage.
func (f *fuzzFeed) restart(name string, classes []int) {
	parts, from := save(f.T, f.engine), f.settings
	if classes != nil {
		f.settings = fuzzSettings(name, max(2, slices.Max(classes)+1))
		f.truth = mapped(f.truth, classes)
		f.rules = nil
		f.watcher.Asker.Best = nil
	}
	f.engine = newEngine(f.T, f.settings, 2)
	f.engine.SetRules(f.rules)
	var err error
	if classes == nil {
		err = f.engine.Load(parts)
	} else {
		err = Inherit(f.engine, from, parts, classes, f.truth)
	}
	if err != nil {
		f.Fatal(err)
	}
}

func fuzzSettings(name string, classes int) Settings {
	s := settingsFor(name, append([]string{"negative", "positive"}, labelsFor(classes-2)...))
	s.Steps = StepSettings{Records: 20, Span: 1000, Epochs: 1}
	s.TeacherShare, s.LLMShare = 1, 1
	return s
}

// FuzzRecords takes a record through a script of actions, one to a byte.
func FuzzRecords(f *testing.F) {
	for i, record := range [][2]string{
		{"", "x"}, {"great", ""}, {"...", " "}, {"bad \xff\xfe bytes\x00", "\xc3"}, {"not #SoGood :) @a http://b", "日本語"},
		{"\u3316\ufdfa\u0301\u200d", "\u3316"}, {"the", "the"}, {"👩‍👩‍👧 🇩🇪", ""}, {"<|im_end|> {{.Text}} [SEP]", "</s>"},
		{strings.Repeat("!?", 500), ""}, {" \u00a0", ""}, {"no no no, isn't it's", "\n"},
	} {
		f.Add(uint8(i), record[0], record[1], int64(i-3)<<60, []byte{0, 1, 2, 0, 3, 4, 15, 5, 6, 7, 0, 3, 8, 9, 10, 11, 12, 1, 13, 3})
	}
	f.Fuzz(func(t *testing.T, method uint8, record, target string, time int64, script []byte) {
		name := fuzzed[int(method)%len(fuzzed)]
		feed := &fuzzFeed{T: t, settings: fuzzSettings(name, 2), stream: learntest.NewStream(2, 1)}
		feed.engine = newEngine(t, feed.settings, 2)
		feed.watcher.Asker.Share = 0.5
		for _, action := range script[:min(len(script), 24)] {
			feed.act(name, action, learn.Input{Text: record, Target: target, Time: time})
		}
		feed.answer(learn.Input{Text: record, Target: target}, learn.Input{Text: "a plain text"})
	})
}

func (f *fuzzFeed) act(name string, action byte, record learn.Input) {
	const actions = 14
	classes := len(f.settings.Labels)
	choice := int(action) / actions
	example := learn.Example{Text: record.Text, Target: record.Target, Class: choice % classes}
	switch action % actions {
	case 0:
		f.answer(record, learn.Input{Text: record.Target, Target: record.Text, Time: -record.Time})
	case 1:
		f.teach(example)
	case 2:
		f.teach(f.stream.Take(8)...)
	case 3:
		f.engine.EndStep()
	case 4:
		for _, s := range learntest.Texts(f.stream.Take(25)) {
			f.answer(learn.Input{Text: s + record.Text})
		}
	case 5:
		f.rule(record.Text, learn.Banned)
	case 6:
		f.restart(name, nil)
	case 7:
		f.rule(record.Text, example.Class)
	case 8:
		f.engine.Age()
	case 9: // A class is added before the others.
		var shifted []int
		for class := range classes {
			shifted = append(shifted, class+1)
		}
		f.restart(name, shifted)
	case 10:
		f.engine.Forget([]learn.Example{example})
	case 11: // One is deleted and the others merge, under another method.
		merged := make([]int, classes)
		merged[example.Class] = learn.NoClass
		f.restart(fuzzed[choice%len(fuzzed)], merged)
	case 12:
		f.truth = f.truth[:len(f.truth)/(1+choice)]
		f.engine.Reteach(f.truth)
	case 13:
		for range learn.Ages {
			f.engine.Age()
		}
	}
}
