package watch

import (
	"fmt"
	"math"

	"labeltide/kernels"
	"labeltide/learn"
)

const (
	surgeWindow = 200
	// The baseline is the share over about this many records before, and counts once it rests on leastBaseline.
	baselineRecords, leastBaseline = 10_000, 1000
	// A surge is this many standard deviations above the baseline, at twice its odds or more.
	surgeZ, surgeOdds = 5, 2
	surgeExamples     = 5

	// A surge that has lasted so many windows has a level of its own, the mean of about the last few, and can surge from there.
	plateauWindows, levelWindows = 10, 3

	// The domain has changed if the last texts of a window are this far, by MMD, from those since the change before.
	newDomainMMD, languageTexts, mostLanguageTexts = 0.012, 60, 2000
	// A model that does not fit a new domain yet gives one label more often, but without being sure. So for some windows the
	// mean score has to surge too, to settlingOdds, or else the share to sweepingOdds. The old baseline counts as only so many records.
	settlingWindows, settlingOdds, sweepingOdds, keptBaseline = 10, 3, 5, 3000
)

// Surge reports a label whose share jumps, once for each time that it does.
type Surge struct {
	Classes  []surgeClass `cbor:"Classes"`
	Window   float64      `cbor:"Window"`   // records in it
	Baseline float64      `cbor:"Baseline"` // records behind the baseline

	// From and To are the earliest and the latest Written in the window.
	From int64 `cbor:"From,omitempty"`
	To   int64 `cbor:"To,omitempty"`

	Language Sample `cbor:"Language,omitzero"`  // of the window
	Domain   Sample `cbor:"Domain,omitzero"`    // of earlier windows
	Settling int    `cbor:"Settling,omitempty"` // windows that are left of those after a change of domain
}

type surgeClass struct {
	Count    float64  `cbor:"Count"`
	Scores   float64  `cbor:"Scores,omitempty"` // their sum in the window
	Share    float64  `cbor:"Share"`
	Surging  bool     `cbor:"Surging"`
	Windows  int      `cbor:"Windows,omitempty"` // since the surge was reported
	Level    float64  `cbor:"Level,omitempty"`   // the share in the last few windows
	Examples []string `cbor:"Examples"`          // ids
}

// Observe takes the next record.
func (s *Surge) Observe(p *learn.Prediction, labels []string) (events []learn.Event) {
	if len(s.Classes) != len(labels) {
		*s = Surge{Classes: make([]surgeClass, len(labels))}
	}
	s.count(p)
	if s.Window < surgeWindow {
		return nil
	}
	s.followDomain()
	for class, label := range labels {
		if event := s.closeWindow(&s.Classes[class], label); event != nil {
			events = append(events, *event)
		}
	}
	s.Baseline = min(baselineRecords, s.Baseline+s.Window)
	s.Window = 0
	return events
}

func (s *Surge) count(p *learn.Prediction) {
	for _, class := range p.Taken() {
		own := &s.Classes[class]
		own.Count++
		if len(own.Examples) == surgeExamples {
			own.Examples = own.Examples[1:]
		}
		own.Examples = append(own.Examples, p.ID)
	}
	for class, score := range p.Scores {
		s.Classes[class].Scores += float64(score)
	}
	if s.Window == 0 || s.From == 0 {
		s.From = p.Written
		s.To = p.Written
	}
	s.From = min(s.From, p.Written)
	s.To = max(s.To, p.Written)
	s.Window++
	if s.Window > surgeWindow-languageTexts {
		s.Language.Add(p.Doc)
	}
}

// followDomain compares the language at the end of a window with that before.
func (s *Surge) followDomain() {
	s.Settling = max(0, s.Settling-1)
	hasChanged := MMD(&s.Language, &s.Domain) > newDomainMMD
	if hasChanged {
		s.Settling = settlingWindows
		s.Baseline = min(s.Baseline, keptBaseline)
	}
	switch {
	case hasChanged || s.Domain.N == 0:
		s.Domain = Sample{Sum: s.Language.Sum, N: s.Language.N}
	case s.Domain.N < mostLanguageTexts && s.Language.N > 0:
		kernels.AddScaled(s.Domain.Sum, 1, s.Language.Sum)
		s.Domain.N += s.Language.N
	}
	s.Language = Sample{}
}

// closeWindow returns an event if a class has surged in the window.
func (s *Surge) closeWindow(c *surgeClass, label string) (event *learn.Event) {
	share := c.Count / s.Window
	before, records := c.Share, s.Baseline
	if c.Surging {
		before, records = c.Level, levelWindows*surgeWindow
		c.Windows++
	}
	isArmed := s.Baseline >= leastBaseline && (!c.Surging || c.Windows > plateauWindows)
	hasJumped := s.deviations(share, before, records) > surgeZ && hasOdds(share, before, surgeOdds)
	isSure := s.Settling == 0 || hasOdds(c.Scores/s.Window, before, settlingOdds) || hasOdds(share, before, sweepingOdds)
	if isArmed && hasJumped && isSure {
		c.Surging = true
		c.Windows = 0
		event = &learn.Event{
			Kind: "surge", Message: fmt.Sprintf("%q has surged from %.0f%% of records to %.0f%%", label, 100*before, 100*share),
			Details: map[string]any{"label": label, "share": share, "baseline": before, "examples": c.Examples},
			From:    s.From, To: s.To,
		}
	}

	c.Surging = c.Surging && s.deviations(share, c.Share, s.Baseline) > 0
	c.Share += (share - c.Share) * s.Window / min(baselineRecords, s.Baseline+s.Window)
	c.Level += (share - c.Level) / levelWindows
	if s.Settling == 1 && !c.Surging { // This is the new domain's usual share.
		c.Share = c.Level
	}
	c.Count = 0
	c.Scores = 0
	c.Examples = nil
	return event
}

// deviations is how many standard deviations a share of the window lies above that of some earlier records.
func (s *Surge) deviations(share, before, records float64) float64 {
	before = awayFromEnds(before)
	return (share - before) / math.Sqrt(before*(1-before)*(1/s.Window+1/max(1, records)))
}

// hasOdds reports whether a share has at least so many times the odds of an earlier one.
func hasOdds(share, before, times float64) bool {
	before = awayFromEnds(before)
	return share*(1-before) >= times*before*(1-share)
}

func awayFromEnds(share float64) float64 { return min(0.99, max(0.01, share)) }
