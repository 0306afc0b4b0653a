package asking_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/feed/asking"
	"labeltide/daemon/feed/streams"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/natstest"
	"labeltide/state"
)

// newDesk has an ask for each letter, whose id and text it is.
func newDesk(t *testing.T, letters string, now *time.Time) (*asking.Desk, *state.Feed) {
	server := natstest.Start(t, "")
	conn, err := jetstream.Connect(jetstream.Remote{URL: server.URL}, slog.Default())
	natstest.Check(t, err)
	t.Cleanup(conn.Close)
	store, err := state.Open(t.TempDir())
	natstest.Check(t, err)
	t.Cleanup(func() { natstest.Check(t, store.Close()) })

	all := config.Default()
	feed := all.Feeds[config.DefaultFeed]
	s := streams.New(feed, streams.NewPlan(all, feed, nil), slog.Default())
	natstest.Check(t, s.Attach(t.Context(), conn))
	for letter := range strings.SplitSeq(letters, "") {
		natstest.Check(t, s.PublishAsks(t.Context(), []wire.Ask{{ID: letter, Text: letter}}))
	}
	return asking.NewDesk(asking.Options{
		Config:      feed,
		Store:       store.Feed(feed.Name),
		Streams:     s,
		Erasures:    func() uint64 { return 0 },
		SharedBoard: func() asking.Board { return nil },
		Now:         func() time.Time { return *now },
	}), store.Feed(feed.Name)
}

func TestATextStaysWithItsLabellerUntilItIsLabelledSkippedOrLeft(t *testing.T) {
	now := time.Unix(1e9, 0)
	desk, store := newDesk(t, "abcdef", &now)
	expect := func(c wire.Claim, want string) {
		t.Helper()
		reply, err := desk.Claim(t.Context(), c)
		natstest.Check(t, err)
		got := ""
		for _, ask := range reply.Asks {
			got += ask.ID
		}
		if got != want {
			t.Errorf("%+v got %q, want %q", c, got, want)
		}
	}
	expect(wire.Claim{Labeller: "ada", Count: 2}, "fe")
	expect(wire.Claim{Labeller: "bo", Count: 2}, "dc")
	expect(wire.Claim{Labeller: "bo", Skip: []string{"f"}}, "dc") // It is not his to give back.
	expect(wire.Claim{Labeller: "ada", Count: 1, Skip: []string{"e"}}, "b")
	expect(wire.Claim{Labeller: "bo", Count: 1}, "e")

	_, err := store.PutLabels([]state.Label{{Text: "b", Label: "yes", Time: 1}})
	natstest.Check(t, err)
	now = now.Add(asking.HoldTime - time.Second)
	expect(wire.Claim{Labeller: "ada"}, "f")
	now = now.Add(2 * time.Second)
	expect(wire.Claim{Labeller: "ada", Count: 9}, "dca")
	expect(wire.Claim{Labeller: "bo", Count: 9}, "e")
}
