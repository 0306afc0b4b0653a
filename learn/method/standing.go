package method

import (
	"errors"
	"math"
	"slices"

	"labeltide/learn"
)

// The support of a class is counted in true labels.
const (
	fullSupport       = 10      // No class needs more than this. Seed words are worth as much.
	recordsPerExample = 20      // Learning from this many records of the stream is worth one true label.
	neededShare       = 1.0 / 8 // of the mean support of the other classes
	leastMaturity     = 0.02
)

// A standing says how much evidence stands behind each class, beside the others. Models treat their classes as equals, so
// without it a label with one example would take its full share of the answers from labels that have hundreds.
//
// A class is established or a newcomer. A newcomer's true labels say what it means, but not how common it is, so no method
// expects it to have any share of the stream.
type standing struct {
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

func newStanding(worded []bool, named bool) *standing {
	k := len(worded)
	s := &standing{
		Examples: make([]int, k), Records: make([]int, k), Late: make([]bool, k), Maturity: make([]float32, k),
		KeptSeeds: make([][]string, k), worded: worded, named: named,
	}
	s.update()
	return s
}

func (s *standing) isWorded(class int) bool { return s.worded[class] || len(s.KeptSeeds[class]) > 0 }

func (s *standing) hasWords(class int) bool { return s.isWorded(class) || s.named && !s.Late[class] }

func (s *standing) support(class int) float32 {
	support := float32(s.Examples[class]) + float32(s.Records[class])/recordsPerExample
	if s.hasWords(class) {
		support += fullSupport
	} else if s.named {
		support++
	}
	return support
}

// isBlank reports whether nothing says what a class means.
func (s *standing) isBlank(class int) bool { return s.support(class) == 0 }

// setExamples takes the number of true labels of each class.
func (s *standing) setExamples(sizes []int) {
	for class, size := range sizes {
		if size == 0 && s.Examples[class] > 0 && !s.hasWords(class) {
			s.Records[class] = 0 // What the stream taught rested on those labels.
		}
	}
	copy(s.Examples, sizes)
	s.update()
}

func (s *standing) update() {
	s.Suspended = false
	s.admit()
	var total, supported float32
	for class := range s.Maturity {
		if !s.isBlank(class) {
			total += s.support(class)
			supported++
		}
	}
	for class := range s.Maturity {
		support := s.support(class)
		others := (total - support) / max(1, supported-1)
		needed := min(fullSupport, neededShare*others)
		s.Maturity[class] = 1
		if support < needed {
			s.Maturity[class] = support / needed
		}
	}
}

// admit establishes the late classes whose true labels have become about as plentiful as the others'.
func (s *standing) admit() {
	early, examples := 0, 0
	for class, late := range s.Late {
		if !late {
			early++
			examples += s.Examples[class]
		}
	}
	for class, size := range s.Examples {
		isPlentiful := examples >= fullSupport*early && size >= fullSupport && 2*size*early >= examples
		if early < 2 || isPlentiful {
			s.Late[class] = false
		}
	}
}

// newcomers marks the classes that are not established.
func (s *standing) newcomers() []bool {
	worded, theirExamples := 0, 0
	for class, size := range s.Examples {
		if s.isWorded(class) {
			worded++
			theirExamples += size
		}
	}
	marks := make([]bool, len(s.Late))
	for class, size := range s.Examples {
		// Where the feed runs on words, and this class has most of the true labels, those are no sample of the stream.
		isAddition := worded >= 2 && !s.isWorded(class) && size > theirExamples && theirExamples < fullSupport
		marks[class] = !s.Suspended && (s.Late[class] || s.Maturity[class] < 1 || isAddition)
	}
	return marks
}

// observe takes the number of records in a step.
func (s *standing) observe(records int) {
	s.update()
	newcomers := s.newcomers()
	var established []int
	for class, isNew := range newcomers {
		if !isNew && !s.isBlank(class) {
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

// share is how much a class counts beside a mature one, in answers and in training.
func (s *standing) share(class int) float32 {
	maturity := max(leastMaturity, s.Maturity[class])
	return maturity * maturity
}

func (s *standing) damping() learn.Damping {
	if slices.Min(s.Maturity) == 1 {
		return nil
	}
	damping := make(learn.Damping, len(s.Maturity))
	for class := range damping {
		damping[class] = s.share(class)
	}
	return damping
}

// newcomerHasGrown reports whether a late class that is mature has grown by about two fifths, given the earlier numbers of
// true labels. Someone is then teaching it, and waits for the result. That does not hold where many classes are late.
func (s *standing) newcomerHasGrown(before []int) bool {
	const mostLate = 4
	level := func(size int) int { return int(2*math.Log2(max(0.5, float64(size)/fullSupport)) + 2) }
	late, grown := 0, false
	for class, size := range s.Examples {
		if s.Late[class] {
			late++
			grown = grown || s.Maturity[class] == 1 && level(size) > level(before[class])
		}
	}
	return grown && late <= mostLate
}

// standingPart is the one part that a checkpoint may lack, since format 1 began without it.
const standingPart = "standing"

// load takes the true labels of each class and the records that were learned from, for a checkpoint that has no standing.
// Its model then answers as it did, until it next learns.
func (s *standing) load(decode func(string, any) error, sizes []int, records uint64) error {
	*s = *newStanding(s.worded, s.named)
	err := decode(standingPart, s)
	if !errors.Is(err, learn.ErrNoPart) {
		return err
	}
	s.setExamples(sizes)
	if records > 0 {
		s.observe(int(records))
	}
	s.Maturity = slices.Repeat([]float32{1}, len(s.Maturity))
	s.Suspended = true
	return nil
}

// inherit takes over a heritage's standing, and the true labels that hold now. It weighs the heritage's classes by their
// maturity, so a method calls it first.
func (s *standing) inherit(h *learn.Heritage, truth []learn.Example) error {
	truth, _ = distinct(truth, (*learn.Example).Key)
	sizes := sizesOf(truth, h.Classes.Classes)
	old, err := s.oldStanding(h, sizes)
	if err != nil {
		return err
	}
	h.Classes.Weights = make([]float32, len(old.Maturity))
	for from := range old.Maturity {
		h.Classes.Weights[from] = old.share(from)
	}
	hasLearned := slices.Max(old.Records) > 0
	for class := range s.Late {
		s.Late[class] = hasLearned
		for _, from := range h.Classes.Sources(class) {
			s.Examples[class] += old.Examples[from]
			s.Records[class] = max(s.Records[class], old.Records[from])
			s.Late[class] = s.Late[class] && old.Late[from]
			if !s.worded[class] && sizes[class] < fullSupport && old.Records[from] > 0 {
				s.KeptSeeds[class] = slices.Concat(s.KeptSeeds[class], h.Seeds[from], old.KeptSeeds[from])
			}
		}
	}
	s.setExamples(sizes)
	return nil
}

// oldStanding works one out for a heritage that has none, from the true labels of the new classes.
func (s *standing) oldStanding(h *learn.Heritage, sizes []int) (*standing, error) {
	old := newStanding(make([]bool, len(h.Classes.To)), false)
	if h.Has(standingPart) {
		return old, h.Decode(standingPart, old)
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
		old.observe(int(records))
	}
	return old, err
}

func sizesOf(examples []learn.Example, classes int) []int {
	sizes := make([]int, classes)
	for _, e := range examples {
		sizes[e.Class]++
	}
	return sizes
}

// distinct keeps the last of the examples that have the same key, and returns the keys too.
func distinct(examples []learn.Example, keyOf func(*learn.Example) uint64) (kept []learn.Example, keys []uint64) {
	all := make([]uint64, len(examples))
	last := make(map[uint64]int, len(examples))
	for i := range examples {
		all[i] = keyOf(&examples[i])
		last[all[i]] = i
	}
	for i, key := range all {
		if last[key] == i {
			kept = append(kept, examples[i])
			keys = append(keys, key)
		}
	}
	return kept, keys
}

// isTrainingDue says when true labels call for training from scratch at once: when one message has brought one in so many
// of them, or when half of them are waiting. Labels that trickle in then cost little more than those that come together.
func isTrainingDue(message, waiting, total, oneIn int) bool {
	return message*oneIn >= total || 2*waiting >= total
}
