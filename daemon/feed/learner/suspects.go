package learner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"labeltide/daemon/fault"
	"labeltide/daemon/feed/handoff"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/state"
)

// A panic may leave the engine half changed, so the learner ends, and the feed starts again from its checkpoint. It would then
// meet the same records. So it first notes the messages that it was working on, and the next time takes their records one by one.
// The one that panics again is noted as a culprit, and the third time it becomes a dead letter.

type suspects struct {
	Records  span      `cbor:"Records"`
	Labels   span      `cbor:"Labels"`
	Culprits []culprit `cbor:"Culprits"`

	broken error // the engine must not be used or saved any more
}

// A span has the messages that were stored between two times, both included.
type span struct {
	First int64 `cbor:"First"`
	Last  int64 `cbor:"Last"`
}

func (s *span) has(time int64) bool { return s.First <= time && time <= s.Last }

func (s *span) widen(time int64) {
	if s.First == 0 {
		s.First = time
	}
	s.Last = time
}

type culprit struct {
	Time  int64  `cbor:"Time"`  // of its message
	Index int    `cbor:"Index"` // among the message's records, or wholeMessage
	Cause string `cbor:"Cause"`
}

const wholeMessage = -1

func (l *Learner) suspectsNote() state.Note[suspects] {
	return state.Note[suspects]{Feed: l.store, Name: "suspects"}
}

func (l *Learner) loadSuspects() (err error) {
	l.suspects, err = l.suspectsNote().Get()
	return err
}

// suspect notes the messages that the learner broke on.
func (l *Learner) suspect(kind *span, messages span, cause error) {
	*kind = messages
	l.breakDown(cause)
}

// convict notes the record that it broke on.
func (l *Learner) convict(time int64, index int, cause error) {
	const mostCulprits = 1000
	culprits := l.suspects.Culprits
	culprits = append(culprits, culprit{Time: time, Index: index, Cause: cause.Error()})
	l.suspects.Culprits = culprits[max(0, len(culprits)-mostCulprits):]
	l.breakDown(cause)
}

func (l *Learner) breakDown(cause error) {
	if fault.IsPanic(cause) { // A device's failure is no record's fault.
		cause = errors.Join(cause, l.store.Apply(l.suspectsNote().Set(l.suspects)))
	}
	l.suspects.broken = cause
}

// verdict is nil unless a record is a culprit.
func (s *suspects) verdict(time int64, index int) error {
	i := slices.IndexFunc(s.Culprits, func(c culprit) bool { return c.Time == time && (c.Index == index || c.Index == wholeMessage) })
	if i < 0 {
		return nil
	}
	return fmt.Errorf("it could not be learned from, because of %s", s.Culprits[i].Cause)
}

func (l *Learner) learnOneByOne(ctx context.Context, m *handoff.Served) {
	for i := 0; i < len(m.Predictions) && l.suspects.broken == nil; i++ {
		if cause := l.suspects.verdict(m.Time, i); cause != nil {
			l.leaveOut(ctx, m, i, cause)
		} else if err := l.learn(ctx, m.Predictions[i:i+1]); err != nil {
			l.convict(m.Time, i, err)
		}
	}
}

// leaveOut makes a dead letter of a record that has its result. The record may only have been the one that ended a step, so the
// others of that step are left out too.
func (l *Learner) leaveOut(ctx context.Context, m *handoff.Served, index int, cause error) {
	l.model.engine.DiscardStep()
	p := &m.Predictions[index]
	dead := []record.Record{{ID: p.ID, Text: p.Text, HasText: true, Target: p.Target, Line: index + 1, Err: cause}}
	letters := l.streams.DeadLetters(&jetstream.Message{Cursor: m.Cursor, Subject: m.Subject}, dead)
	if err := l.streams.Get().Conn.Store(ctx, letters...); err != nil {
		l.telemetry.Log.Warn("a dead letter was not stored", "cause", err)
	}
}

// tryLabels teaches a suspect message's labels one by one, to find the culprit.
func (l *Learner) tryLabels(lesson *lesson) error {
	for i, label := range lesson.labels {
		example, isUsable := l.recipe.Example(label, &l.edits)
		if !isUsable || l.model.engine.Frozen {
			continue
		}
		err := fault.Catch(func() error {
			l.model.engine.Teach([]learn.Example{example})
			return nil
		})
		if err != nil {
			l.convict(label.Time, lesson.indexes[i], err)
			return err
		}
	}
	return nil
}
