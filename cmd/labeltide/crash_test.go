package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/natstest"
	"labeltide/internal/slow"
	"labeltide/state"
)

// With this variable set, labeltide kills itself after so many commits of checkpoints.
const fatalCommit = "LABELTIDE_TEST_FATAL_COMMIT"

func dieAtCommit() {
	left, _ := strconv.Atoi(os.Getenv(fatalCommit))
	state.AfterCommit = func() error {
		if left--; left == 0 {
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return nil
	}
}

func checkpointing(t *testing.T, every string) string {
	return write(t, "c.toml", "[feeds.default]\ncheckpoint_every = '"+every+"'")
}

// underLoad starts a daemon with its embedded server.
func underLoad(t *testing.T, dir, every string) (*process, *load) {
	t.Parallel()
	address := freeAddress(t)
	p := serve(t, dir, "--nats-listen", address, "--config", checkpointing(t, every))
	return p, startLoad(t, "nats://"+address, nats.Token(strings.TrimSpace(mustInvoke(t, "", "token", "--state", dir))))
}

func TestCrashAtRandomMoments(t *testing.T) {
	slow.Test(t)
	p, load := underLoad(t, t.TempDir(), "200ms")
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range thorough(6, 200) {
		if p = p.again(); i%4 != 3 { // Some die while they start.
			p.ready()
		}
		time.Sleep(time.Duration(rng.IntN(400)) * time.Millisecond)
	}
	load.verify(p.again())
}

func TestCrashAtEachStepOfACheckpoint(t *testing.T) {
	slow.Test(t)
	p, load := underLoad(t, t.TempDir(), "300ms")
	load.flows()
	for commit := range thorough(5, 12) { // A checkpoint has two or three for its chunks, and then its manifest.
		p = p.again(fmt.Sprint(fatalCommit, "=", commit+1))
		if err := p.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatal(err)
		}
	}
	load.verify(p.again())
}

// keep copies part of a stopped daemon's state. putBack then drops all that was written there since.
func keep(t *testing.T, path string) (putBack func()) {
	kept := filepath.Join(t.TempDir(), "kept")
	if data, err := os.ReadFile(path); err == nil {
		return func() { check(t, os.WriteFile(path, data, 0o600)) }
	}
	check(t, os.CopyFS(kept, os.DirFS(path)))
	return func() {
		check(t, os.RemoveAll(path))
		check(t, os.Rename(kept, path))
	}
}

func TestCrashThatLeavesTheCheckpointBehind(t *testing.T) {
	slow.Test(t)
	p, load := underLoad(t, t.TempDir(), "1h")
	load.flows()
	p.terminate()
	putBack := keep(t, filepath.Join(p.state, state.FileName))
	p = p.again()
	load.flows()
	p.terminate()
	putBack()
	load.verify(p.again())
}

// A server that does not sync every write loses the end of its streams, and then uses those sequences again.
func TestCrashThatLeavesTheCheckpointAhead(t *testing.T) {
	slow.Test(t)
	for _, lost := range []string{"", "LABELTIDE_IN_default/msgs"} { // The second leaves the consumer ahead too.
		t.Run(lost, func(t *testing.T) {
			p, load := underLoad(t, t.TempDir(), "1h")
			load.flows()
			load.verify(p)
			p.terminate()
			putBack := keep(t, filepath.Join(p.state, "nats/jetstream/$G/streams", lost))
			p = p.again().ready()
			client := p.client()
			client.Send("labeltide.in.default", "lost", "also lost", "lost too")
			client.Send("labeltide.labels.default", `{"text":"kept","label":"positive"}`)
			before := int(load.messages.Load()) * perMessage
			p.awaitLearned(before+3, int(load.labels.Load())+1)
			p.terminate()
			putBack()
			p = p.again().ready()
			client = p.client()
			client.Send("labeltide.in.default", `{"id":"new","text":"the next"}`)
			client.Send("labeltide.labels.default", `{"id":"new","label":"positive"}`)
			p.awaitLearned(before+4, int(load.labels.Load())+2)
			natstest.Eventually(t, "it has a result", func() bool {
				return strings.HasSuffix(natstest.Column(client.Lines("LABELTIDE_OUT_default", before), "id"), " new")
			})
		})
	}
}

func TestCrashOfAStream(t *testing.T) {
	slow.Test(t)
	p, load := underLoad(t, t.TempDir(), "200ms")
	for _, remove := range []func(name string) error{
		func(name string) error {
			stream, err := load.client.Stream(t.Context(), name)
			check(t, err)
			return stream.Purge(t.Context())
		},
		func(name string) error { return load.client.DeleteStream(t.Context(), name) },
	} {
		load.flows()
		load.stop()
		p.awaitLearned(int(load.messages.Load())*perMessage, int(load.labels.Load()))
		check(t, remove("LABELTIDE_IN_default"))
		check(t, remove("LABELTIDE_LABELS_default"))
		load.resume()
	}
	load.flows()
	load.verify(p)
}

func TestCrashOfNATS(t *testing.T) {
	slow.Test(t)
	t.Parallel()
	server, slow := startServers(t, 1)[0], new(cable)
	p := serve(t, t.TempDir(), "--nats-url", slow.to(t, server.address), "--config", checkpointing(t, "500ms"))
	load := startLoad(t, server.address)
	for _, away := range []time.Duration{0, thorough(2*time.Second, 3*time.Minute)} {
		load.flows()
		server.kill()
		time.Sleep(away)
		server.start()
	}
	load.flows()
	consumer, err := load.client.Consumer(t.Context(), "LABELTIDE_IN_default", "labeltide-default")
	check(t, err)
	config := consumer.CachedInfo().Config
	config.AckWait = 300 * time.Millisecond
	_, err = load.client.UpdateConsumer(t.Context(), "LABELTIDE_IN_default", config)
	check(t, err)
	for _, stall := range []time.Duration{time.Second, thorough(time.Second, 35*time.Second)} {
		slow.Lock()
		time.Sleep(stall)
		slow.Unlock()
		load.flows()
	}
	load.verify(p)
}

func TestCrashOfTheDisk(t *testing.T) {
	slow.Test(t)
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=200m,mode=700"); err != nil {
		t.Skip("it needs to mount a small disk: ", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	p, load := underLoad(t, dir, "300ms")
	ballast := filepath.Join(dir, "ballast")
	for _, left := range []int64{30 << 20, 0} { // Another program may take the rest faster than any check.
		load.flows()
		var disk syscall.Statfs_t
		check(t, syscall.Statfs(dir, &disk))
		_ = os.WriteFile(ballast, make([]byte, int64(disk.Bavail)*disk.Bsize-left+1<<20), 0o600) // It may not all fit.
		natstest.Eventually(t, "it says so, and has finished what it took", func() bool {
			s, _ := p.status()
			return strings.Contains(fmt.Sprint(s.Problems), "nearly full") &&
				(left == 0 || len(s.Problems) == 1 && s.Learned == uint64(load.messages.Load())*perMessage)
		})
		if _, err := invoke(t, "more\n", "send", "--state", dir, "-"); err == nil || !strings.Contains(err.Error(), "nearly full") {
			t.Error(err)
		}
		if left > 0 {
			if _, err := load.client.Publish(t.Context(), "labeltide.in.default", []byte("more"), jetstream.WithRetryAttempts(0)); err == nil {
				t.Error("the stream took more")
			}
		}
		time.Sleep(time.Second)
		check(t, os.Remove(ballast))
	}
	load.flows()
	load.verify(p.again())
}

func TestBackupComesUpElsewhereWithTheSameResults(t *testing.T) {
	slow.Test(t)
	p, load := underLoad(t, t.TempDir(), "1h")
	backup, elsewhere := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "state")
	load.flows()
	mustInvoke(t, "", "backup", "--state", p.state, backup)
	load.verify(p)
	mustInvoke(t, "", "backup", "--state", p.state, backup)
	if _, err := invoke(t, "", "restore", "--state", p.state, backup); err == nil || !strings.Contains(err.Error(), "another labeltide") {
		t.Error(err)
	}
	mustInvoke(t, "", "restore", "--state", elsewhere, backup)
	var answers [2]string
	for i, p := range []*process{p, serve(t, elsewhere)} {
		mustInvoke(t, "", "send", "--state", p.state, csvFile(t, table(600)))
		p.awaitLearned(int(load.messages.Load())*perMessage+600, 0)
		reply, err := p.client().Conn().Request("labeltide.classify.default", []byte("c0x1 c1x2 a great day"), time.Minute)
		check(t, err)
		answers[i] = string(reply.Data) + mustInvoke(t, "", "labels", "export", "--state", p.state)
	}
	if answers[0] != answers[1] {
		t.Errorf("%.200s\n%.200s", answers[0], answers[1])
	}
}

func TestCrashAtEachStepOfAForget(t *testing.T) {
	slow.Test(t)
	t.Parallel()
	p := serve(t, t.TempDir(), "--config", write(t, "c.toml", "[feeds.default]\ninput.keep = ['text']"))
	for try, hasDied := 1, true; hasDied; try++ {
		id := fmt.Sprint("id", try)
		private := "my number is 555 0100, says " + id
		mustInvoke(t, fmt.Sprintf(`{"id":%q,"text":%q}`, id, private), "send", "--state", p.state, "-")
		mustInvoke(t, fmt.Sprintf(`{"id":%q,"label":"negative"}`, id), "teach", "--state", p.state, "-")
		p.shutDown()
		p = p.again(fmt.Sprint(fatalCommit, "=", 3*try)).ready() // A checkpoint takes two commits, so this ends some halfway.
		_, err := invoke(t, "", "forget", "--id", id, "--state", p.state)
		hasDied = err != nil
		p = p.again().ready()
		if hasDied {
			mustInvoke(t, "", "forget", "--id", id, "--state", p.state)
		}
		_ = filepath.WalkDir(p.state, func(path string, _ fs.DirEntry, _ error) error { // Files come and go.
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(private)) {
				t.Errorf("after a kill at commit %d, %s has the text", 3*try, path)
			}
			return nil
		})
		if try > 30 {
			t.Fatal("forget never ends: ", err)
		}
	}
}
