package sentiment

import (
	"math/rand/v2"
	"slices"
	"testing"

	"labeltide/learn/text"
)

func TestEveryWordIsFoundAndNoOther(t *testing.T) {
	b := newBuilder()
	b.addVADER()
	l, err := b.finish()
	if err != nil {
		t.Fatal(err)
	}
	for token := range b.ids {
		if got := id(l.byToken.lookUp(token | text.Opens)); got != b.ids[token] {
			t.Fatalf("%x has the id %d, want %d", token, got, b.ids[token])
		}
		if other := token ^ 1<<20; l.byToken.lookUp(other) != 0 {
			t.Fatalf("%x is taken for a word", other)
		}
	}
}

func TestPassagesAgreeWithPlainGo(t *testing.T) {
	tokens := text.Append(nil, "I can not say it was really very good. We don t like the hot dog, and xyzzy could have been so much better")
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var doc text.Doc
		for len(doc) < mostInPassage {
			doc = append(doc, tokens[random.IntN(len(tokens)):]...)
		}
		doc = doc[:1+random.IntN(mostInPassage)]
		masksOf := func(p *passage) (masks []uint64) {
			for _, mask := range []uint64{p.opening, p.counting, p.fillers, p.following, p.skipping, p.contracting} {
				masks = append(masks, mask<<(64-len(doc)))
			}
			return masks
		}
		var got, want passage
		got.lookUp(builtIn(), doc)
		want.lookUpEach(builtIn(), doc)
		if !slices.Equal(got.words[:len(doc)], want.words[:len(doc)]) || !slices.Equal(masksOf(&got), masksOf(&want)) {
			t.Fatalf("%x gives\n%x, want\n%x", doc, got, want)
		}
	}
}
