package embedded

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/natstest"
)

func TestWipingLeavesEveryLiveMessageAndNoOther(t *testing.T) {
	dir := t.TempDir()
	s, err := Start(Options{Listen: "127.0.0.1:0", Dir: dir, SyncEvery: time.Minute, Log: slog.New(slog.DiscardHandler)})
	natstest.Check(t, err)
	defer s.Close()
	c := natstest.Connect(t, s.URL())
	for _, name := range []string{"LABELTIDE_SOME", "LABELTIDE_ALL"} {
		stream := c.Make(natsjs.StreamConfig{Name: name, Subjects: []string{name}})
		for i := 1; i <= 10; i++ {
			_, err := c.Publish(t.Context(), name, fmt.Appendf(nil, `{"n":"%s-%02d"}`, name, i), natsjs.WithMsgID(fmt.Sprint(i)))
			natstest.Check(t, err)
		}
		natstest.Check(t, stream.SecureDeleteMsg(t.Context(), 2))
		natstest.Check(t, stream.SecureDeleteMsg(t.Context(), 8))
		natstest.Check(t, stream.Purge(t.Context(), natsjs.WithPurgeSequence(map[string]uint64{"LABELTIDE_SOME": 7, "LABELTIDE_ALL": 11}[name])))
	}
	is := func(data string) func(Remnant) bool { return func(r Remnant) bool { return string(r.Data) == data } }
	for data, want := range map[string]bool{`{"n":"LABELTIDE_SOME-07"}`: false, `{"n":"LABELTIDE_SOME-06"}`: true} {
		if found, err := s.WipeIf(is(data)); err != nil || found != want {
			t.Fatal(data, found, err)
		}
	}
	if found, err := s.WipeIf(func(Remnant) bool { return true }); found || err != nil {
		t.Error("some are left:", err)
	}

	// Without its index the server reads the blocks, as after a crash.
	s.shutDown()
	natstest.Check(t, os.Remove(filepath.Join(s.streamsDir(), "LABELTIDE_SOME", "msgs", "index.db")))
	natstest.Check(t, s.startAgain())
	c = natstest.Connect(t, s.URL())
	c.Send("LABELTIDE_SOME", `{"n":"later"}`)
	c.Send("LABELTIDE_ALL", `{"n":"later"}`)
	if got := natstest.Column(c.Lines("LABELTIDE_SOME", 4), "n"); got != "LABELTIDE_SOME-07 LABELTIDE_SOME-09 LABELTIDE_SOME-10 later" {
		t.Error(got)
	}
	if state := c.Info("LABELTIDE_ALL").State; state.FirstSeq != 11 || state.Msgs != 1 {
		t.Errorf("%+v", state)
	}
}

func FuzzBlock(f *testing.F) {
	record := binary.LittleEndian.AppendUint32(nil, 40|hasHeaders)
	record = binary.LittleEndian.AppendUint64(record, 1)
	f.Add(append(record, make([]byte, 50)...), uint64(2))
	f.Fuzz(func(t *testing.T, block []byte, first uint64) {
		kept, remnants, _ := cutRemnants(block, start{first, time.Now()})
		if len(kept) > len(block) || (len(remnants) == 0) != bytes.Equal(kept, block) {
			t.Errorf("%d bytes became %d and %d remnants", len(block), len(kept), len(remnants))
		}
	})
}
