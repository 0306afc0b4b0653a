package daemon

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"labeltide/daemon/config"
)

func TestTheWatchdogStarvesWhileALoopIsStuck(t *testing.T) {
	address := &net.UnixAddr{Net: "unixgram", Name: filepath.Join(t.TempDir(), "notify")}
	socket := must(net.ListenUnixgram("unixgram", address))
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", address.Name)
	t.Setenv("WATCHDOG_USEC", "60000000")
	synctest.Test(t, func(t *testing.T) {
		d, f := &daemon{log: slog.New(slog.DiscardHandler)}, &feed{Feed: config.NewFeed("a")}
		d.running.Store(&[]*feed{f})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go d.watch(ctx)
		pings := func(span time.Duration) (n int) {
			time.Sleep(span)
			synctest.Wait()
			d.notify("END")
			for buffer := make([]byte, 100); string(buffer[:must(socket.Read(buffer))]) != "END"; {
				n++
			}
			return n
		}
		idle := pings(time.Minute)
		f.learning.beat()
		busy, stuck := pings(time.Minute), pings(time.Minute)
		f.learning.beatIfBusy()
		if again := pings(time.Minute); idle != 4 || busy != 4 || stuck != 0 || again != 4 {
			t.Error(idle, busy, stuck, again)
		}
	})
}
