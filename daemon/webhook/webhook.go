// Package webhook posts a feed's events to a URL, in order and at least once. It reads them from the stored journal, and stores
// how far it has come, so that neither a restart nor a receiver that is away loses any.
package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/pace"
	"labeltide/state"
)

const (
	lookEvery    = 500 * time.Millisecond // for new events
	firstPause   = time.Second            // after a failure; it doubles with each further one
	longestPause = 5 * time.Minute
)

// A Journal is where a feed's events are stored.
type Journal = state.Journal[json.RawMessage]

// An event is an entry of it.
type event = state.Dated[json.RawMessage]

// A Hook is a feed's webhook. It runs once, and any goroutine may ask for its status.
type Hook struct {
	feed     string
	settings *config.Webhook
	events   Journal
	log      *slog.Logger

	mu      sync.Mutex
	cursor  time.Time // of the last event that is done with
	host    string
	problem string
}

// cursorNote has a Hook's cursor in Unix nanoseconds. It is nil while the feed has no webhook.
func cursorNote(store *state.Feed) state.Note[*int64] {
	return state.Note[*int64]{Feed: store, Name: "webhook"}
}

// Open returns a feed's webhook. One that is new starts behind the events that are stored, and one that the config lacks does nothing.
func Open(feed *config.Feed, events Journal, log *slog.Logger) (*Hook, error) {
	h := &Hook{feed: feed.Name, settings: &feed.Webhook, events: events, log: log, host: feed.Webhook.URL.String()}
	if !h.settings.IsSet() {
		return h, nil
	}
	stored, err := cursorNote(events.Feed).Get()
	if err != nil {
		log.Warn("the webhook's place is damaged, so it goes on with the next event", "cause", err)
	} else if stored != nil {
		h.cursor = time.Unix(0, *stored)
		return h, nil
	}
	end, err := events.End()
	if err != nil {
		return nil, err
	}
	return h, h.moveTo(end)
}

func (h *Hook) moveTo(cursor time.Time) error {
	store := h.events.Feed
	if err := store.Apply(cursorNote(store).Set(new(cursor.UnixNano()))); err != nil {
		return fmt.Errorf("storing the webhook's place: %w", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cursor = cursor
	return nil
}

// Run delivers events until ctx ends.
func (h *Hook) Run(ctx context.Context) {
	if !h.settings.IsSet() {
		h.dropCursor()
		return
	}
	client := newClient(h.settings.Timeout.Duration)
	defer client.CloseIdleConnections()
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.2}
	for pause := time.Duration(0); pace.Sleep(ctx, pause); {
		hasSent, err := h.sendNext(ctx, client)
		if ctx.Err() != nil {
			return
		}
		h.report(err)
		if err != nil {
			pause = min(max(pauses.NextBackOff(), pauseAskedBy(err)), longestPause)
			continue
		}
		pauses.Reset()
		pause = lookEvery
		if hasSent {
			pause = 0
		}
	}
}

// dropCursor keeps a later webhook from being sent all that has happened without one.
func (h *Hook) dropCursor() {
	note := cursorNote(h.events.Feed)
	if stored, _ := note.Get(); stored == nil {
		return
	}
	if err := h.events.Feed.Apply(note.Clear()); err != nil {
		h.log.Warn("the place of the former webhook was not dropped", "cause", err)
	}
}

// sendNext deals with the oldest event that waits, and reports whether there was one. It reads the event and the secrets anew
// for each try, so a hidden label stays hidden and a file can be mended while the daemon runs.
func (h *Hook) sendNext(ctx context.Context, client *client) (hasSent bool, err error) {
	to, err := findReceiver(h.settings)
	if err != nil {
		return false, err
	}
	h.mu.Lock()
	h.host = to.url.String()
	cursor := h.cursor
	h.mu.Unlock()

	next, err := h.events.After(cursor, 1)
	if err != nil || len(next) == 0 {
		return false, err
	}
	if h.wants(next[0]) {
		m, err := newMessage(h.feed, next[0])
		if err != nil {
			return false, err
		}
		if err := client.post(ctx, to, m); err != nil {
			return false, err
		}
	}
	return true, h.moveTo(next[0].Time)
}

func (h *Hook) wants(e event) bool {
	head, err := headOf(e)
	return err == nil && (h.settings.Events == nil || slices.Contains(h.settings.Events, head.Kind))
}

// report logs each change between working and failing.
func (h *Hook) report(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err == nil && h.problem != "":
		h.problem = ""
		h.log.Info("the webhook works again")
	case err != nil && err.Error() != h.problem:
		h.problem = err.Error()
		h.log.Warn("the webhook failed, and will be tried again", "cause", err)
	}
}

// Status is nil if the feed has no webhook.
func (h *Hook) Status() *wire.WebhookStatus {
	if !h.settings.IsSet() {
		return nil
	}
	h.mu.Lock()
	status := &wire.WebhookStatus{Host: h.host, Problem: h.problem}
	cursor := h.cursor
	h.mu.Unlock()

	later, _ := h.events.After(cursor, math.MaxInt) // Run reports a state file that cannot be read.
	for _, e := range later {
		if h.wants(e) {
			status.Waiting++
		}
	}
	return status
}
