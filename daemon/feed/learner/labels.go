package learner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/access"
	"labeltide/daemon/fault"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/recipe"
	"labeltide/daemon/telemetry"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/state"
)

// A labelReader is the learner's place in the label stream.
type labelReader struct {
	end       jetstream.Cursor   // of the stream, when last asked
	next      *jetstream.Message // the first after the learner's cursor, if it lies before end
	goesAhead bool               // of input that was stored earlier
}

func (r *labelReader) hasUpTo(time int64) bool {
	return r.next != nil && r.next.Time <= time && r.next.Sequence <= r.end.Sequence
}

func (l *Learner) findLabels(ctx context.Context) error {
	stream := l.streams.Get().Labels
	end, err := stream.End(ctx)
	if err != nil || end == l.labels.end {
		return err
	}
	next, err := stream.NextAfter(ctx, l.progress.Labels)
	if err == nil {
		l.labels = labelReader{end: end, next: next}
	}
	return err
}

// teachUpToNextRecord learns the labels that no record stands before. They do not wait for records that a consumer holds back.
func (l *Learner) teachUpToNextRecord(ctx context.Context) error {
	if l.labels.next == nil {
		return nil
	}
	next, err := l.streams.Get().Input.NextAfter(ctx, l.progress.Input)
	switch {
	case err != nil:
		return err
	case next == nil:
		return l.teachUpTo(ctx, math.MaxInt64)
	case l.link.HeldBack.Load() && l.link.Queue.Weight() == 0:
		l.labels.goesAhead = true
		defer func() { l.labels.goesAhead = false }()
		return l.teachUpTo(ctx, math.MaxInt64)
	}
	return l.teachUpTo(ctx, next.Time)
}

// teachUpTo learns the labels that were stored up to a time, and before the stream's known end.
func (l *Learner) teachUpTo(ctx context.Context, until int64) error {
	for l.labels.hasUpTo(until) {
		l.flush(ctx)
		if l.suspects.broken != nil {
			return l.suspects.broken
		}
		lessons, err := l.readLessons(ctx, until)
		if err == nil {
			err = l.teachGuarded(ctx, lessons)
		}
		if err != nil {
			l.labels = labelReader{} // findLabels then starts from the cursor.
			return err
		}
		l.checkpointIfDue(ctx)
	}
	return nil
}

// A lesson is one message of true labels, sorted out.
type lesson struct {
	message *jetstream.Message
	labels  []state.Label
	indexes []int // of each among the message's records
	refused []record.Record
	added   []recipe.NewLabel
}

// readLessons takes several messages, since they cost little more than one. A message that adds a label, or is under
// suspicion, comes alone.
func (l *Learner) readLessons(ctx context.Context, until int64) (lessons []*lesson, err error) {
	const mostMessages, mostBytes = 512, 4 << 20
	finder := l.streams.NewFinder(&l.window)
	if l.labels.goesAhead {
		if l.lookahead == nil {
			l.lookahead = l.streams.NewLookahead(&l.window, l.progress.Input)
		}
		finder = l.streams.NewFinder(l.lookahead.Window)
	}
	for size := 0; l.labels.hasUpTo(until) && len(lessons) < mostMessages && size < mostBytes; {
		m := l.labels.next
		lesson, err := l.sortOut(ctx, m, finder)
		if err != nil {
			return nil, err
		}
		isAlone := lesson.added != nil || l.suspects.Labels.has(m.Time)
		if isAlone && lessons != nil {
			break
		}
		lessons = append(lessons, lesson)
		size += m.Size()
		l.labels.next = nil
		if m.Sequence < l.labels.end.Sequence {
			if l.labels.next, err = l.streams.Get().Labels.Next(ctx, m.Sequence+1); err != nil {
				return nil, err
			}
		}
		if isAlone {
			break
		}
	}
	return lessons, nil
}

func (l *Learner) sortOut(ctx context.Context, m *jetstream.Message, finder *streams.Finder) (*lesson, error) {
	sorted := &lesson{message: m}
	records := streams.ParseLabels(m.Data)
	recipe.Respell(records)
	namer := &recipe.Namer{
		Recipe:       l.recipe,
		Edits:        &l.edits,
		MayAdd:       !access.IsLabeller(m.Header.Get(streams.ViaHeader)),
		Spellings:    recipe.RankSpellings(records, l.recipe.Labels),
		IsRecentText: func(text string) bool { return l.model.engine.HasSeen(text, "") },
	}
	for i, sent := range records {
		r := sent
		r.Err = cmp.Or(r.Err, l.suspects.verdict(m.Time, i))
		if r.Err == nil && !r.HasText {
			if err := l.findText(ctx, m, &r, finder); err != nil {
				return nil, err
			}
		}
		var label state.Label
		if r.Err == nil {
			label, r.Err = namer.Label(&r)
		}
		if r.Err != nil {
			sent.Err = r.Err
			sorted.refused = append(sorted.refused, sent)
			continue
		}
		label.Time = m.Time
		sorted.labels = append(sorted.labels, label)
		sorted.indexes = append(sorted.indexes, i)
	}
	sorted.added = namer.Added
	return sorted, nil
}

// findText gives a label of a message the text that its id names.
func (l *Learner) findText(ctx context.Context, m *jetstream.Message, r *record.Record, finder *streams.Finder) error {
	if l.labels.goesAhead {
		if err := l.lookahead.Reach(ctx, m.Time, l.telemetry.Health.LearningPulse.BeatIfBusy); err != nil {
			return err
		}
	}
	return finder.Find(ctx, r)
}

// teachGuarded is teach, with a note of what it panics over.
func (l *Learner) teachGuarded(ctx context.Context, lessons []*lesson) error {
	times := span{First: lessons[0].message.Time, Last: lessons[len(lessons)-1].message.Time}
	isSuspect := l.suspects.Labels.has(times.First)
	if isSuspect {
		// An earlier try may have stored a label that is now refused.
		if err := l.store.Apply(l.store.Delete(func(s state.Label) bool { return s.Time == times.First })); err != nil {
			return err
		}
		if err := l.tryLabels(lessons[0]); err != nil {
			return err
		}
	}
	err := fault.Catch(func() error { return l.teach(ctx, lessons) })
	if fault.IsFatal(err) && isSuspect {
		l.convict(times.First, wholeMessage, err)
	} else if fault.IsFatal(err) {
		l.suspect(&l.suspects.Labels, times, err)
	}
	return err
}

// teach stores the labels of some messages and learns them. Up to the learning, it can be repeated.
func (l *Learner) teach(ctx context.Context, lessons []*lesson) error {
	labels, first, err := l.storeLessons(ctx, lessons)
	if err != nil {
		return err
	}
	began := time.Now()
	l.progress.Labels = lessons[len(lessons)-1].message.Cursor
	l.progress.Count(labels, first)
	l.Shadow.Load().SeeLabels(l.link.Snapshot.Load().Model, labels, first)
	if err := l.noteNames(lessons[0].added, labels, first); err != nil {
		return err
	}

	switch {
	case len(labels) == 0:
	case l.model.engine.Frozen:
		l.model.taught = recipe.Digest{}
	case lessons[0].added != nil:
		return l.conform(ctx)
	default:
		messages := make([][]learn.Example, len(lessons))
		for i, lesson := range lessons {
			messages[i] = l.examplesOf(lesson.labels)
		}
		l.model.engine.TeachEach(messages)
	}
	l.trained(began)
	return nil
}

// storeLessons returns all their labels, and which are the first for their texts.
func (l *Learner) storeLessons(ctx context.Context, lessons []*lesson) (labels []state.Label, first []bool, err error) {
	var (
		letters []*nats.Msg
		logged  []telemetry.Lesson
		refused int
	)
	for _, lesson := range lessons {
		m := lesson.message
		labels = append(labels, lesson.labels...)
		logged = append(logged, telemetry.Lesson{By: cmp.Or(m.Header.Get(streams.ViaHeader), "NATS"), Labels: lesson.labels})
		letters = append(letters, l.streams.DeadLetters(m, lesson.refused)...)
		refused += len(lesson.refused)
		l.saves.unsavedLabels += int64(m.Size())
	}
	if err := l.streams.Get().Conn.Store(ctx, letters...); err != nil {
		return nil, nil, err
	}
	if len(labels) > 0 {
		if first, err = l.store.PutLabels(labels, l.telemetry.Audit.Lessons(logged)); err != nil {
			return nil, nil, err
		}
	}
	l.telemetry.Metrics.DeadLabels.Add(float64(refused))
	l.telemetry.Metrics.TrueLabels.Add(float64(len(labels)))
	return labels, first, nil
}

// examplesOf leaves out the labels that the feed no longer has.
func (l *Learner) examplesOf(labels []state.Label) []learn.Example {
	return l.recipe.ExamplesOf(labels, &l.edits)
}

// storedSince returns the stored labels from after a time up to the learner's cursor. A crash may have left later ones,
// which the learner will meet again.
func (l *Learner) storedSince(after int64) ([]learn.Example, error) {
	stored, err := l.store.Labels()
	stored = slices.DeleteFunc(stored, func(label state.Label) bool { return label.Time <= after || label.Time > l.progress.Labels.Time })
	return l.examplesOf(stored), err
}

// truth returns all the true labels that hold now, oldest first.
func (l *Learner) truth() ([]learn.Example, error) {
	stored, err := l.storedSince(0)
	return slices.Concat(l.recipe.Examples, stored), err
}

// takeSettledLabels moves the cursor past the stored labels that the stream will not bring again, as after a restore, and
// has them taught.
func (l *Learner) takeSettledLabels(ctx context.Context) error {
	cursor := l.progress.Labels
	settled, err := l.store.Settled().Get()
	if err != nil {
		return err
	}
	missing, resumesAt, err := l.streams.Get().Labels.MissingAfter(ctx, cursor)
	if err != nil || missing == 0 && settled <= cursor.Time {
		return err
	}
	stored, err := l.store.Labels()
	if err != nil {
		return err
	}
	stored = slices.DeleteFunc(stored, func(s state.Label) bool { return s.Time <= cursor.Time || s.Time > max(settled, resumesAt-1) })
	if len(stored) > 0 {
		settled = max(settled, stored[len(stored)-1].Time)
	}
	if settled <= cursor.Time {
		if cursor.Stream == l.streams.Get().Labels.Name {
			l.reportLostLabels(ctx, missing)
		}
		return nil
	}
	l.progress.Labels = jetstream.Cursor{Time: settled + 1}
	for _, label := range stored {
		if label.FirstTime() > cursor.Time {
			l.progress.TrueLabels++
		}
	}
	if len(stored) == 0 {
		return nil
	}
	l.telemetry.Log.Info("true labels that are newer than the checkpoint are taken from the state file", "labels", len(stored))
	l.model.taught = recipe.Digest{}
	return l.noteNames(l.unknownNames(stored), stored, slices.Repeat([]bool{true}, len(stored)))
}

func (l *Learner) reportLostLabels(ctx context.Context, messages uint64) {
	l.telemetry.Event(ctx, learn.Event{
		Kind:    "gap",
		Message: fmt.Sprintf("%d messages of true labels that came after the checkpoint have left their stream: teach them again", messages),
		Details: map[string]any{"messages": messages, "stream": l.streams.Get().Labels.Name},
	})
}
