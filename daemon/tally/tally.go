// Package tally counts a feed's results by their records' own time. The counts are in the state file, and outlast the texts.
package tally

import (
	"sync"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/learn"
	"labeltide/state"
)

// A scale is the counts at one grain. Each grain divides the one before.
type scale struct {
	name  string
	grain time.Duration
	keep  time.Duration // behind the latest record; 0 keeps all
}

const day = 24 * time.Hour

// Every zone's hours and days begin on a quarter of an hour.
var scales = []scale{{"days", day, 0}, {"quarters", 15 * time.Minute, 400 * day}, {"minutes", time.Minute, 2 * day}}

// Grain is the shortest period that is still known of a time, where the latest record is from another.
func Grain(at, latest time.Time) (grain time.Duration) {
	for _, s := range scales {
		if s.keep == 0 || latest.Sub(at) < s.keep {
			grain = s.grain
		}
	}
	return grain
}

// floor returns the Unix second at which the period of a grain begins that has a time.
func floor(at time.Time, grain time.Duration) int64 { return at.Truncate(grain).Unix() }

// A mark says how far the stored counts go.
type mark struct {
	Message jetstream.Cursor `cbor:"Message"` // the last that was counted
	// First and Last are the earliest and the latest minute that have records, in Unix seconds, if HasRecords.
	HasRecords bool  `cbor:"HasRecords"`
	First      int64 `cbor:"First"`
	Last       int64 `cbor:"Last"`
	Relabels   int   `cbor:"Relabels"` // of the feed's, that the names have followed
}

// A Tally is safe for concurrent use. A feed has one at a time.
type Tally struct {
	store    *state.Feed
	keepsAll bool

	mu       sync.Mutex
	minutes  map[int64]*wire.Counts // since the last flush
	mark     mark
	relabels []recipe.Relabel // that the stored counts have yet to follow

	flushing sync.Mutex
}

func markNote(store *state.Feed) state.Note[mark] {
	return state.Note[mark]{Feed: store, Name: "counted"}
}

// Open returns a feed's tally, and the last message that it has counted. keepsAll keeps every minute, however old.
func Open(store *state.Feed, keepsAll bool) (*Tally, jetstream.Cursor, error) {
	stored, err := markNote(store).Get()
	return &Tally{store: store, keepsAll: keepsAll, minutes: map[int64]*wire.Counts{}, mark: stored}, stored.Message, err
}

func (t *Tally) series(s scale) state.Series[wire.Counts] {
	if t.keepsAll {
		s.keep = 0
	}
	return state.Series[wire.Counts]{Feed: t.store, Name: s.name, Keep: s.keep}
}

// Add counts results, which Flush then stores. labels names their classes, and last is the message that the last one came in.
func (t *Tally) Add(outcomes []results.Outcome, labels []string, last jetstream.Cursor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.mark.Message = last
	sums := newClassSums(len(labels))
	var minute int64
	for i := range outcomes {
		o := &outcomes[i]
		if intoMinute := time.Duration(o.Place.Written - minute*int64(time.Second)); intoMinute < 0 || intoMinute >= time.Minute {
			t.take(sums, labels, minute)
			minute = floor(time.Unix(0, o.Place.Written), time.Minute)
		}
		sums.add(o)
	}
	t.take(sums, labels, minute)
}

// classSums spare the records of one minute a look at a map each.
type classSums struct {
	records, unlabelled, empty uint64
	given                      []uint64
	scores                     []float64
}

func newClassSums(classes int) *classSums {
	return &classSums{given: make([]uint64, classes), scores: make([]float64, classes)}
}

func (s *classSums) add(o *results.Outcome) {
	s.records++
	if len(o.Classes) == 0 {
		s.unlabelled++
	}
	for _, class := range o.Classes {
		s.given[class]++
	}
	if o.Prediction.Class == learn.NoClass {
		s.empty++
		return
	}
	for class, score := range o.Prediction.Scores {
		if score >= wire.LeastScore {
			s.scores[class] += float64(score)
		}
	}
}

// take moves sums to the counts of a minute. It is called with the lock held.
func (t *Tally) take(s *classSums, labels []string, minute int64) {
	if s.records == 0 {
		return
	}
	counts := t.countsOf(minute)
	counts.Records += s.records
	counts.Unlabelled += s.unlabelled
	counts.Empty += s.empty
	for class, label := range labels {
		if s.given[class] > 0 {
			counts.Labels[label] += s.given[class]
		}
		if s.scores[class] > 0 {
			counts.Scores[label] += s.scores[class]
		}
	}
	rename(counts, recipe.Relabel{}) // A label that has been deleted since has no name.
	s.records = 0
	s.unlabelled = 0
	s.empty = 0
	clear(s.given)
	clear(s.scores)
}

// countsOf is called with the lock held.
func (t *Tally) countsOf(minute int64) *wire.Counts {
	if t.minutes[minute] == nil {
		t.minutes[minute] = new(wire.NewCounts())
	}
	if !t.mark.HasRecords {
		t.mark.HasRecords = true
		t.mark.First = minute
		t.mark.Last = minute
	}
	t.mark.First = min(t.mark.First, minute)
	t.mark.Last = max(t.mark.Last, minute)
	return t.minutes[minute]
}

// Load is how much waits for a flush, as a share of the most that should.
func (t *Tally) Load() float64 {
	const mostMinutes = 20_000
	t.mu.Lock()
	defer t.mu.Unlock()
	return float64(len(t.minutes)) / mostMinutes
}

// Flush stores what has been added. What it cannot store waits for the next one, unless that is too much.
func (t *Tally) Flush() error {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	isFull := t.Load() >= 1
	t.mu.Lock()
	minutes, relabels, reached := t.minutes, t.relabels, t.mark
	t.minutes = map[int64]*wire.Counts{}
	t.relabels = nil
	t.mu.Unlock()
	if len(minutes) == 0 && len(relabels) == 0 {
		return nil
	}

	changes := []state.Change{markNote(t.store).Set(reached)}
	for _, s := range scales {
		if len(relabels) > 0 {
			changes = append(changes, t.series(s).Amend(func(c *wire.Counts) bool { return rename(c, relabels...) }))
		}
		changes = append(changes, t.series(s).Merge(rolledUp(minutes, s.grain), (*wire.Counts).Add))
	}
	err := t.store.Apply(changes...)
	if err != nil {
		if isFull {
			minutes = nil
		}
		t.putBack(minutes, relabels)
	}
	return err
}

func (t *Tally) putBack(minutes map[int64]*wire.Counts, relabels []recipe.Relabel) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for minute, counts := range minutes {
		rename(counts, t.relabels...)
		t.countsOf(minute).Add(counts)
	}
	t.relabels = append(relabels, t.relabels...)
}

func rolledUp(minutes map[int64]*wire.Counts, grain time.Duration) map[int64]*wire.Counts {
	if grain == time.Minute {
		return minutes
	}
	periods := map[int64]*wire.Counts{}
	for minute, counts := range minutes {
		start := floor(time.Unix(minute, 0), grain)
		if periods[start] == nil {
			periods[start] = &wire.Counts{}
		}
		periods[start].Add(counts)
	}
	return periods
}
