package service

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"labeltide/daemon/telemetry"
	"labeltide/ingest/natstest"
)

// listen plays systemd. Inside a synctest bubble, the function that it returns counts the notices within a span of time.
func listen(t *testing.T) (Manager, func(time.Duration) int) {
	address := &net.UnixAddr{Net: "unixgram", Name: filepath.Join(t.TempDir(), "notify")}
	socket, err := net.ListenUnixgram("unixgram", address)
	natstest.Check(t, err)
	t.Cleanup(func() { socket.Close() })
	t.Setenv("NOTIFY_SOCKET", address.Name)
	m := Manager{Log: slog.New(slog.DiscardHandler)}
	return m, func(span time.Duration) (n int) {
		time.Sleep(span)
		synctest.Wait()
		m.notify("END")
		for buffer := make([]byte, 100); ; n++ {
			size, err := socket.Read(buffer)
			if err != nil || string(buffer[:size]) == "END" {
				return n
			}
		}
	}
}

func TestTheWatchdogStarvesWhileALoopIsStuck(t *testing.T) {
	m, notices := listen(t)
	t.Setenv("WATCHDOG_USEC", "60000000")
	synctest.Test(t, func(t *testing.T) {
		var pulse telemetry.Pulse
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go m.FeedWatchdog(ctx, func(limit time.Duration) string {
			if pulse.Silence() > limit {
				return "a"
			}
			return ""
		})
		idle := notices(time.Minute)
		pulse.Beat()
		busy := notices(time.Minute)
		stuck := notices(time.Minute)
		pulse.BeatIfBusy()
		if again := notices(time.Minute); idle != 4 || busy != 4 || stuck != 0 || again != 4 {
			t.Error(idle, busy, stuck, again)
		}
	})
}

func TestTimeOutsAreExtendedUntilTheWorkIsDone(t *testing.T) {
	m, notices := listen(t)
	synctest.Test(t, func(t *testing.T) {
		done := m.Extend()
		during := notices(30 * time.Second)
		done()
		if after := notices(30 * time.Second); during != 7 || after != 0 {
			t.Error(during, after)
		}
	})
}
