// Package peers lets the daemons that share a feed put a question to all the others, over plain NATS subjects.
package peers

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/ingest/jetstream"
)

const (
	// Each says so often that it is there. One that has been silent for longer than silence is not waited for.
	greetEvery, silence = time.Second, 5 * time.Second
	// One that has gone is missed for so long.
	memory = 24 * time.Hour

	senderHeader, kindHeader = "Labeltide-Peer", "Labeltide-Kind"
)

// The kinds of message.
const (
	arrival  = "arrival" // The others greet at once.
	greeting = "greeting"
	farewell = "farewell"
	question = "question"
	part     = "part" // of an answer
	lastPart = "last"
)

// An Answerer answers another daemon's question.
type Answerer func(ctx context.Context, question []byte) []byte

// A Group is one daemon's place among its peers. It is safe for concurrent use.
type Group struct {
	conn    *jetstream.Conn
	subject string
	name    string
	answer  Answerer

	stop func()
	work sync.WaitGroup

	mu    sync.Mutex
	heard map[string]time.Time // by name; a farewell counts as heard a silence ago
}

// Join enters the group of a subject. name tells this daemon from the others, also to people.
func Join(ctx context.Context, conn *jetstream.Conn, subject, name string, answer Answerer) (*Group, error) {
	g := &Group{conn: conn, subject: subject, name: name, answer: answer, heard: map[string]time.Time{}}
	inbox := make(chan *nats.Msg, 1024)
	subscription, err := conn.ChanSubscribe(subject, inbox)
	if err != nil {
		return nil, err
	}
	ctx, g.stop = context.WithCancel(ctx)
	g.work.Go(func() {
		g.listen(ctx, inbox)
		_ = subscription.Unsubscribe() // The connection may have closed.
	})
	return g, nil
}

// Leave returns once no question is being answered. A nil group has nothing to leave.
func (g *Group) Leave() {
	if g != nil {
		g.stop()
		g.work.Wait()
	}
}

func (g *Group) listen(ctx context.Context, inbox <-chan *nats.Msg) {
	ticker := time.NewTicker(greetEvery)
	defer ticker.Stop()
	g.say(arrival)
	for {
		select {
		case <-ctx.Done():
			g.say(farewell)
			return
		case <-ticker.C:
			g.say(greeting)
		case m := <-inbox:
			switch g.hear(m) {
			case arrival:
				g.say(greeting)
			case question:
				g.work.Go(func() { g.reply(m.Reply, g.answer(ctx, m.Data)) })
			}
		}
	}
}

func (g *Group) message(subject, kind string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{senderHeader: {g.name}, kindHeader: {kind}}}
}

// say leaves it to the others to notice if it is lost.
func (g *Group) say(kind string) {
	if g.conn.IsConnected() {
		_ = g.conn.PublishMsg(g.message(g.subject, kind, nil))
	}
}

// hear notes the sender of a message, and returns its kind unless it is this daemon's own.
func (g *Group) hear(m *nats.Msg) (kind string) {
	sender := m.Header.Get(senderHeader)
	if sender == g.name || sender == "" {
		return ""
	}
	kind = m.Header.Get(kindHeader)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.heard[sender] = time.Now()
	if kind == farewell {
		g.heard[sender] = time.Now().Add(-silence)
	}
	return kind
}

// reply sends an answer in as many parts as the server needs. The asker notices if the last does not come.
func (g *Group) reply(subject string, answer []byte) {
	for size := g.conn.MaxBody(); len(answer) > size; answer = answer[size:] {
		if g.conn.PublishMsg(g.message(subject, part, answer[:size])) != nil {
			return
		}
	}
	_ = g.conn.PublishMsg(g.message(subject, lastPart, answer))
}

// known returns the peers that are there, and those that are missed.
func (g *Group) known() (present, absent []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.heard, func(_ string, at time.Time) bool { return time.Since(at) > memory })
	for name, at := range g.heard {
		if time.Since(at) < silence {
			present = append(present, name)
		} else {
			absent = append(absent, name)
		}
	}
	return present, absent
}

// Ask returns the others' answers by their names, and names those that gave none. It waits for as long as ctx and they last.
func (g *Group) Ask(ctx context.Context, data []byte) (answers map[string][]byte, missing []string) {
	answers = map[string][]byte{}
	present, absent := g.known()
	if present != nil {
		_ = g.gather(ctx, data, slices.Clone(present), answers) // Whatever the cause, the rest are missing.
	}
	missing = slices.DeleteFunc(slices.Concat(present, absent), func(name string) bool { return answers[name] != nil })
	slices.Sort(missing)
	return answers, missing
}

func (g *Group) gather(ctx context.Context, data []byte, awaited []string, answers map[string][]byte) error {
	subscription, err := g.conn.SubscribeSync(g.conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // The connection may have closed.
	if err := subscription.SetPendingLimits(-1, -1); err != nil {
		return err
	}
	m := g.message(g.subject, question, data)
	m.Reply = subscription.Subject
	if err := g.conn.PublishMsg(m); err != nil {
		return err
	}
	begun := map[string][]byte{}
	for len(awaited) > 0 && ctx.Err() == nil && subscription.IsValid() {
		if m, err := subscription.NextMsg(100 * time.Millisecond); err == nil {
			sender := m.Header.Get(senderHeader)
			begun[sender] = append(begun[sender], m.Data...)
			if m.Header.Get(kindHeader) == lastPart {
				answers[sender] = begun[sender]
			}
		}
		present, _ := g.known()
		awaited = slices.DeleteFunc(awaited, func(name string) bool { return answers[name] != nil || !slices.Contains(present, name) })
	}
	return ctx.Err()
}
