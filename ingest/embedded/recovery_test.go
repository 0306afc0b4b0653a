package embedded

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/natstest"
)

const testStream = "LABELTIDE_TEST"

// A fixture is a server with one stream of small blocks.
type fixture struct {
	*Server
	t      *testing.T
	dir    string
	client *natstest.Client
	stream natsjs.Stream
	random *rand.Rand
	sent   int
}

func startOn(t *testing.T, dir string, log slog.Handler) *fixture {
	server, err := Start(Options{Listen: "127.0.0.1:0", Dir: dir, SyncEvery: time.Minute, Log: slog.New(log)})
	natstest.Check(t, err)
	t.Cleanup(server.Close)
	return &fixture{Server: server, t: t, dir: dir, client: natstest.Connect(t, server.URL())}
}

func newFixture(t *testing.T, seed uint64) *fixture {
	s := startOn(t, t.TempDir(), slog.DiscardHandler)
	s.random = rand.New(rand.NewPCG(seed, 0))
	// With this limit its blocks have 32 kB. It is raised afterwards.
	config := natsjs.StreamConfig{Name: testStream, Subjects: []string{"in.*"}, MaxBytes: 100_000}
	s.stream = s.client.Make(config)
	config.MaxBytes = 1 << 30
	_, err := s.client.UpdateStream(t.Context(), config)
	natstest.Check(t, err)
	return s
}

// send stores messages of all sizes on up to so many subjects, some with headers.
func (s *fixture) send(messages, subjects int) {
	for range messages {
		s.sent++
		var options []natsjs.PublishOpt
		if s.random.IntN(2) == 0 {
			options = append(options, natsjs.WithMsgID(fmt.Sprint(s.sent)))
		}
		data := strings.Repeat("x", s.random.IntN(1<<s.random.IntN(15)))
		_, err := s.client.Publish(s.t.Context(), fmt.Sprint("in.", s.random.IntN(subjects)), []byte(data), options...)
		natstest.Check(s.t, err)
	}
}

func (s *fixture) purgeBefore(sequence int) {
	natstest.Check(s.t, s.stream.Purge(s.t.Context(), natsjs.WithPurgeSequence(uint64(sequence))))
}

// killed returns a copy of the folder as a kill would leave it, with an index that is out of date.
func (s *fixture) killed() string {
	dir := s.t.TempDir()
	natstest.Check(s.t, os.CopyFS(dir, os.DirFS(s.dir)))
	past := time.Now().Add(-time.Hour)
	_ = os.Chtimes(indexIn(dir), past, past) // There may be none.
	return dir
}

func indexIn(dir string) string {
	return filepath.Join(dir, "jetstream", "$G", "streams", testStream, "msgs", indexFile)
}

// contents is all that a client can learn of the stream.
func (s *fixture) contents() (all []any) {
	stream, err := s.client.Stream(s.t.Context(), testStream)
	natstest.Check(s.t, err)
	info, err := stream.Info(s.t.Context(), natsjs.WithSubjectFilter(">"), natsjs.WithDeletedDetails(true))
	natstest.Check(s.t, err)
	all = append(all, info.State)
	for sequence := range info.State.LastSeq + 2 {
		m, _ := stream.GetMsg(s.t.Context(), sequence+1) // It may be missing.
		all = append(all, m)
	}
	for i := range 5 {
		first, _ := stream.GetMsg(s.t.Context(), 1, natsjs.WithGetMsgSubject(fmt.Sprint("in.", i)))
		last, _ := stream.GetLastMsgForSubject(s.t.Context(), fmt.Sprint("in.", i))
		all = append(all, first, last)
	}
	return all
}

// recoverBothWays starts one server on a folder after a kill, and one as after a loss of power. It fails unless they have the
// same stream, and reports whether the first had it from a new index.
func recoverBothWays(t *testing.T, dir string) (isQuick bool) {
	other := t.TempDir()
	natstest.Check(t, os.CopyFS(other, os.DirFS(dir)))
	natstest.Check(t, os.WriteFile(filepath.Join(other, runningFile), []byte("an earlier boot"), 0o600))
	_ = os.Remove(indexIn(other)) // There may be none.
	slow := startOn(t, other, slog.DiscardHandler)
	if _, err := os.Stat(indexIn(other)); err == nil {
		t.Error("an index was made of files that another boot has left")
	}

	var log bytes.Buffer
	quick := startOn(t, dir, slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if got, want := quick.contents(), slow.contents(); !reflect.DeepEqual(got, want) {
		t.Errorf("the stream is\n%+v, and not\n%+v", got[0], want[0])
	}
	quick.Close()
	return log.Len() == 0
}

func TestANewIndexIsTheServersOwn(t *testing.T) {
	s := newFixture(t, 1)
	s.send(300, 1)
	s.Close()
	want, err := os.ReadFile(indexIn(s.dir))
	natstest.Check(t, err)
	natstest.Check(t, os.Remove(indexIn(s.dir)))
	natstest.Check(t, s.renewIndex(testStream))
	got, err := os.ReadFile(indexIn(s.dir))
	if err != nil || !bytes.Equal(got, want) || len(s.blocksOf(testStream)) < 3 {
		t.Errorf("%v: the index of %d blocks is\n%x, and not\n%x", err, len(s.blocksOf(testStream)), got, want)
	}
}

func TestAKilledServerFindsWhatAFullCheckWould(t *testing.T) {
	const rounds = 12
	s := newFixture(t, 2)
	quick := 0
	for round := range rounds {
		s.send(40, 5)
		s.purgeBefore(1 + 20*round + s.random.IntN(20))
		s.send(1+s.random.IntN(10), 5)
		if recoverBothWays(t, s.killed()) {
			quick++
		}
	}
	if quick < rounds*3/4 {
		t.Errorf("only %d of %d starts had a new index", quick, rounds)
	}
}

func TestAnUnusualStreamIsLeftToTheServer(t *testing.T) {
	cut := func(block, bytes int) func(*fixture) error {
		return func(s *fixture) error {
			blocks := s.blocksOf(testStream)
			path := blocks[(block+len(blocks))%len(blocks)]
			info, err := os.Stat(path)
			natstest.Check(t, err)
			return os.Truncate(path, max(0, info.Size()-int64(bytes)))
		}
	}
	for name, change := range map[string]func(*fixture) error{
		"a deleted message":   func(s *fixture) error { return s.stream.DeleteMsg(t.Context(), 50) },
		"an erased message":   func(s *fixture) error { return s.stream.SecureDeleteMsg(t.Context(), 50) },
		"the last one erased": func(s *fixture) error { return s.stream.SecureDeleteMsg(t.Context(), 100) },
		"no message":          func(s *fixture) error { return s.stream.Purge(t.Context()) },
		"a missing block":     func(s *fixture) error { return os.Remove(s.blocksOf(testStream)[1]) },
		"an empty block":      cut(-1, 1<<30),
		"a torn write":        cut(-1, 3),
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t, 3)
			s.send(100, 2)
			natstest.Check(t, change(s))
			if x, err := indexOf(s.blocksOf(testStream)); err == nil {
				t.Errorf("it has the index %+v", x)
			}
			recoverBothWays(t, s.killed())
		})
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(append([]byte{31, 0, 0, 0, 1, 20: 1, 22: 'a'}, make([]byte, checksumBytes)...))
	path := filepath.Join(f.TempDir(), "1.blk")
	f.Fuzz(func(t *testing.T, block []byte) {
		natstest.Check(t, os.WriteFile(path, block, 0o600))
		x, err := indexOf([]string{path})
		if err != nil {
			return
		}
		var messages uint64
		for _, subject := range x.subjects {
			messages += subject.messages
		}
		if b := x.blocks[0]; messages != b.last.sequence-b.first.sequence+1 || b.bytes > uint64(len(block)) {
			t.Errorf("%d bytes have %d messages and the index %+v", len(block), messages, b)
		}
	})
}
