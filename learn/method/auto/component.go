package auto

import (
	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// A component is a piece of auto that learns, saves and forgets for itself. What else it can do, it says through the smaller
// interfaces below.
type component interface {
	// learn takes a step's records.
	learn(s *step)
	// teach takes new true labels, and reteach all of them. The truth and the standing have them already.
	teach(l *labels)
	reteach(l *labels)
	age()
	forget(f *forgetting)
	describe(stats *learn.Stats)
	// save adds its own parts to a checkpoint, and load takes them back.
	save(parts map[string]any)
	load(decode learn.Decoder) error
	// inherit takes over what it can use of a heritage. reteach follows.
	inherit(h *heritage) error
}

// A voter is a component whose logits are an input of the student's blend.
type voter interface {
	component
	name() string
	// usualWeight is its weight where no true label says otherwise.
	usualWeight() float32
	// logits scores a text with its weights as they are now.
	logits(z []float32, f ngram.Features)
	// share returns those weights for a snapshot.
	share() scorer
}

// The first two voters. Any voter after the anchor must never learn from a true label, since the blend is fitted on those.
const (
	anchorVote = iota
	selfVote
)

// A corrector is a component whose logits are added to the anchor's, for the texts that no teacher has seen.
type corrector interface {
	// correction returns false while it has learned nothing.
	correction() (scorer, bool)
}

// A guessVoter is a component that has a say in pseudo-labels, but not in answers.
type guessVoter interface {
	// voteOn adds to the logits of a step's guesses.
	voteOn(s *step)
}

// A wordLister is a component that knows words by their spelling.
type wordLister interface {
	// listWords adds its words to those of the components before it.
	listWords(words []learn.Word) []learn.Word
}

// A teacher is a component with a costly model, which looks at some of the texts and revises the student's answers to them.
type teacher interface {
	component
	// consultant is what the engine asks.
	consultant() *learn.Teacher
	// view returns what has been learned about its say.
	view() teacherView
	// refit follows each fit of the student's blend, on the same trials.
	refit(held []*taught, trials []trial, steps int)
	// settle follows a change to all true labels, once the blends have been fitted to them.
	settle(mix []float32)
	// mix is the mix of classes in the stream, or nil if it has no better idea than an equal one.
	mix() []float32
}

// A teacherView is immutable.
type teacherView interface {
	// hasSay reports whether the teacher has seen a text, and counts.
	hasSay(p *learn.Prediction) bool
	// revise takes its say into the scores.
	revise(p *learn.Prediction)
	// advise adds its say, times a scale, to the logits that another teacher learns from.
	advise(z []float32, scale float32, p *learn.Prediction)
}

// teacherViews are those of all teachers, the cheapest first.
type teacherViews []teacherView

func (views teacherViews) haveSay(p *learn.Prediction) bool {
	for _, v := range views {
		if v.hasSay(p) {
			return true
		}
	}
	return false
}

func (views teacherViews) revise(p *learn.Prediction) {
	for _, v := range views {
		v.revise(p)
	}
}

// A step is some records, with what the model made of them before any component learned from them.
type step struct {
	records  []learn.Prediction
	guesses  []ngram.Guess // their features and pseudo-labels
	mix      []float32     // that the pseudo-labels have
	longRun  []float32     // the same, but with an equal share for each newcomer
	student  blend
	teachers teacherViews
}

// labels are true labels of different texts.
type labels struct {
	examples []learn.Example
	taught   []*taught // their features and keys

	newcomerHasGrown bool // in teach: someone is teaching a new class, and waits for the result
	differ           bool // in reteach: they are not those that were learned
	isInherited      bool // in reteach: nothing has been fitted for these classes yet
}

// A forgetting is a text that has to go.
type forgetting struct {
	forms    []learn.Example     // with each target that it had
	keys     []textKeys          // of those
	ownWords map[text.Token]bool // its words that no other text has; the co-trainers fill them in
}

// A heritage is a learn.Heritage, with what auto has made of it so far.
type heritage struct {
	*learn.Heritage
	longRun func() []float32 // as a step's
	// pseudoLabels is the texts that another method has left. The co-trainers fill it in.
	pseudoLabels pseudoLabels
}

// idle is embedded in a component, which then needs only the methods that it has a use for.
type idle struct{}

func (idle) teach(*labels)         {}
func (idle) reteach(*labels)       {}
func (idle) age()                  {}
func (idle) forget(*forgetting)    {}
func (idle) describe(*learn.Stats) {}
