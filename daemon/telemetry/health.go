package telemetry

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Serving is the activity that a feed's readiness goes by.
const Serving = "serving"

const starting = "starting"

// Health is what keeps a feed from working, and whether its loops make progress.
type Health struct {
	ServingPulse   Pulse
	LearningPulse  Pulse
	RereadingPulse Pulse

	log      *slog.Logger
	mu       sync.Mutex
	problems map[string]string // by activity
}

func newHealth(log *slog.Logger) *Health {
	return &Health{log: log, problems: map[string]string{Serving: starting}}
}

// Report records what keeps an activity from working, or with nil that it works again. It logs each change.
func (h *Health) Report(activity string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old, wasFailing := h.problems[activity]
	switch {
	case err == nil && wasFailing:
		delete(h.problems, activity)
		if old != starting {
			h.log.Info(activity + " works again")
		}
	case err != nil && err.Error() != old:
		h.problems[activity] = err.Error()
		h.log.Warn(activity+" failed, and will be tried again", "cause", err)
	}
}

// Serves reports whether the serving loop has started, and works.
func (h *Health) Serves() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.problems[Serving] == ""
}

// Problems lists them, each after its activity.
func (h *Health) Problems() (problems []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, activity := range slices.Sorted(maps.Keys(h.problems)) {
		problems = append(problems, activity+": "+h.problems[activity])
	}
	return problems
}

// Silences says, by loop, how long each has had work and made no progress.
func (h *Health) Silences() map[string]time.Duration {
	return map[string]time.Duration{
		"serving":   h.ServingPulse.Silence(),
		"learning":  h.LearningPulse.Silence(),
		"rereading": h.RereadingPulse.Silence(),
	}
}

// ModelProgress is called during a model's long work, which any of the loops may have asked for.
func (h *Health) ModelProgress() {
	h.ServingPulse.BeatIfBusy()
	h.LearningPulse.BeatIfBusy()
	h.RereadingPulse.BeatIfBusy()
}

// A Pulse is when a loop last made progress. It rests while the loop waits for something outside the process.
type Pulse struct{ at atomic.Pointer[time.Time] }

// Beat notes progress.
func (p *Pulse) Beat() { p.at.Store(new(time.Now())) }

// Rest notes that the loop has nothing to do.
func (p *Pulse) Rest() { p.at.Store(nil) }

// BeatIfBusy notes progress, unless the loop rests.
func (p *Pulse) BeatIfBusy() {
	if last := p.at.Load(); last != nil {
		p.at.CompareAndSwap(last, new(time.Now()))
	}
}

// Silence is the time since the last beat, or 0 at rest.
func (p *Pulse) Silence() time.Duration {
	if last := p.at.Load(); last != nil {
		return time.Since(*last)
	}
	return 0
}
