package base

import (
	"errors"
	"math"
	"slices"

	"labeltide/learn"
)

// The support of a class is counted in true labels.
const (
	// FullSupport is the most that a class needs. Seed words are worth as much.
	FullSupport       = 10
	recordsPerExample = 20      // Learning from this many records of the stream is worth one true label.
	neededShare       = 1.0 / 8 // of the mean support of the other classes
	leastMaturity     = 0.02
)

// A Standing says how much evidence stands behind each class, beside the others. Models treat their classes as equals, so
// without it a label with one example would take its full share of the answers from labels that have hundreds.
//
// A class is established or a newcomer. A newcomer's true labels say what it means, but not how common it is, so no method
// expects it to have any share of the stream.
type Standing struct {
	Examples []int     `cbor:"Examples"` // true labels, by class
	Records  []int     `cbor:"Records"`  // learned from while the class was established
	Late     []bool    `cbor:"Late"`     // the stream has been learned from without it
	Maturity []float32 `cbor:"Maturity"` // the share that it has of the support that it needs, up to 1
	// KeptSeeds are the former seed words of a class that the settings have left with no words and few true labels. What the
	// stream has taught about it would have nothing to hold on to without them.
	KeptSeeds [][]string `cbor:"KeptSeeds"`
	// Suspended says that every class counts as established, for a model that was saved without a standing.
	Suspended bool `cbor:"Suspended"`

	worded []bool // seed words or a description say what it means
	named  bool   // a pretrained model reads the labels' names
}

// NewStanding takes which classes have seed words or a description, and whether a pretrained model reads their names.
func NewStanding(worded []bool, named bool) *Standing {
	k := len(worded)
	s := &Standing{
		Examples: make([]int, k), Records: make([]int, k), Late: make([]bool, k), Maturity: make([]float32, k),
		KeptSeeds: make([][]string, k), worded: worded, named: named,
	}
	s.update()
	return s
}

func (s *Standing) isWorded(class int) bool { return s.worded[class] || len(s.KeptSeeds[class]) > 0 }

func (s *Standing) hasWords(class int) bool { return s.isWorded(class) || s.named && !s.Late[class] }

func (s *Standing) support(class int) float32 {
	support := float32(s.Examples[class]) + float32(s.Records[class])/recordsPerExample
	if s.hasWords(class) {
		support += FullSupport
	} else if s.named {
		support++
	}
	return support
}

// IsBlank reports whether nothing says what a class means.
func (s *Standing) IsBlank(class int) bool { return s.support(class) == 0 }

// SetExamples takes the number of true labels of each class.
func (s *Standing) SetExamples(sizes []int) {
	for class, size := range sizes {
		if size == 0 && s.Examples[class] > 0 && !s.hasWords(class) {
			s.Records[class] = 0 // What the stream taught rested on those labels.
		}
	}
	copy(s.Examples, sizes)
	s.update()
}

func (s *Standing) update() {
	s.Suspended = false
	s.admit()
	var total, supported float32
	for class := range s.Maturity {
		if !s.IsBlank(class) {
			total += s.support(class)
			supported++
		}
	}
	for class := range s.Maturity {
		support := s.support(class)
		others := (total - support) / max(1, supported-1)
		needed := min(FullSupport, neededShare*others)
		s.Maturity[class] = 1
		if support < needed {
			s.Maturity[class] = support / needed
		}
	}
}

// admit establishes the late classes whose true labels have become about as plentiful as the others'.
func (s *Standing) admit() {
	var early, examples int
	for class, late := range s.Late {
		if !late {
			early++
			examples += s.Examples[class]
		}
	}
	for class, size := range s.Examples {
		isPlentiful := examples >= FullSupport*early && size >= FullSupport && 2*size*early >= examples
		if early < 2 || isPlentiful {
			s.Late[class] = false
		}
	}
}

// Newcomers marks the classes that are not established.
func (s *Standing) Newcomers() []bool {
	var worded, theirExamples int
	for class, size := range s.Examples {
		if s.isWorded(class) {
			worded++
			theirExamples += size
		}
	}
	marks := make([]bool, len(s.Late))
	for class, size := range s.Examples {
		// Where the feed runs on words, and this class has most of the true labels, those are no sample of the stream.
		isAddition := worded >= 2 && !s.isWorded(class) && size > theirExamples && theirExamples < FullSupport
		marks[class] = !s.Suspended && (s.Late[class] || s.Maturity[class] < 1 || isAddition)
	}
	return marks
}

// Observe takes the number of records in a step.
func (s *Standing) Observe(records int) {
	s.update()
	newcomers := s.Newcomers()
	var established []int
	for class, isNew := range newcomers {
		if !isNew && !s.IsBlank(class) {
			established = append(established, class)
		}
	}
	if len(established) >= 2 {
		s.Late = newcomers
		for _, class := range established {
			s.Records[class] += records
		}
	}
	s.update()
}

// Share is how much a class counts beside a mature one, in answers and in training.
func (s *Standing) Share(class int) float32 {
	maturity := max(leastMaturity, s.Maturity[class])
	return maturity * maturity
}

// Damping has the classes' shares, or is nil if all are mature.
func (s *Standing) Damping() learn.Damping {
	if slices.Min(s.Maturity) == 1 {
		return nil
	}
	damping := make(learn.Damping, len(s.Maturity))
	for class := range damping {
		damping[class] = s.Share(class)
	}
	return damping
}

// NewcomerHasGrown reports whether a late class that is mature has grown by about two fifths, given the earlier numbers of
// true labels. Someone is then teaching it, and waits for the result. That does not hold where many classes are late.
func (s *Standing) NewcomerHasGrown(before []int) bool {
	const mostLate = 4
	level := func(size int) int { return int(2*math.Log2(max(0.5, float64(size)/FullSupport)) + 2) }
	late := 0
	grown := false
	for class, size := range s.Examples {
		if s.Late[class] {
			late++
			grown = grown || s.Maturity[class] == 1 && level(size) > level(before[class])
		}
	}
	return grown && late <= mostLate
}

// StandingPart is the one part that a checkpoint may lack, since format 1 began without it.
const StandingPart = "standing"

// Load takes the true labels of each class and the records that were learned from, for a checkpoint that has no standing.
// Its model then answers as it did, until it next learns.
func (s *Standing) Load(decode learn.Decoder, sizes []int, records uint64) error {
	*s = *NewStanding(s.worded, s.named)
	err := decode(StandingPart, s)
	if !errors.Is(err, learn.ErrNoPart) {
		return err
	}
	s.SetExamples(sizes)
	if records > 0 {
		s.Observe(int(records))
	}
	s.Maturity = slices.Repeat([]float32{1}, len(s.Maturity))
	s.Suspended = true
	return nil
}

// Inherit takes over a heritage's standing, and the true labels that hold now. It weighs the heritage's classes by their
// maturity, so a method calls it first.
func (s *Standing) Inherit(h *learn.Heritage, truth []learn.Example) error {
	truth, _ = learn.Distinct(truth, (*learn.Example).Key)
	sizes := learn.ClassSizes(truth, h.Classes.Classes)
	old, err := s.oldStanding(h, sizes)
	if err != nil {
		return err
	}
	h.Classes.Weights = make([]float32, len(old.Maturity))
	for from := range old.Maturity {
		h.Classes.Weights[from] = old.Share(from)
	}
	hasLearned := slices.Max(old.Records) > 0
	for class := range s.Late {
		s.Late[class] = hasLearned
		for _, from := range h.Classes.Sources(class) {
			s.Examples[class] += old.Examples[from]
			s.Records[class] = max(s.Records[class], old.Records[from])
			s.Late[class] = s.Late[class] && old.Late[from]
			if !s.worded[class] && sizes[class] < FullSupport && old.Records[from] > 0 {
				s.KeptSeeds[class] = slices.Concat(s.KeptSeeds[class], h.Seeds[from], old.KeptSeeds[from])
			}
		}
	}
	s.SetExamples(sizes)
	return nil
}

// oldStanding works one out for a heritage that has none, from the true labels of the new classes.
func (s *Standing) oldStanding(h *learn.Heritage, sizes []int) (*Standing, error) {
	old := NewStanding(make([]bool, len(h.Classes.To)), false)
	if h.Has(StandingPart) {
		return old, h.Decode(StandingPart, old)
	}
	for from, class := range h.Classes.To {
		if class != learn.NoClass {
			old.Examples[from] = sizes[class]
			old.worded[from] = len(h.Seeds[from]) > 0 || s.hasWords(class)
		}
	}
	old.update()
	records, err := recordsBehind(h)
	if records > 0 {
		old.Observe(int(records))
	}
	return old, err
}

// recordsBehind reads from the parts of format 1 how many records a model has learned from.
func recordsBehind(h *learn.Heritage) (uint64, error) {
	var state struct {
		Offered uint64 `cbor:"Offered,omitempty"`
		Buffer  struct {
			Guessed uint64 `cbor:"Guessed"`
		} `cbor:"Buffer,omitzero"`
	}
	for _, part := range []string{"auto", "sentistream", "self-training", "prompting"} {
		if h.Has(part) {
			err := h.Decode(part, &state)
			return state.Offered + state.Buffer.Guessed, err
		}
	}
	return 0, nil
}
