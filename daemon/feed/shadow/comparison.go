package shadow

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/learn"
	"labeltide/learn/estimate"
	"labeltide/state"
)

const (
	mostPairs    = 1000 // kinds of disagreement that are counted; a new kind then replaces the rarest
	shownPairs   = 50
	textsPerPair = 5
	longestText  = 4 << 10 // that is kept as an example
	// leastLabels is how many a verdict needs. With fewer, an interval that is looked at again and again too often misleads.
	leastLabels = 30
)

// A comparison is what is known of the two models. The shadow's goroutine adds to it, and any other may read it.
type comparison struct {
	feed    Feed
	changes []string
	since   time.Time

	mu            sync.Mutex
	isRunning     bool
	problem       string
	records       uint64
	skipped       uint64
	disagreements uint64
	pairs         map[pair]*disagreement
	hidden        []*erasure.Target // texts that are forgotten, and may still be in the queue
	evidence      evidence
	heldOut       outcomes
}

// A pair is the two answers to a text, each as its labels with commas.
type pair struct{ serving, candidate string }

type disagreement struct {
	count    uint64
	examples []example // oldest first
}

type example struct {
	result wire.Result
	seen   time.Time
}

// evidence is what the random sample has said. Labels take days to gather, so it is stored. It has no text.
type evidence struct {
	Trial  recipe.Digest `cbor:"Trial"` // of both models' settings
	Sample outcomes      `cbor:"Sample"`
}

func evidenceNote(store *state.Feed) state.Note[evidence] {
	return state.Note[evidence]{Feed: store, Name: "shadow"}
}

func newComparison(feed Feed, trial Trial) *comparison {
	c := &comparison{
		feed:    feed,
		changes: feed.Config.DescribeChangesTo(trial.Config),
		since:   time.Now().UTC(),
		pairs:   map[pair]*disagreement{},
	}
	defaults := config.NewFeed("")
	c.evidence.Trial = sha256.Sum256(fmt.Append(nil, defaults.ChangesTo(feed.Config), defaults.ChangesTo(trial.Config), trial.Files))
	if stored, err := evidenceNote(feed.Store).Get(); err == nil && stored.Trial == c.evidence.Trial {
		c.evidence = stored
	}
	return c
}

func (c *comparison) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isRunning = true
}

func (c *comparison) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problem = err.Error()
	c.hidden = nil
	for _, d := range c.pairs { // Nothing would age them any more.
		d.examples = nil
	}
}

func (c *comparison) skip(records int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += uint64(records)
}

// addRecord compares the labels that the feed gave with the candidate's prediction.
func (c *comparison) addRecord(served []string, model *results.Model, p *learn.Prediction, seen time.Time) {
	given := namesGiven(model, p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records++
	if slices.Equal(served, given) {
		return
	}
	c.disagreements++
	d := c.disagreementOf(pair{strings.Join(served, ", "), strings.Join(given, ", ")})
	d.count++
	isHidden := slices.ContainsFunc(c.hidden, func(t *erasure.Target) bool { return t.Is(p.Text) })
	if isHidden || len(p.Text) > longestText {
		return
	}
	if len(d.examples) == textsPerPair {
		d.examples = slices.Delete(d.examples, 0, 1)
	}
	d.examples = append(d.examples, example{resultOf(model, p), seen})
}

func (c *comparison) disagreementOf(answers pair) *disagreement {
	if d := c.pairs[answers]; d != nil {
		return d
	}
	if len(c.pairs) >= mostPairs {
		for _, rare := range c.ranked()[mostPairs/2:] {
			delete(c.pairs, rare)
		}
	}
	c.pairs[answers] = &disagreement{}
	return c.pairs[answers]
}

// ranked lists the pairs, most frequent first.
func (c *comparison) ranked() (pairs []pair) {
	for answers := range c.pairs {
		pairs = append(pairs, answers)
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(cmp.Compare(c.pairs[b].count, c.pairs[a].count), cmp.Compare(a.serving, b.serving), cmp.Compare(a.candidate, b.candidate))
	})
	return pairs
}

// resultOf is the candidate's result for a text.
func resultOf(model *results.Model, p *learn.Prediction) wire.Result {
	result := wire.Result{
		ID: p.ID, Time: time.Unix(0, p.Written).UTC(), Text: p.Text, Target: p.Target,
		Labels: model.GivenLabels(p), Scores: []wire.Score{}, Reason: p.Undecided,
	}
	if p.Class == learn.NoClass {
		return result
	}
	result.Confidence = p.Confidence()
	for class, score := range p.Scores {
		if class == p.Class || score >= wire.LeastScore {
			result.Scores = append(result.Scores, wire.Score{Label: model.Labels[class], Score: score})
		}
	}
	slices.SortStableFunc(result.Scores, func(a, b wire.Score) int { return cmp.Compare(b.Score, a.Score) })
	return result
}

// dropPairs is for when labels have changed their names.
func (c *comparison) dropPairs() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.pairs)
}

func (c *comparison) dropExamples(matches func(example) bool) {
	for _, d := range c.pairs {
		d.examples = slices.DeleteFunc(d.examples, matches)
	}
}

// startHiding drops a text from the examples, and keeps it out of them until endHiding.
func (c *comparison) startHiding(target *erasure.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropExamples(func(e example) bool { return target.Is(e.result.Text) })
	if c.problem == "" {
		c.hidden = append(c.hidden, target)
	}
}

// endHiding ends the oldest.
func (c *comparison) endHiding() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hidden = slices.Delete(c.hidden, 0, 1)
}

// dropAged holds the examples to keep_texts, with as much to spare as the feed's own texts have.
func (c *comparison) dropAged(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropExamples(func(e example) bool { return now.Sub(e.seen) > learn.Ages*c.feed.Config.AgePeriod() })
}

func (c *comparison) addSample(more outcomes) {
	if more.count() == 0 {
		return
	}
	c.mu.Lock()
	c.evidence.Sample = c.evidence.Sample.plus(more)
	saved := c.evidence
	c.mu.Unlock()
	if err := c.feed.Store.Apply(evidenceNote(c.feed.Store).Set(saved)); err != nil {
		c.feed.Log.Warn("the comparison was not stored, and a restart would set it back", "cause", err)
	}
}

func (c *comparison) setHeldOut(o outcomes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heldOut = o
}

func (c *comparison) describe() wire.Shadow {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := wire.Shadow{
		Changes:       c.changes,
		Since:         c.since,
		Training:      !c.isRunning && c.problem == "",
		Problem:       c.problem,
		Records:       c.records,
		Skipped:       c.skipped,
		Disagreements: c.disagreements,
		Pairs:         []wire.Disagreement{},
		Sampled:       c.evidence.Sample.count(),
		HeldOut:       c.heldOut.count(),
	}
	ranked := c.ranked()
	for _, answers := range ranked[:min(shownPairs, len(ranked))] {
		d := c.pairs[answers]
		shown := wire.Disagreement{Serving: answers.serving, Candidate: answers.candidate, Count: d.count, Texts: []wire.Result{}}
		for _, e := range slices.Backward(d.examples) {
			shown.Texts = append(shown.Texts, e.result)
		}
		s.Pairs = append(s.Pairs, shown)
	}
	judge(&s, c.evidence.Sample.plus(c.heldOut))
	return s
}

// judge says which model is better, if the interval of the difference between them leaves out zero.
func judge(s *wire.Shadow, o outcomes) {
	count := o.count()
	if count == 0 {
		return
	}
	s.Serving = new(wire.Estimate(estimate.Proportion(o.Both+o.OnlyServing, count)))
	s.Candidate = new(wire.Estimate(estimate.Proportion(o.Both+o.OnlyCandidate, count)))
	s.Gain = new(wire.Estimate(estimate.Difference(o.OnlyCandidate, o.OnlyServing, count)))
	switch {
	case count < leastLabels:
	case s.Gain.Low > 0:
		s.Better = wire.CandidateIsBetter
	case s.Gain.High < 0:
		s.Better = wire.ServingIsBetter
	}
}
