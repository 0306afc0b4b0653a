package watch

import (
	"fmt"
	"math"

	"labeltide/learn"
)

const (
	surgeWindow = 200
	// The baseline is the share over about this many records before, and counts once it rests on leastBaseline.
	baselineRecords, leastBaseline = 10_000, 1000
	// A surge is this many standard deviations above the baseline, at twice its odds or more.
	surgeZ, surgeOdds = 5, 2
	surgeExamples     = 5
)

// Surge reports a label whose share jumps, once for each time that it does.
type Surge struct {
	Classes  []surgeClass `cbor:"Classes"`
	Window   float64      `cbor:"Window"`   // records in it
	Baseline float64      `cbor:"Baseline"` // records behind the baseline
}

type surgeClass struct {
	Count    float64  `cbor:"Count"`
	Share    float64  `cbor:"Share"`
	Surging  bool     `cbor:"Surging"`
	Examples []string `cbor:"Examples"` // ids
}

// Observe takes the next record.
func (s *Surge) Observe(p *learn.Prediction, labels []string) (events []learn.Event) {
	if len(s.Classes) != len(labels) {
		*s = Surge{Classes: make([]surgeClass, len(labels))}
	}
	own := &s.Classes[p.Class]
	own.Count++
	if len(own.Examples) == surgeExamples {
		own.Examples = own.Examples[1:]
	}
	own.Examples = append(own.Examples, p.ID)
	s.Window++
	if s.Window < surgeWindow {
		return nil
	}

	for class := range s.Classes {
		c := &s.Classes[class]
		share := c.Count / s.Window
		base := min(0.99, max(0.01, c.Share))
		z := (share - base) / math.Sqrt(base*(1-base)*(1/s.Window+1/max(1, s.Baseline)))
		if z > surgeZ && share*(1-base) >= surgeOdds*base*(1-share) && s.Baseline >= leastBaseline && !c.Surging {
			c.Surging = true
			events = append(events, learn.Event{
				Kind: "surge", Message: fmt.Sprintf("%q has surged from %.0f%% of records to %.0f%%", labels[class], 100*c.Share, 100*share),
				Details: map[string]any{"label": labels[class], "share": share, "baseline": c.Share, "examples": c.Examples},
			})
		}
		c.Surging = c.Surging && z > 0
		c.Share += (share - c.Share) * s.Window / min(baselineRecords, s.Baseline+s.Window)
		c.Count = 0
		c.Examples = nil
	}
	s.Baseline = min(baselineRecords, s.Baseline+s.Window)
	s.Window = 0
	return events
}
