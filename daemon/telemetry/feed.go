// Package telemetry is what a daemon shows of itself: metrics, each feed's history, log and events, and its health.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"labeltide/daemon/access"
	"labeltide/daemon/results"
	"labeltide/learn"
	"labeltide/state"
)

// A Feed is the telemetry of one. It is safe for concurrent use.
type Feed struct {
	Log     *slog.Logger
	Metrics *FeedMetrics
	History *History
	Audit   *Audit
	Health  *Health
	// Publish sends an event to the feed's subject.
	Publish func(ctx context.Context, event []byte) error

	name string
}

// NewFeed returns a feed's telemetry, with the history that it has stored.
func NewFeed(name string, log *slog.Logger, metrics *Metrics, store *state.Feed) *Feed {
	log = log.With("feed", name)
	return &Feed{
		Log:     log,
		Metrics: metrics.feed(name),
		History: newHistory(store),
		Audit:   &Audit{feed: name, store: store},
		Health:  newHealth(log),
		name:    name,
	}
}

// Event tells the log and the events subject of something that an operator should know.
func (f *Feed) Event(ctx context.Context, e learn.Event) {
	now := time.Now()
	f.Log.Info(e.Message, "event", e.Kind)
	f.Metrics.events.WithLabelValues(e.Kind).Inc()
	data, err := results.EncodeEvent(e, f.name, now)
	if err != nil {
		f.Log.Warn("the event cannot be written", "cause", err)
		return
	}

	err = f.Audit.Events().Append(now, data)
	if e.Kind == "promotion" || e.Kind == "rollback" {
		err = errors.Join(err, f.Audit.Record(e.Kind, cmp.Or(access.Caller(ctx), "the feed"), e.Message))
	}
	if err != nil {
		f.Log.Warn("the event was not stored", "cause", err)
	}
	if err := f.Publish(ctx, data); err != nil {
		f.Log.Warn("the event was not published", "cause", err)
	}
}

// OperatorRollback reports that an operator has gone back to an earlier model.
func (f *Feed) OperatorRollback(ctx context.Context, message string) {
	f.Event(ctx, learn.Event{Kind: "rollback", Message: message, Details: map[string]any{"by": "operator"}})
}

// InputGap reports messages that left the input stream too early.
func (f *Feed) InputGap(ctx context.Context, messages uint64) {
	f.Metrics.gaps.Add(float64(messages))
	f.Event(ctx, learn.Event{
		Kind:    "gap",
		Message: fmt.Sprintf("up to %d messages left the input stream before the feed had finished with them", messages),
		Details: map[string]any{"messages": messages},
	})
}

// UnreadGap reports messages that left one of the feed's output streams before a consumer had read them.
func (f *Feed) UnreadGap(ctx context.Context, stream, consumer string, messages uint64) {
	f.Metrics.unread.Add(float64(messages))
	f.Event(ctx, learn.Event{
		Kind:    "gap",
		Message: fmt.Sprintf("up to %d messages left stream %s before the consumer %s had read them", messages, stream, consumer),
		Details: map[string]any{"messages": messages, "stream": stream, "consumer": consumer},
	})
}

// Hide returns the changes that put a stand-in for a label's name into the stored log, events and history.
func (f *Feed) Hide(label, standIn string) []state.Change {
	return append(f.Audit.hide(label, standIn), f.History.hide(label, standIn)...)
}

// HideStored is Hide for a feed that does not run.
func HideStored(store *state.Feed, label, standIn string) []state.Change {
	stored := Feed{Audit: &Audit{store: store}, History: newHistory(store)}
	return stored.Hide(label, standIn)
}
