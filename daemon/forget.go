package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/learn/text"
	"labeltide/learn/watch"
	"labeltide/state"
)

// agePeriod is how often texts age. After learn.Ages of them a text may be in a prompt for one more, and in a checkpoint for two.
func (f *feed) agePeriod() time.Duration { return f.KeepTexts.Duration / (learn.Ages + 3) }

// expired reports whether a message that was stored at a time should leave the label window and its stream.
func (f *feed) expired(stored int64) bool {
	return time.Since(time.Unix(0, stored)) > (learn.Ages-1)*f.agePeriod()
}

// age brings an engine that was last aged at a time up to date.
func (l *learner) age(from int64) {
	for range min(learn.Ages, (l.at.Aged-from)/int64(l.agePeriod())) {
		l.engine.Age()
	}
}

// ageIfDue holds a feed to keep_texts, also while nothing comes.
func (l *learner) ageIfDue(ctx context.Context) {
	if before := l.at.Aged; time.Since(time.Unix(0, before)) >= l.agePeriod() {
		l.at.Aged += int64(time.Since(time.Unix(0, before)).Truncate(l.agePeriod()))
		l.age(before)
		l.watcher.Forget()
		l.recent.dropWhile(func(r *recentRecord) bool { return l.expired(r.Time) })
		l.unerased = true
	}
	if l.unerased && time.Since(l.lastTry) > min(time.Second, l.agePeriod()/4) {
		err := l.checkpoint(ctx)
		if err == nil {
			err = errors.Join(l.eraseOld(false), l.purge(ctx))
		}
		l.report("erasing", err)
		l.unerased = err != nil
	}
}

// eraseOld removes the checkpoints that have aged, or all but the newest.
func (l *learner) eraseOld(all bool) error {
	if err := l.store.Drop(func(m *state.Manifest) bool { return all || time.Since(time.Unix(0, m.Time)) > l.agePeriod() }); err != nil {
		return err
	}
	return l.store.Scrub()
}

// A Forget names a record by its id or by its text.
type Forget struct {
	ID   string `json:"id,omitempty"`
	Text string `json:"text,omitempty"`
}

func (l *learner) forget(ctx context.Context, r Forget) (Done, error) {
	if (r.ID == "") == (r.Text == "") {
		return Done{}, errors.New("name the record by its id or by its text")
	}
	if err := l.round(ctx); err != nil { // It may be waiting for the learner.
		return Done{}, err
	}
	record := ingest.Record{ID: r.ID, Text: r.Text}
	if r.ID != "" {
		if err := (&finder{learner: l}).find(ctx, &record); err != nil {
			return Done{}, err
		} else if record.Err != nil {
			return Done{}, fmt.Errorf("%w: name it by its text", record.Err)
		}
	}
	if i := slices.IndexFunc(l.rows, func(row ingest.Record) bool { return row.Text == record.Text }); i >= 0 {
		return Done{}, fmt.Errorf("the text is on line %d of %s: remove it there and reload, and then forget it", l.rows[i].Line, l.Labelled)
	}
	forms, labels := []learn.Example{{Text: record.Text, Target: record.Target}}, 0
	stored, err := l.store.Labels()
	for _, label := range stored {
		if label.Text == record.Text {
			forms, labels = append(forms, learn.Example{Text: label.Text, Target: label.Target}), labels+1
		}
	}
	if err = errors.Join(err, l.checkpoint(ctx)); err != nil { // The newest is then one that it can open.
		return Done{}, err
	}
	if err := l.forgetInCheckpoints(forms); err != nil {
		return Done{}, err
	}
	if err := l.streams.Load().ask.Erase(ctx, func(data []byte) bool {
		var ask Ask
		return json.Unmarshal(data, &ask) == nil && ask.Text == record.Text
	}); err != nil {
		return Done{}, l.conn.Explain(err)
	}
	if err := l.store.Relabel(func(label state.Label) bool { return label.Text == record.Text }, ""); err != nil {
		return Done{}, err
	}
	l.engine.Forget(forms)
	l.watcher.Forget()
	for i := range l.recent.Records {
		if known := &l.recent.Records[i]; known.ID == text.Key(r.ID) {
			known.ID = 0
		}
	}
	l.at.Forgotten++
	done, err := l.confirm(ctx, "forgot the text, and %d true labels for it", labels)
	return done, errors.Join(err, l.store.Scrub())
}

// forgetInCheckpoints rewrites each that the feed keeps, and drops one that it cannot open.
func (l *learner) forgetInCheckpoints(forms []learn.Example) error {
	for _, c := range l.checkpoints() {
		parts, err := l.without(&c, forms)
		if err == nil {
			_, err = l.store.Rewrite(c.manifest, parts, learn.WeightsPart)
		} else {
			err = l.store.Drop(func(m *state.Manifest) bool { return m.ID == c.ID })
		}
		if l.learning.beatIfBusy(); err != nil {
			return err
		}
	}
	return nil
}

func (l *learner) without(c *keptCheckpoint, forms []learn.Example) (map[string][]byte, error) {
	old, err := l.store.Load(c.manifest)
	if err != nil || !l.canRun(&c.header.Settings) {
		return nil, errors.Join(err, errors.ErrUnsupported)
	}
	engine, err := l.kit.newEngine(c.header.Settings, 0)
	if err != nil {
		return nil, err
	}
	var watcher watch.Watcher
	if err := errors.Join(engine.Load(old), learn.Decode(old, watchPart, &watcher)); err != nil {
		return nil, err
	}
	engine.Forget(forms)
	watcher.Forget()
	parts, err := engine.Save()
	if err != nil {
		return nil, err
	}
	parts[recentPart] = old[recentPart]
	return parts, learn.Encode(parts, watchPart, &watcher)
}
