package lexicon

import (
	"iter"
	"math"

	"labeltide/learn"
	"labeltide/learn/text"
)

const (
	taughtPerClass = 40
	leastPerClass  = 10 // A class with fewer words takes the best that there are, however weak.
	// A taught word is this many standard deviations, and this many times, more common in its class than elsewhere.
	taughtZ, taughtLift = 2, 2.5
)

// Teach replaces the taught words by those that most set a class apart in all the texts with true labels.
// A word that is new to the lexicon must stand in a fresh example, which supplies its spelling. A text of the class
// learn.NoClass only shows which words are common anyway.
func (l *Lexicon) Teach(all iter.Seq2[int, text.Doc], fresh []Labelled) {
	type tally struct {
		candidate
		last int       // the last text that had the word
		in   []float64 // texts, by class
	}
	var tallies []*tally
	byWord := map[text.Token]*tally{}
	watch := func(c candidate) {
		if byWord[c.Word] == nil {
			byWord[c.Word] = &tally{candidate: c, in: make([]float64, l.Classes+1)}
			tallies = append(tallies, byWord[c.Word])
		}
	}
	for _, e := range l.Entries {
		watch(candidate{Entry: e})
	}
	for _, example := range fresh {
		for _, token := range example.Doc {
			if !token.Is(text.Stop) {
				watch(candidate{Entry: Entry{Word: token.Word()}, text: example.Text})
			}
		}
	}

	sizes := make([]float64, l.Classes+1)
	words := 0.0
	n := 0
	for class, doc := range all {
		n++
		if class == learn.NoClass {
			class = l.Classes
		}
		sizes[class] += float64(len(doc))
		words += float64(len(doc))
		for _, token := range doc {
			if t := byWord[token.Word()]; t != nil && t.last != n {
				t.last = n
				t.in[class]++
			}
		}
	}

	var candidates, weak []candidate
	leastZ := min(taughtZ, 0.3*math.Log(words)) // Among few words, few stand out by chance.
	for _, t := range tallies {
		class, z, lift := association(t.in, sizes)
		t.Class = class
		t.score = float32(z)
		if z > leastZ && lift > taughtLift {
			candidates = append(candidates, t.candidate)
		} else if z > 0 {
			weak = append(weak, t.candidate)
		}
	}

	have := make([]int, l.Classes)
	for _, c := range candidates {
		have[c.Class]++
	}
	for _, e := range l.Entries {
		if e.Origin == Seeded {
			have[e.Class]++
		}
	}
	bestFirst(weak)
	for _, c := range weak {
		have[c.Class]++
		if have[c.Class] <= leastPerClass {
			candidates = append(candidates, c)
		}
	}
	l.replace(Taught, candidates, taughtPerClass)
}

// association finds the class in which a word most exceeds the count that the class's size would explain. The last
// column is of the texts that have no class.
func association(in, sizes []float64) (class int, z, lift float64) {
	var all, total float64
	for c := range in {
		all += in[c]
		total += sizes[c]
	}
	for c := range in[:len(in)-1] {
		p := sizes[c] / total
		if score := (in[c] - all*p) / math.Sqrt(all*p*(1-p)); score > z { // NaN for an empty class
			class = c
			z = score
			lift = (in[c]/p + 1) / ((all-in[c])/(1-p) + 1)
		}
	}
	return class, z, lift
}
