package lexicon

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

func labelled(examples []learn.Example) (texts []Labelled) {
	for _, e := range examples {
		texts = append(texts, Labelled{e.Text, text.Append(nil, e.Text), e.Class})
	}
	return texts
}

func teach(l *Lexicon, texts []Labelled) {
	l.Teach(func(yield func(int, text.Doc) bool) {
		for _, t := range texts {
			if !yield(t.Class, t.Doc) {
				return
			}
		}
	}, texts)
}

// cues counts the words of an origin, and those of them that are cues of their class.
func cues(l *Lexicon, origin Origin) (words, right int) {
	for _, e := range l.Entries {
		if e.Origin != origin {
			continue
		}
		words++
		if strings.HasPrefix(e.Spelling, strings.TrimSuffix(learntest.Cue(e.Class, 0), "0")) {
			right++
		}
	}
	return words, right
}

func TestSeedsAreSpelledOnceWithoutStopWords(t *testing.T) {
	var got []string
	for _, e := range New([][]string{{"The Refund", "not good"}, {"refunds", "good"}}).Entries {
		got = append(got, e.Spelling)
	}
	if want := []string{"refund", "not", "not good", "good"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTeachingFindsTheWordsThatSetAClassApart(t *testing.T) {
	l := New(make([][]string, 3))
	teach(l, labelled(learntest.NewStream(3, 1).Take(600)))
	if words, right := cues(l, Taught); right < 3*learntest.Cues*9/10 || right < words/2 {
		t.Errorf("of %d words, %d are cues", words, right)
	}
}

func TestALoneClassNeedsTextsOfNoClass(t *testing.T) {
	texts := labelled(learntest.NewStream(2, 1).Take(300))
	for i := range texts {
		texts[i].Class-- // Class 0 becomes none, and 1 becomes 0.
	}
	l := New(make([][]string, 2))
	teach(l, slices.DeleteFunc(slices.Clone(texts), func(t Labelled) bool { return t.Class == learn.NoClass }))
	alone := len(l.Entries)
	teach(l, texts)
	if alone > 0 || l.Sizes()[0] < learntest.Cues/2 || l.Sizes()[1] > 0 {
		t.Errorf("it has %d words from the class alone, and then %v", alone, l.Sizes())
	}
}

func TestTheUpdateGrowsSeedsIntoAClassifier(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	texts := labelled(stream.Take(3000))
	var docs []text.Doc
	for _, t := range texts {
		docs = append(docs, t.Doc)
	}
	model := word2vec.New(word2vec.Defaults)
	model.Train(docs, 10, func(text.Token) bool { return false }, rand.NewPCG(1, 1))
	vectors := model.Vectors()

	l := New([][]string{{learntest.Cue(0, 0), learntest.Cue(0, 1)}, {learntest.Cue(1, 0), learntest.Cue(1, 1)}})
	l.Update(texts, vectors, 0.5)
	if words, right := cues(l, Learned); words < 5 || right < words {
		t.Errorf("of %d learned words, %d are cues", words, right)
	}
	classifier, right := l.Classifier(vectors), 0
	probs, scratch := make([]float32, 2), make([]float32, vectors.Dim+2)
	for _, t := range labelled(stream.Take(300)) {
		classifier.Score(probs, t.Doc, scratch)
		if class, _ := learn.Top(probs); class == t.Class {
			right++
		}
	}
	if right < 270 {
		t.Errorf("it gets %d of 300", right)
	}
}

func TestInheritingAndDroppingLeaveSeedsToTheSettings(t *testing.T) {
	word := func(s string, class int, origin Origin) Entry { return entry(text.Append(nil, s)[0], s, class, origin) }
	old := &Lexicon{Classes: 2, Entries: []Entry{word("seed", 1, Seeded), word("gone", 0, Taught), word("kept", 1, Learned)}}
	l := New([][]string{{"fresh"}, nil})
	l.Inherit(old, learn.ClassMap{To: []int{learn.NoClass, 0}, Classes: 2})
	if want := []Entry{word("fresh", 0, Seeded), word("kept", 0, Learned)}; !slices.Equal(l.Entries, want) {
		t.Errorf("it has %v", l.Entries)
	}
	l.Drop(func(text.Token) bool { return true })
	if !slices.Equal(l.Entries, []Entry{word("fresh", 0, Seeded)}) {
		t.Errorf("after dropping all, it has %v", l.Entries)
	}
}
