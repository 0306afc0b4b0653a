package word2vec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"labeltide/kernels"
	"labeltide/learn/learntest"
	"labeltide/learn/text"
)

func word(s string) text.Token { return text.Append(nil, s)[0].Word() }

func nothing(text.Token) bool { return false }

func TestWordsOfOneClassEndUpClose(t *testing.T) {
	var docs []text.Doc
	for _, example := range learntest.NewStream(3, 1).Take(5000) {
		docs = append(docs, text.Append(nil, example.Text))
	}
	m := New(Defaults)
	m.Train(docs, 3, nothing, rand.NewPCG(1, 1))
	v := m.Vectors()
	cosine := func(a, b string) float32 { return kernels.Dot(v.Row(v.ID(word(a))), v.Row(v.ID(word(b)))) }
	for n := 1; n < learntest.Cues; n++ {
		same, other := cosine(learntest.Cue(0, 0), learntest.Cue(0, n)), cosine(learntest.Cue(0, 0), learntest.Cue(1, n))
		if same < other+0.5 {
			t.Errorf("cue %d: cosine %.2f within the class, %.2f across", n, same, other)
		}
	}
}

func TestVocabularyIsBoundedAndKeepsWhatMatters(t *testing.T) {
	config := Defaults
	config.MaxWords = 200
	m, rng := New(config), rand.NewPCG(1, 1)
	m.Admit(word("pinned"))
	pinnedVector := slices.Clone(m.State.In[config.Dim:])
	for step := range 50 {
		var docs []text.Doc
		for i := range 30 {
			docs = append(docs, text.Append(nil, fmt.Sprintf("common rare%[1]d rare%[1]d once%[1]d", step*100+i)))
		}
		m.Train(docs, 1, func(w text.Token) bool { return w == word("pinned") }, rng)
		if m.Len() > config.MaxWords {
			t.Fatalf("%d words", m.Len())
		}
	}
	v := m.Vectors()
	for name, want := range map[string]bool{"pinned": true, "common": true, "rare4900": true, "rare0": false, "once4900": false} {
		if known := v.ID(word(name)) != Unknown; known != want {
			t.Errorf("%s: known is %t", name, known)
		}
	}
	if !slices.Equal(m.State.In[int(v.ID(word("pinned")))*config.Dim:][:config.Dim], pinnedVector) {
		t.Error("eviction changed the vector of a word that stayed")
	}
}
