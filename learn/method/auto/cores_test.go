package auto

import (
	"reflect"
	"testing"

	"labeltide/kernels/cpu"
	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/method/methodtest"
	"labeltide/learn/text"
)

// Further cores prepare the next step's texts during a step, with the built-in sentiment and without the banned words.
func TestAnswersDoNotDependOnCores(t *testing.T) {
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
	labelOn := func(cores int) []learn.Prediction {
		m := NewWith(methodtest.Settings("auto", labels), base.Env{Device: cpu.New(cores), Cores: cores}, core.DefaultParams())
		engine := learn.NewEngine(m, labels, cores, 0)
		engine.SetRules(learn.NewRules(map[text.Token]int{banned: learn.Banned}))
		engine.Teach(examples)
		return learntest.Label(engine, texts)
	}

	want := labelOn(1)
	for i, got := range labelOn(3) {
		if !reflect.DeepEqual(got, want[i]) {
			t.Fatalf("text %d is %+v on three cores, and %+v on one", i, got, want[i])
		}
	}
}
