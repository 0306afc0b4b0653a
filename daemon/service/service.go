// Package service tells systemd, if that started the process, how the daemon is doing.
package service

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"labeltide/daemon/pace"
)

// A Manager is systemd, or nothing.
type Manager struct{ Log *slog.Logger }

func (m Manager) notify(states ...string) {
	if _, err := systemd.SdNotify(false, strings.Join(states, "\n")); err != nil {
		m.Log.Warn("systemd was not told", "state", states[0], "cause", err)
	}
}

// Status sets the line that `systemctl status` shows.
func (m Manager) Status(status string) { m.notify(statusLine(status)) }

func statusLine(status string) string { return "STATUS=" + strings.ReplaceAll(status, "\n", "; ") }

// Ready ends a start or a reload.
func (m Manager) Ready(status string) { m.notify(systemd.SdNotifyReady, statusLine(status)) }

// Reloading begins a reload.
func (m Manager) Reloading() {
	m.notify(systemd.SdNotifyReloading, systemd.SdNotifyMonotonicUsec(), statusLine("reloading"))
}

// Stopping begins a stop.
func (m Manager) Stopping() { m.notify(systemd.SdNotifyStopping, statusLine("stopping")) }

// Extend keeps systemd's time-outs from ending a start, reload or stop that is slow but under way, until done is called.
func (m Manager) Extend() (done func()) {
	const every, by = 5 * time.Second, time.Minute
	extend := func() { m.notify(fmt.Sprint("EXTEND_TIMEOUT_USEC=", by.Microseconds())) }
	extend()
	ctx, cancel := context.WithCancel(context.Background())
	var extending sync.WaitGroup
	extending.Go(func() {
		for pace.Sleep(ctx, every) {
			extend()
		}
	})
	return func() {
		cancel()
		extending.Wait()
	}
}

// FeedWatchdog keeps systemd's watchdog quiet for as long as no feed has a loop that has stalled for its time.
func (m Manager) FeedWatchdog(ctx context.Context, stalledFeed func(limit time.Duration) (name string)) {
	limit, _ := systemd.SdWatchdogEnabled(false)
	logged := false
	for limit > 0 && pace.Sleep(ctx, limit/4) {
		stalled := stalledFeed(limit)
		if stalled == "" {
			m.notify(systemd.SdNotifyWatchdog)
		} else if !logged {
			m.Log.Error("the feed has stalled, so systemd will restart the daemon", "feed", stalled)
		}
		logged = stalled != ""
	}
}
