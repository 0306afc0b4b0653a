package jetstream

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/natstest"
	"labeltide/internal/slow"
)

// The client drops what exceeds 64 MiB of unread messages. A reader that is slower than the server must never be sent so much.
func TestADeepBacklogOfLargeMessagesDoesNotOverflowTheConnection(t *testing.T) {
	slow.Test(t)
	const messages, messageBytes = 2000, 75_000
	server := natstest.Start(t, "")
	client := natstest.Connect(t, server.URL)
	made := client.Make(natsjs.StreamConfig{Name: "IN", Subjects: []string{"in"}})
	client.Send("in", slices.Repeat([]string{strings.Repeat("x", messageBytes)}, messages)...)

	conn, err := Connect(Remote{URL: server.URL}, slog.New(slog.DiscardHandler))
	natstest.Check(t, err)
	defer conn.Close()
	stream, err := conn.Named(t.Context(), "IN")
	natstest.Check(t, err)
	source, err := stream.Source(t.Context(), "reader", Cursor{}, func(n uint64) { t.Error("a gap of", n) })
	natstest.Check(t, err)
	defer source.Close()

	queue := source.pull.queue
	for read := 0; read < messages; {
		natstest.Eventually(t, "the pull waits for its reader", func() bool {
			return queue.Full() || read+queue.Weight()/messageBytes == messages || conn.LastError() != nil
		})
		natstest.Eventually(t, "the server has sent all that was asked for", func() bool {
			natstest.Check(t, conn.Flush())
			consumer, err := made.Consumer(t.Context(), "reader")
			natstest.Check(t, err)
			return consumer.CachedInfo().NumWaiting == 0 || consumer.CachedInfo().NumPending == 0
		})
		natstest.Check(t, conn.Flush())
		if err := conn.LastError(); err != nil {
			t.Fatalf("after %d messages: %v", read, err)
		}
		arrived, err := source.Next(t.Context())
		natstest.Check(t, err)
		queue.Done(len(arrived) * messageBytes)
		for _, m := range arrived {
			read++
			if m.Sequence != uint64(read) {
				t.Fatalf("message %d came in place of %d", m.Sequence, read)
			}
		}
	}
}
