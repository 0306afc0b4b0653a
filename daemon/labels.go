package daemon

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/learn/text"
	"labeltide/state"
)

// A labelReader is the learner's place in the label stream.
type labelReader struct {
	end       ingest.Cursor   // of the stream, when last asked
	nextLabel *ingest.Message // the first after the learner's cursor, if it lies before end
}

func (l *learner) findLabels(ctx context.Context) error {
	labels := l.streams.Load().labels
	end, err := labels.End(ctx)
	if err != nil || end == l.end {
		return err
	}
	next, err := labels.After(ctx, l.at.Labels)
	if err == nil {
		l.nextLabel, err = labels.Next(ctx, next)
	}
	if err == nil {
		l.end = end
	}
	return err
}

// teachUpToNextRecord learns the labels that no record stands before.
func (l *learner) teachUpToNextRecord(ctx context.Context) error {
	if l.nextLabel == nil {
		return nil
	}
	input := l.streams.Load().input
	sequence, err := input.After(ctx, l.at.Input)
	if err != nil {
		return err
	}
	record, err := input.Next(ctx, sequence)
	if err != nil {
		return err
	}
	if record == nil {
		return l.teachUpTo(ctx, math.MaxInt64)
	}
	return l.teachUpTo(ctx, record.Time)
}

// teachUpTo learns the labels that were stored up to a time, and before the stream's known end.
func (l *learner) teachUpTo(ctx context.Context, until int64) error {
	for l.nextLabel != nil && l.nextLabel.Time <= until && l.nextLabel.Sequence <= l.end.Sequence {
		m, end := l.nextLabel, l.end
		l.flush()
		l.nextLabel, l.end = nil, ingest.Cursor{} // After a failure, findLabels starts from the cursor.
		err := l.teach(ctx, m)
		if err == nil {
			l.nextLabel, err = l.streams.Load().labels.Next(ctx, m.Sequence+1)
		}
		if err != nil {
			return err
		}
		l.end = end
		l.checkpointIfDue(ctx)
	}
	return nil
}

// teach stores the labels of one message and learns them. Up to the learning, it can be repeated.
func (l *learner) teach(ctx context.Context, m *ingest.Message) error {
	var (
		labels   []state.Label
		examples []learn.Example
		dead     []*nats.Msg
	)
	finder := finder{learner: l}
	for _, r := range ingest.NewLabelParser().Parse(m.Data, "") {
		original := string(ingest.AppendRecord(nil, &r))
		if r.Err == nil && !r.HasText {
			if err := finder.find(ctx, &r); err != nil {
				return err
			}
		}
		var class int
		if r.Err == nil {
			class, r.Err = l.classOf(&r)
		}
		if r.Err != nil {
			if r.Raw == "" {
				r.Raw = strings.TrimSpace(original)
			}
			dead = append(dead, l.deadLetter(m, &r))
			continue
		}
		labels = append(labels, state.Label{Text: r.Text, Target: r.Target, Label: l.recipe.Labels[class], Time: m.Time})
		examples = append(examples, learn.Example{Text: r.Text, Class: class})
	}
	if err := errors.Join(l.conn.Store(ctx, dead...), l.store.PutLabels(labels)); err != nil {
		return err
	}
	l.metrics.deadLabels.Add(float64(len(dead)))
	l.metrics.trueLabels.Add(float64(len(labels)))
	l.at.Labels, l.unsavedLabels = m.Cursor, l.unsavedLabels+int64(m.Size())
	l.at.TrueLabels += uint64(len(labels))
	l.train(func() {
		if !l.Frozen {
			l.engine.Teach(examples)
		} else if len(examples) > 0 {
			l.untaught = true
		}
	})
	return nil
}

func (l *learner) classOf(r *ingest.Record) (int, error) {
	switch {
	case r.Label == "":
		return 0, errors.New(`no "label" field`)
	case strings.TrimSpace(r.Text) == "":
		return 0, errors.New("the text is empty")
	}
	return l.recipe.class(r.Label)
}

// recent lists the latest records. It keeps no text: that is read from the input stream when a label names a record.
type recent struct {
	Records []recentRecord
	Bytes   int64 // of their messages

	limit    int
	maxBytes int64
}

type recentRecord struct {
	_        struct{} `cbor:",toarray"`
	ID       uint64   // hashed
	Sequence uint64
	Time     int64
	Bytes    int64 // its message's size, on the message's last record
}

func (r *recent) add(m *served) {
	for i, id := range m.ids {
		record := recentRecord{ID: id, Sequence: m.Sequence, Time: m.Time}
		if i == len(m.ids)-1 {
			record.Bytes = int64(m.size)
		}
		r.Records, r.Bytes = append(r.Records, record), r.Bytes+record.Bytes
	}
	for len(r.Records) > r.limit || r.Bytes > r.maxBytes {
		r.Records, r.Bytes = r.Records[1:], r.Bytes-r.Records[0].Bytes
	}
}

// A finder looks up records by id. It remembers the last message, which the next label probably names too.
type finder struct {
	*learner
	time    int64
	records []ingest.Record
}

// find gives r the text of the newest record with its id, or sets its Err.
func (f *finder) find(ctx context.Context, r *ingest.Record) error {
	id := text.Key(r.ID)
	r.Err = fmt.Errorf("none of the last %d records has the id %.100q", len(f.recent.Records), r.ID)
	for i := len(f.recent.Records) - 1; i >= 0; i-- {
		known := &f.recent.Records[i]
		if known.ID != id {
			continue
		}
		if f.time != known.Time {
			m, err := f.streams.Load().input.Next(ctx, known.Sequence)
			if err != nil {
				return err
			}
			if f.time, f.records = known.Time, nil; m != nil && m.Time == known.Time {
				f.records = newMessageParser(&f.Input).parse(m)
			}
		}
		r.Err = fmt.Errorf("the record with the id %.100q is no longer in the input stream", r.ID)
		for _, record := range slices.Backward(f.records) {
			if record.ID == r.ID && record.Err == nil {
				r.Text, r.Target, r.Err = record.Text, record.Target, nil
				break
			}
		}
		break
	}
	return nil
}
