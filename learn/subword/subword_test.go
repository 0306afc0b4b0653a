package subword

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
	"labeltide/learn/learntest"
	"labeltide/learn/static"
	"labeltide/learn/text"
)

func tinyVectors(t testing.TB) *static.Vectors {
	t.Helper()
	encoder, err := bert.NewEncoder(berttest.Random(berttest.Tiny, learntest.Pieces()...), cpu.New(1), kernels.F32)
	if err != nil {
		t.Fatal(err)
	}
	vectors, err := static.Distil(encoder, func() bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	return vectors
}

func fit(task Task) (*Model, [][]float32) {
	return Fit(task, DefaultParams(), rand.New(rand.NewPCG(1, 1)))
}

func logitsOf(m *Model, s string) (z []float32, isKnown bool) {
	z = make([]float32, len(m.Weights.Bias))
	return z, m.Logits(z, new(Reader), s, text.Append(nil, s))
}

func classOf(m *Model, s string) int {
	z, _ := logitsOf(m, s)
	class, _ := learn.Top(z)
	return class
}

func TestCharactersCarryOverToTyposAndInflections(t *testing.T) {
	m, _ := fit(Task{Names: []string{"a", "b", "c"}, Examples: []Example{
		{"meine Rechnung fehlt", 0}, {"die Rechnung stimmt nicht", 0},
		{"meine Lieferung fehlt", 1}, {"die Lieferung kam nicht", 1},
		{"мой пароль забыт", 2}, {"новый пароль", 2},
	}})
	for s, want := range map[string]int{"Rechnungen": 0, "Rechnugn": 0, "geliefert": 1, "ПАРОЛЯ": 2} {
		if got := classOf(m, s); got != want {
			t.Errorf("%q has class %d", s, got)
		}
	}
	if z, isKnown := logitsOf(m, "정말"); isKnown || kernels.Dot(z, z) != 0 {
		t.Errorf("an unknown text has the logits %v", z)
	}
}

func TestHeldOutLogitsHaveNotSeenTheirExample(t *testing.T) {
	stream, rng := learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	task := Task{Names: stream.Labels()}
	for _, e := range stream.Take(400) {
		task.Examples = append(task.Examples, Example{e.Text, rng.IntN(2)})
	}
	m, held := fit(task)
	seen, unseen := 0, 0
	for i, e := range task.Examples {
		if classOf(m, e.Text) == e.Class {
			seen++
		}
		if class, _ := learn.Top(held[i]); class == e.Class {
			unseen++
		}
	}
	if seen < 360 || unseen > 230 {
		t.Errorf("of 400 random labels the model has %d, and the held-out logits %d", seen, unseen)
	}
}

func TestNamesAloneAreAStartWithVectors(t *testing.T) {
	m, _ := fit(Task{Names: []string{learntest.Cue(0, 99), learntest.Cue(1, 99), learntest.Cue(2, 99)}, Vectors: tinyVectors(t)})
	for class := range 3 {
		if got := classOf(m, "w12 w345 "+learntest.Cue(class, 15)); got != class {
			t.Errorf("a cue of class %d gives %d", class, got)
		}
	}
}

func TestFoldedWeightsAreTheHeadOnTheVectors(t *testing.T) {
	stream, vectors := learntest.NewStream(3, 1), tinyVectors(t)
	task := Task{Names: stream.Labels(), Vectors: vectors}
	for _, e := range stream.Take(60) {
		task.Examples = append(task.Examples, Example{e.Text, e.Class})
	}
	m, _ := fit(task)
	var r Reader
	for _, e := range stream.Take(20) {
		got, want := make([]float32, 3), make([]float32, 3)
		m.AddByTokens(got, &r, e.Text)
		kernels.Dots(want, m.Weights.Head, embed(vectors, m.Weights.IDF, r.readTokens(e.Text, vectors)))
		for class := range got {
			if math.Abs(float64(got[class]-want[class]-m.Weights.Bias[class])) > 1e-3 {
				t.Fatalf("%q has %v, and %v before the bias", e.Text, got, want)
			}
		}
	}
}

func TestARefinerCarriesALessonToTextsThatItNeverHad(t *testing.T) {
	stream, vectors := learntest.NewStream(3, 1), tinyVectors(t)
	var r Refiner
	for range 3 {
		var lacks []Lack
		for _, e := range stream.Terse(100) {
			lack := Lack{Text: e.Text, Logits: []float32{-1, -1, -1}}
			lack.Logits[e.Class] = 2
			lacks = append(lacks, lack)
		}
		r.Learn(new(DefaultRefineParams()), vectors, lacks)
	}
	stream.Drift += learntest.Cues
	right := func(classOf []int) (n int) {
		for _, e := range stream.Terse(200) {
			z := make([]float32, 3)
			r.Model(vectors).AddByTokens(z, new(Reader), e.Text)
			if class, _ := learn.Top(z); class == classOf[e.Class] {
				n++
			}
		}
		return n
	}
	if n := right([]int{0, 1, 2}); n < 170 {
		t.Errorf("it has %d of 200 right", n)
	}
	r.Inherit(learn.ClassMap{To: []int{2, 0, 1}, Classes: 3})
	if n := right([]int{2, 0, 1}); n < 170 {
		t.Errorf("with the classes in another order it has %d of 200 right", n)
	}
}

func FuzzAnyTextHasLogits(f *testing.F) {
	f.Add("ﷺ é\xff 中文 😡 " + strings.Repeat("㌖", 900))
	m, _ := fit(Task{Names: []string{"a", "b"}, Vectors: tinyVectors(f), Examples: []Example{{"one é", 0}, {"two 中文", 1}}})
	f.Fuzz(func(t *testing.T, s string) {
		if z, _ := logitsOf(m, s); !(kernels.Dot(z, z) < 1e6) {
			t.Errorf("the logits are %v", z)
		}
	})
}
