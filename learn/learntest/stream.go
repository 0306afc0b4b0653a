// Package learntest makes labelled streams for tests.
package learntest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/prompt"
	"labeltide/learn/text"
)

// A Stream invents texts of filler words and cue words. Each class has its own cues, and most of a text's cues are
// those of its class. Cues are numbered, and a text takes its own from a range that starts at Drift.
type Stream struct {
	Classes int
	Drift   int
	Topic   string // a prefix for the filler words
	// Scrambled spells the cues so that those of a class have no more characters in common than any others.
	Scrambled bool
	rng       *rand.Rand
}

// Cues is the width of that range.
const Cues = 20

// NewStream returns a stream of some number of classes.
func NewStream(classes int, seed uint64) *Stream {
	return &Stream{Classes: classes, Topic: "w", rng: rand.New(rand.NewPCG(seed, 7))}
}

// Labels names the classes, in the order of a label set.
func (s *Stream) Labels() (labels []string) {
	for class := range s.Classes {
		labels = append(labels, fmt.Sprintf("class%02d", class))
	}
	return labels
}

// Cue spells one of a class's cue words.
func Cue(class, n int) string { return fmt.Sprintf("c%dx%d", class, n) }

func (s *Stream) cue(class, n int) string {
	if s.Scrambled {
		return fmt.Sprintf("%08x", uint32(text.Key(Cue(class, n))))
	}
	return Cue(class, n)
}

// Text invents a text of a class.
func (s *Stream) Text(class int) string {
	var text strings.Builder
	for i := range 8 + s.rng.IntN(12) {
		switch {
		case i%3 != 0:
			fmt.Fprintf(&text, "%s%d ", s.Topic, s.rng.IntN(1+s.rng.IntN(500)))
		case s.rng.IntN(8) == 0:
			text.WriteString(s.cue(s.rng.IntN(s.Classes), s.Drift+s.rng.IntN(Cues)) + " ")
		default:
			text.WriteString(s.cue(class, s.Drift+s.rng.IntN(Cues)) + " ")
		}
		if i%7 == 6 {
			text.WriteString(". ")
		}
	}
	return text.String()
}

// Take invents n texts of random classes.
func (s *Stream) Take(n int) []learn.Example {
	examples := make([]learn.Example, n)
	for i := range examples {
		class := s.rng.IntN(s.Classes)
		examples[i] = learn.Example{Text: s.Text(class), Class: class}
	}
	return examples
}

// Drifting invents n texts, over which every cue word is gradually replaced.
func (s *Stream) Drifting(n int) (examples []learn.Example) {
	for range Cues {
		s.Drift++
		examples = append(examples, s.Take(n/Cues)...)
	}
	return examples
}

// Texts leaves out the classes.
func Texts(examples []learn.Example) (texts []string) {
	for _, example := range examples {
		texts = append(texts, example.Text)
	}
	return texts
}

// Accuracy is the share of predictions that have their example's class.
func Accuracy(predictions []learn.Prediction, examples []learn.Example) float64 {
	hits := 0
	for i, example := range examples {
		if predictions[i].Class == example.Class {
			hits++
		}
	}
	return float64(hits) / float64(len(examples))
}

// Pieces is a vocabulary in which a word is its stem and then digits, and all of a class's cues have one stem.
func Pieces() []string {
	pieces := []string{"w"}
	for class := range 10 {
		pieces = append(pieces, strings.TrimSuffix(Cue(class, 0), "0"))
	}
	for n := range 500 {
		pieces = append(pieces, fmt.Sprint("##", n+10))
	}
	return pieces
}

// Record returns a text that has not been predicted yet.
func Record(text, target string) learn.Prediction {
	return learn.Prediction{Input: learn.Input{Text: text, Target: target}}
}

func batchOf(texts []string) []learn.Prediction {
	batch := make([]learn.Prediction, len(texts))
	for i, text := range texts {
		batch[i].Text = text
	}
	return batch
}

// Predict labels texts, without teachers.
func Predict(snapshot *learn.Snapshot, texts []string) []learn.Prediction {
	batch := batchOf(texts)
	snapshot.Fill(batch)
	return batch
}

// Label has an engine label texts and learn from them.
func Label(engine *learn.Engine, texts []string) []learn.Prediction {
	batch := batchOf(texts)
	if err := engine.Label(context.Background(), batch, nil); err != nil {
		panic(err)
	}
	return batch
}

// An LLM answers by the cues in a prompt's text, or at random for a share of the texts.
type LLM struct{ Noise float64 }

// HasLikelihoods implements prompt.LLM.
func (LLM) HasLikelihoods() bool { return false }

// Score implements prompt.LLM.
func (l LLM) Score(_ context.Context, q prompt.Question) (all [][]float32, _ error) {
	for _, p := range q.Prompts {
		rng := rand.New(rand.NewPCG(text.Key(p), 0))
		scores := make([]float32, len(q.Answers))
		guesses := rng.Float64() < l.Noise
		for class := range scores {
			scores[class] = float32(strings.Count(p[len(q.Shared):], strings.TrimSuffix(Cue(class, 0), "0")))
			if guesses {
				scores[class] = 5 * rng.Float32()
			}
		}
		kernels.Softmax(scores)
		all = append(all, scores)
	}
	return all, nil
}

// Terse invents n texts of a single cue and a filler word.
func (s *Stream) Terse(n int) []learn.Example {
	examples := make([]learn.Example, n)
	for i := range examples {
		class := s.rng.IntN(s.Classes)
		cue := s.cue(class, s.Drift+s.rng.IntN(Cues))
		examples[i] = learn.Example{Text: fmt.Sprint(cue, " ", s.Topic, s.rng.IntN(50)), Class: class}
	}
	return examples
}

// Tagged invents n texts that have each class with a chance of one in three. A text has three cues for each of its classes.
func (s *Stream) Tagged(n int) []learn.Example {
	examples := make([]learn.Example, n)
	for i := range examples {
		e := learn.Example{Class: learn.NoClass, Verdict: &learn.Verdict{}}
		for class := range s.Classes {
			e.Text += fmt.Sprintf("%s%d ", s.Topic, s.rng.IntN(500))
			if s.rng.IntN(3) > 0 {
				continue
			}
			e.Verdict.Yes = append(e.Verdict.Yes, class)
			for range 3 {
				e.Text += s.cue(class, s.Drift+s.rng.IntN(Cues)) + " "
			}
		}
		examples[i] = e
	}
	return examples
}

// Strange invents a text of six words that no class has, from a vocabulary of a size.
func (s *Stream) Strange(prefix string, words int) (text string) {
	for range 6 {
		text += fmt.Sprintf("%s%d ", prefix, s.rng.IntN(words))
	}
	return text
}

// MicroF1 compares the classes that were given with the verdicts.
func MicroF1(predictions []learn.Prediction, examples []learn.Example) float64 {
	var right, all int
	for i, example := range examples {
		given := predictions[i].Given()
		all += len(given) + len(example.Verdict.Yes)
		for _, class := range given {
			if has, _ := example.Verdict.On(class); has {
				right++
			}
		}
	}
	return float64(2*right) / float64(all)
}
