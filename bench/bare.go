package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/embedded"
	"labeltide/ingest/jetstream"
)

const (
	token                       = "bench"
	inSubject, outSubject       = "labeltide.in.default", "labeltide.out.default"
	inStream, outStream, reader = "LABELTIDE_IN_default", "LABELTIDE_OUT_default", "labeltide-default"
)

// embed starts the daemon's embedded server on a state folder.
func embed(dir string, syncEvery time.Duration) (*embedded.Server, natsjs.JetStream) {
	s := must(embedded.Start(embedded.Options{
		Listen: "127.0.0.1:0", Dir: filepath.Join(dir, "nats"), Token: token, SyncEvery: syncEvery, Log: slog.Default(),
	}))
	return s, must(natsjs.New(must(nats.Connect("", nats.InProcessServer(s), nats.Token(token)))))
}

// bareLoop does the least that keeps the delivery promise: it consumes, publishes a fixed result, waits until that is
// stored, and acknowledges. Like the daemon, it works in batches with one acknowledgement each.
func bareLoop(dir string, syncEvery time.Duration) {
	s, js := embed(dir, syncEvery)
	must(js.CreateStream(background, natsjs.StreamConfig{Name: outStream, Subjects: []string{outSubject}}))
	consumer := must(js.CreateConsumer(background, inStream, natsjs.ConsumerConfig{
		Durable: reader, AckPolicy: natsjs.AckAllPolicy, MaxAckPending: 8192,
	}))
	check(os.WriteFile(filepath.Join(dir, "addresses.json"), fmt.Appendf(nil, `{"nats": %q}`, s.URL()), 0o600))
	arrived := make(chan natsjs.Msg, 1024)
	must(consumer.Consume(func(m natsjs.Msg) { arrived <- m }, natsjs.PullMaxMessages(1024)))
	var futures []natsjs.PubAckFuture
	for m := range arrived {
		sequence := must(m.Metadata()).Sequence.Stream
		result := fmt.Appendf(nil, `{"id":"%d","label":"positive","confidence":0.5000,`+
			`"scores":{"negative":0.5000,"positive":0.5000},"snapshot":1,"by":"student"}`, sequence)
		futures = append(futures, must(js.PublishMsgAsync(jetstream.NewMessage(outSubject, fmt.Sprint(sequence), result))))
		if len(arrived) > 0 && len(futures) < 512 {
			continue
		}
		for _, future := range futures {
			<-future.Ok()
		}
		futures = futures[:0]
		check(m.Ack())
	}
}
