package auto

import (
	"reflect"
	"slices"
	"testing"

	"labeltide/kernels/cpu"
	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/method/methodtest"
	"labeltide/learn/text"
)

// Other cores prepare texts before their turn, with the built-in sentiment and without the banned words.
func TestAnswersDoNotDependOnCoresOrOnWhoPrepared(t *testing.T) {
	labels := []string{"negative", "positive"}
	remarks := []string{" An awful stay, and the staff were rude.", " A lovely stay, and we were pleased."}
	stream := learntest.NewStream(len(labels), 1)
	examples := stream.Take(100)
	var texts []string
	for _, e := range stream.Take(6000) {
		texts = append(texts, e.Text+stream.Text(e.Class)+remarks[e.Class])
	}
	banned, err := learn.RuleWord("awful")
	if err != nil {
		t.Fatal(err)
	}
	newEngine := func(labels []string, cores int) *learn.Engine {
		m := NewWith(methodtest.Settings("auto", labels), base.Env{Device: cpu.New(cores), Cores: cores}, core.DefaultParams())
		engine := learn.NewEngine(m, labels, cores, 0)
		engine.SetRules(learn.NewRules(map[text.Token]int{banned: learn.Banned}))
		engine.Teach(examples)
		return engine
	}
	want := learntest.Label(newEngine(labels, 1), texts)

	withFewerRows := append(slices.Clone(labels), "a", "b", "c", "d", "e", "f", "g")
	for name, preparer := range map[string][]string{"the same labels": labels, "more labels": withFewerRows} {
		var batch []learn.Prediction
		for _, words := range texts {
			batch = append(batch, learntest.Record(words, ""))
		}
		newEngine(preparer, 3).Snapshot().Prepare(batch)
		if err := newEngine(labels, 3).Label(t.Context(), batch, nil); err != nil {
			t.Fatal(err)
		}
		for i, got := range batch {
			if !reflect.DeepEqual(got.Answer, want[i].Answer) {
				t.Fatalf("prepared with %s, text %d has %+v on three cores, and %+v on one", name, i, got.Answer, want[i].Answer)
			}
		}
	}
}
