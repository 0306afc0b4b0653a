package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/natstest"
	"labeltide/learn/learntest"
)

// thorough picks the number for `make crash-test`, or the quick one.
func thorough[T any](quick, full T) T {
	if os.Getenv("LABELTIDE_TEST_THOROUGH") != "" {
		return full
	}
	return quick
}

const perMessage = 20

// pauseOfLoad is the time between two messages. Under the race detector daemons are several times slower.
func pauseOfLoad() time.Duration {
	build, _ := debug.ReadBuildInfo()
	if build != nil && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 150 * time.Millisecond
	}
	return 15 * time.Millisecond
}

// A load is a user's program that publishes texts and labels all the time, and notes which were accepted. Like a careful
// one, it sends a message again, with the same id, until it is confirmed.
type load struct {
	*testing.T
	client           *natstest.Client
	messages, labels atomic.Int64
	stop             func()
}

func startLoad(t *testing.T, url string, options ...nats.Option) *load {
	l := &load{T: t, client: natstest.Connect(t, url, options...)}
	l.resume()
	return l
}

func (l *load) resume() {
	ctx, cancel := context.WithCancel(l.Context())
	var running sync.WaitGroup
	l.stop = func() { cancel(); running.Wait() }
	l.Cleanup(l.stop)
	publish := func(subject, id, body string) bool {
		for ; l.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			attempt, cancel := context.WithTimeout(l.Context(), time.Second)
			_, err := l.client.Publish(attempt, subject, []byte(body), jetstream.WithMsgID(id))
			if cancel(); err == nil {
				return true
			}
		}
		return false
	}
	pause := pauseOfLoad()
	running.Go(func() {
		for stream := learntest.NewStream(2, uint64(l.messages.Load())); ctx.Err() == nil; time.Sleep(pause) {
			n, body := l.messages.Load(), "{\"no\": \"text\"}\n"
			for i, e := range stream.Take(perMessage) {
				body += fmt.Sprintf("{\"id\":\"%d.%d\",\"text\":%q}\n", n, i, e.Text)
			}
			if publish("labeltide.in.default", fmt.Sprint(n), body) {
				l.messages.Add(1)
			}
			label := fmt.Sprintf(`{"text":"%s %d","label":%q}`, stream.Text(int(n/5%2)), n, []string{"negative", "positive"}[n/5%2])
			if n%5 == 0 && publish("labeltide.labels.default", fmt.Sprint(n), label) {
				l.labels.Add(1)
			}
		}
	})
}

// flows waits until some more has been accepted.
func (l *load) flows() {
	l.Helper()
	from := l.messages.Load()
	natstest.Eventually(l, "input is accepted", func() bool { return l.messages.Load() > from+10 })
}

// verify stops the load. Every record must have a result or a dead letter, and be learned once, as must every label.
func (l *load) verify(p *process) {
	l.Helper()
	l.stop()
	messages, labels := int(l.messages.Load()), int(l.labels.Load())
	p.awaitLearned(messages*perMessage, labels)
	if s, _ := p.ready().status(); s.Learned != uint64(messages*perMessage) || s.TrueLabels != uint64(labels) {
		l.Errorf("learned %d records and %d labels, of %d and %d", s.Learned, s.TrueLabels, messages*perMessage, labels)
	}
	if stored := strings.Count(mustInvoke(l.T, "", "labels", "export", "--state", p.state), "\n"); stored != labels {
		l.Errorf("%d labels are stored, of %d", stored, labels)
	}
	for stream, each := range map[string]int{"LABELTIDE_OUT_default": perMessage, "LABELTIDE_DEAD_default": 1} {
		different := map[string]bool{}
		for _, line := range l.client.Lines(stream, messages*each) {
			if id := line.Get("id"); each == 1 {
				different[line.MessageID] = true
			} else {
				different[id] = true
			}
		}
		if len(different) != messages*each {
			l.Errorf("%s has %d records, of %d", stream, len(different), messages*each)
		}
	}
	l.Logf("%d records and %d labels", messages*perMessage, labels)
}

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}

// freeAddress is below the ports that the kernel hands out, so it stays free while its server is down.
func freeAddress(t *testing.T) string {
	for {
		address := fmt.Sprint("127.0.0.1:", 10000+(os.Getpid()*64+int(lastPort.Add(1)))%20000)
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); err == nil {
			check(t, listener.Close())
			return address
		}
	}
}

var lastPort atomic.Int32

// A cable carries connections to servers. While it is locked, nothing passes.
type cable struct{ sync.RWMutex }

type cableEnd struct {
	*cable
	net.Conn
}

func (e cableEnd) Write(p []byte) (int, error) {
	e.RLock()
	e.RUnlock() //nolint:staticcheck // it only waits
	return e.Conn.Write(p)
}

// to returns the URL that reaches a server through the wire.
func (w *cable) to(t *testing.T, address string) string {
	listener := listen(t)
	t.Cleanup(func() { listener.Close() })
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(struct{ io.Writer }{cableEnd{w, to}}, from)
		to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err != nil {
				near.Close()
			} else {
				go carry(far, near)
				go carry(near, far)
			}
		}
	}()
	return "nats://" + listener.Addr().String()
}
