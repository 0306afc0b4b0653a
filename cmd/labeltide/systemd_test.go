package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A manager stands where systemd does.
type manager struct {
	*testing.T
	socket *net.UnixConn
}

// await returns the next notification that has a line.
func (m manager) await(line string) string {
	m.Helper()
	check(m, m.socket.SetReadDeadline(time.Now().Add(time.Minute)))
	for buffer := make([]byte, 4096); ; {
		n, err := m.socket.Read(buffer)
		if err != nil {
			m.Fatal("no ", line, ": ", err)
		} else if strings.Contains(string(buffer[:n]), line) {
			return string(buffer[:n])
		}
	}
}

func TestUnderSystemd(t *testing.T) {
	t.Parallel()
	address := &net.UnixAddr{Net: "unixgram", Name: filepath.Join(t.TempDir(), "notify")}
	socket, err := net.ListenUnixgram("unixgram", address)
	check(t, err)
	defer socket.Close()
	m, file, token := manager{t, socket}, write(t, "c.toml", "[feeds.a]"), write(t, "token", "from-systemd\n")
	p := &process{t, command(t, "serve", "--config", file), filepath.Dir(token)}
	p.Env = append(p.Env, "NOTIFY_SOCKET="+address.Name, "WATCHDOG_USEC=2000000", "STATE_DIRECTORY="+t.TempDir(), "CREDENTIALS_DIRECTORY="+p.state)
	stateDir := strings.TrimPrefix(p.Env[len(p.Env)-2], "STATE_DIRECTORY=")
	p.Stderr = t.Output()
	check(t, p.Start())
	m.await("EXTEND_TIMEOUT_USEC=")
	m.await("READY=1")
	if _, err := os.Stat(filepath.Join(stateDir, "token")); err == nil {
		t.Error("it made a token of its own")
	}
	// The commands get the credential's token and the daemon's address in one folder.
	check(t, os.Symlink(filepath.Join(stateDir, "addresses.json"), filepath.Join(p.state, "addresses.json")))
	mustInvoke(t, "a great day\n", "send", "--state", p.state, "-")
	p.awaitLearned(1, 0)
	m.await("WATCHDOG=1")

	reload := func(toml string) string {
		check(t, os.WriteFile(file, []byte(toml), 0o600))
		check(t, p.Process.Signal(syscall.SIGHUP))
		m.await("RELOADING=1\nMONOTONIC_USEC=")
		return m.await("READY=1") + "\n" + mustInvoke(t, "", "status", "--state", p.state)
	}
	for toml, cause := range map[string]string{
		"[feeds.a]\nmethod = 'none'": "c.toml:2", "[feeds.b]\nlabelled = 'gone.csv'": "gone.csv", "device = 'cpu'": "only with a restart",
		"[feeds.a]\ninput.stream = 'GONE'": "no stream GONE",
	} {
		if got := reload(toml); !strings.Contains(got, "serving the old config") || !strings.Contains(got, cause) || !strings.Contains(got, "labeltide.in.a") {
			t.Errorf("after %q: %s", toml, got)
		}
	}
	if got := reload("[feeds.a]\nfrozen = true\n[feeds.b]"); !strings.Contains(got, "STATUS=serving\n") || !strings.Contains(got, "frozen") {
		t.Error(got)
	}
	client := p.client()
	if reply, err := client.Conn().Request("labeltide.classify.b", []byte("awful"), time.Minute); err != nil || !strings.Contains(string(reply.Data), "negative") {
		t.Error(reply, err)
	}
	if s, _ := p.status(); s.Learned != 1 {
		t.Error("feed a has learned", s.Learned)
	}
	if got := reload("[feeds.b]"); strings.Contains(got, "labeltide.in.a") {
		t.Error(got)
	}
	check(t, p.Process.Signal(syscall.SIGTERM))
	m.await("STOPPING=1")
	m.await("EXTEND_TIMEOUT_USEC=")
	check(t, p.Wait())
}
