// Package core has what auto's components share: their interfaces, the true labels, the blend and the tuned numbers.
package core

import (
	"iter"

	"labeltide/learn"
	"labeltide/learn/method/cotrain"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// A Component is a piece of auto that learns, saves and forgets for itself. What else it can do, it says through the smaller
// interfaces below.
type Component interface {
	// Learn takes a step's records.
	Learn(s *Step)
	// Teach takes new true labels, and Reteach all of them. The truth and the standing have them already.
	Teach(l *Labels)
	Reteach(l *Labels)
	Age()
	Forget(f *Forgetting)
	Describe(stats *learn.Stats)
	// Save adds its own parts to a checkpoint, and Load takes them back.
	Save(parts map[string]any)
	Load(decode learn.Decoder) error
	// Inherit takes over what it can use of a heritage. Reteach follows.
	Inherit(h *Heritage) error
}

// A Voter is a component whose logits are an input of the student's blend.
type Voter interface {
	Component
	Name() string
	// UsualWeight is its weight where no true label says otherwise.
	UsualWeight() float32
	// Logits scores a text with its weights as they are now.
	Logits(z []float32, f ngram.Features)
	// Share returns those weights for a snapshot.
	Share() Scorer
}

// The first two voters. Any voter after the anchor must never learn from a true label, since the blend is fitted on those.
const (
	AnchorVote = iota
	SelfVote
)

// A GuessVoter is a component that has a say in pseudo-labels, but not in answers.
type GuessVoter interface {
	// VoteOn adds to the logits of a step's guesses.
	VoteOn(s *Step)
}

// A WordLister is a component that knows words by their spelling.
type WordLister interface {
	// ListWords adds its words to those of the components before it.
	ListWords(words []learn.Word) []learn.Word
}

// A Teacher is a component with a costly model, which looks at some of the texts and revises the student's answers to them.
type Teacher interface {
	Component
	// Consultant is what the engine asks.
	Consultant() *learn.Teacher
	// View returns what has been learned about its say.
	View() TeacherView
	// Refit follows each fit of the student's blend, on the same trials.
	Refit(held []*Taught, trials []Trial, steps int)
	// Settle follows a change to all true labels, once the blends have been fitted to them.
	Settle(mix []float32)
	// Mix is the mix of classes in the stream, or nil if it has no better idea than an equal one.
	Mix() []float32
}

// A TeacherView is immutable.
type TeacherView interface {
	// HasSay reports whether the teacher has seen a text, and counts.
	HasSay(p *learn.Prediction) bool
	// Revise takes its say into the scores.
	Revise(p *learn.Prediction)
	// Advise adds its say, times a scale, to the logits that another teacher learns from.
	Advise(z []float32, scale float32, p *learn.Prediction)
}

// TeacherViews are those of all teachers, the cheapest first.
type TeacherViews []TeacherView

// HaveSay reports whether any teacher has.
func (views TeacherViews) HaveSay(p *learn.Prediction) bool {
	for _, v := range views {
		if v.HasSay(p) {
			return true
		}
	}
	return false
}

// Revise has each teacher revise the scores in turn.
func (views TeacherViews) Revise(p *learn.Prediction) {
	for _, v := range views {
		v.Revise(p)
	}
}

// A Step is some records, with what the model made of them before any component learned from them.
type Step struct {
	Records  []learn.Prediction
	Guesses  []ngram.Guess // their features and pseudo-labels
	Mix      []float32     // that the pseudo-labels have
	LongRun  []float32     // the same, but with an equal share for each newcomer
	Student  Blend
	Teachers TeacherViews
}

// Labels are true labels of different texts.
type Labels struct {
	Examples []learn.Example
	Taught   []*Taught // their features and keys

	NewcomerHasGrown bool // in Teach: someone is teaching a new class, and waits for the result
	Differ           bool // in Reteach: they are not those that were learned
	IsInherited      bool // in Reteach: nothing has been fitted for these classes yet
}

// A Forgetting is a text that has to go.
type Forgetting struct {
	Forms    []learn.Example     // with each target that it had
	Keys     []TextKeys          // of those
	OwnWords map[text.Token]bool // its words that no other text has; the co-trainers fill them in
}

// A Heritage is a learn.Heritage, with what auto has made of it so far.
type Heritage struct {
	*learn.Heritage
	LongRun func() []float32 // as a step's
	// PseudoLabels is the texts that another method has left. The co-trainers fill it in.
	PseudoLabels PseudoLabels
}

// Idle is embedded in a component, which then needs only the methods that it has a use for.
type Idle struct{}

// Teach does nothing.
func (Idle) Teach(*Labels) {}

// Reteach does nothing.
func (Idle) Reteach(*Labels) {}

// Age does nothing.
func (Idle) Age() {}

// Forget does nothing.
func (Idle) Forget(*Forgetting) {}

// Describe does nothing.
func (Idle) Describe(*learn.Stats) {}

// A Scorer is a component's weights in a snapshot.
type Scorer struct {
	Weights     interface{ For(tokens int) ngram.Summer }
	ContentOnly bool // it leaves out the features that are stop words alone
}

// PseudoLabels are the texts in the co-trainers' buffer.
type PseudoLabels interface {
	PseudoLabels() iter.Seq2[int, text.Doc]
	NewestPseudoLabels(n int) []cotrain.Excerpt
}

// A TrialReviser is a teacher that has held-out answers to true labels.
type TrialReviser interface {
	// TrialReviser returns a function that revises the student's scores for one, and reports whether it could.
	TrialReviser() func(e *Taught, scores []float32) bool
}
