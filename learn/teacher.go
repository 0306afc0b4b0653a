package learn

import (
	"context"
	"math"
)

// Who answered, as results name them.
const (
	ByStudent = "student"
	ByEncoder = "encoder"
	ByLLM     = "llm"
)

// MaxTeachers is an encoder and an LLM.
const MaxTeachers = 2

// A Teacher is a costly model that looks at some of the texts. It is safe for concurrent use.
type Teacher struct {
	Name  string
	Share float64 // the most of the texts that it may see
	// Required says that the model has no answer without it.
	Required bool
	// MaxBytes is about how much of a text it reads.
	MaxBytes int
	// Consult leaves its view in each prediction. After an error, some may be without.
	Consult func(ctx context.Context, chosen []*Prediction) error
}

// A Pupil is a Model whose Predict takes in what teachers have left in a prediction. The cheapest teacher comes first.
type Pupil interface{ Teachers() []*Teacher }

// An Encoder is a Model whose own answers come from an encoder.
type Encoder interface{ IsEncoder() }

// NeedsTeacher reports whether the model has no answer of its own.
func (s *Snapshot) NeedsTeacher() bool { return len(s.Teachers) > 0 && s.Teachers[0].Required }

// By says who answered.
func (s *Snapshot) By(p *Prediction) string {
	_, isEncoder := s.model.(Encoder)
	switch {
	case len(p.Advice) > 0 || s.NeedsTeacher():
		return ByLLM
	case isEncoder || len(p.Embedding) > 0:
		return ByEncoder
	}
	return ByStudent
}

// HasTeacher reports whether a teacher has looked at the text.
func (e *Evidence) HasTeacher() bool { return len(e.Embedding)+len(e.Advice) > 0 }

// Consult has a teacher look at some of the snapshot's predictions, and revises them.
func (s *Snapshot) Consult(ctx context.Context, teacher *Teacher, chosen []*Prediction) error {
	if len(chosen) == 0 {
		return nil
	}
	err := teacher.Consult(ctx, chosen)
	revised := make([]Prediction, len(chosen))
	for i, p := range chosen {
		revised[i] = *p
	}
	s.predictPart(revised)
	for i, p := range chosen {
		*p = revised[i]
	}
	return err
}

// ConsultUpToShares gives each teacher its whole share of a predicted batch, however long that takes.
func (s *Snapshot) ConsultUpToShares(ctx context.Context, batch []Prediction, routers *[MaxTeachers]Router) error {
	for i, teacher := range s.Teachers {
		if err := s.Consult(ctx, teacher, routers[i].Pick(batch, teacher.Share, nil)); err != nil {
			return err
		}
	}
	return nil
}

// A Router picks a teacher's texts: the closest calls, and some at random, so that what the teacher learns of the feed is
// not all of its hard cases. It looks at no later text, and at no moment has it picked more than its share.
type Router struct {
	Credit float64      `cbor:"Credit"` // texts that it may still pick
	Leads  [256]float32 `cbor:"Leads"`
	Seen   int          `cbor:"Seen"`
}

const (
	byChance = 0.25 // of the picks
	// With this much credit a router picks just its share. It is choosier with less, and saves up to four times as much.
	evenCredit = 10
)

// Pick returns the texts for a teacher. If affords is set, it has the last word on each.
func (r *Router) Pick(batch []Prediction, share float64, affords func(*Prediction) bool) (chosen []*Prediction) {
	for i := range batch {
		p := &batch[i]
		if p.Class == NoClass {
			continue
		}
		r.Credit = math.Min(r.Credit+share, 4*evenCredit)
		sampled := share >= 1 || float64(p.Key%1024) < 1024*byChance*share
		isClose := r.rank(p.Lead()) <= share*r.Credit/evenCredit
		if r.Credit >= 1 && (sampled || isClose) && (affords == nil || affords(p)) {
			r.Credit--
			p.Sampled = p.Sampled || sampled
			chosen = append(chosen, p)
		}
	}
	return chosen
}

// rank is the share of recent texts that were a closer call.
func (r *Router) rank(lead float32) float64 {
	r.Leads[r.Seen%len(r.Leads)] = lead
	r.Seen++
	recent := r.Leads[:min(r.Seen, len(r.Leads))]
	closer := 0
	for _, other := range recent {
		if other < lead {
			closer++
		}
	}
	return float64(closer) / float64(len(recent))
}
