package daemon

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// A pulse is when a loop last made progress, or nil while it waits for something outside the process.
type pulse struct{ at atomic.Pointer[time.Time] }

func (p *pulse) beat() { p.at.Store(new(time.Now())) }

func (p *pulse) rest() { p.at.Store(nil) }

func (p *pulse) beatIfBusy() {
	if last := p.at.Load(); last != nil {
		p.at.CompareAndSwap(last, new(time.Now()))
	}
}

func (p *pulse) silence() time.Duration {
	if last := p.at.Load(); last != nil {
		return time.Since(*last)
	}
	return 0
}

// notify tells systemd, if that started the process.
func (d *daemon) notify(states ...string) {
	if _, err := systemd.SdNotify(false, strings.Join(states, "\n")); err != nil {
		d.log.Warn("systemd was not told", "state", states[0], "cause", err)
	}
}

// extendWhile keeps systemd's time-out from ending a start or stop that is slow but under way.
func (d *daemon) extendWhile(status string) (done func()) {
	const every = 5 * time.Second
	ctx, cancel := context.WithCancel(context.Background())
	extend := func() { d.notify("STATUS="+status, fmt.Sprint("EXTEND_TIMEOUT_USEC=", (12*every).Microseconds())) }
	extend()
	go func() {
		for sleep(ctx, every) {
			extend()
		}
	}()
	return cancel
}

// watch feeds systemd's watchdog for as long as every loop makes progress, or has nothing to do.
func (d *daemon) watch(ctx context.Context) {
	limit, _ := systemd.SdWatchdogEnabled(false)
	for stalled := ""; limit > 0 && sleep(ctx, limit/4); {
		was := stalled
		stalled = ""
		for _, f := range d.feeds() {
			if max(f.serving.silence(), f.learning.silence()) > limit {
				stalled = f.Name
			}
		}
		if stalled == "" {
			d.notify(systemd.SdNotifyWatchdog)
		} else if was == "" {
			d.log.Error("the feed has stalled, so systemd will restart the daemon", "feed", stalled)
		}
	}
}
