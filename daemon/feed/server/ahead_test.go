package server

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"labeltide/daemon/config"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/learn"
	"labeltide/learn/text"
)

// idle is a method that only prepares texts, and panics over one.
type idle struct{ learn.Method }

type idleModel struct{ learn.Model }

func (idle) Model() learn.Model         { return idleModel{} }
func (idle) Stats() (none learn.Stats)  { return none }
func (idle) Damping() learn.Damping     { return nil }
func (idle) Sharpness() float32         { return 1 }
func (idleModel) Voters() (no []string) { return nil }

func (idleModel) Prepare(batch []learn.Prediction) {
	if slices.ContainsFunc(batch, func(p learn.Prediction) bool { return p.Text == "fatal" }) {
		panic("fatal")
	}
}

// answererOf returns one that can only read, and a function that changes the rules of its model.
func answererOf() (a *Answerer, setRules func(*learn.Rules) *handoff.Snapshot) {
	feed := config.NewFeed("default")
	link := handoff.NewLink(feed.Lead)
	engine := learn.NewEngine(idle{}, []string{"a", "b"}, 1, 0)
	a = &Answerer{server: New(Options{Config: feed, Link: link}), parser: streams.NewParser(&feed.Input)}
	return a, func(rules *learn.Rules) *handoff.Snapshot {
		engine.SetRules(rules)
		link.Snapshot.Store(&handoff.Snapshot{Model: &results.Model{Snapshot: engine.Snapshot()}})
		return link.Snapshot.Load()
	}
}

// messagesOf returns some in which a broken record lies between two sound ones.
func messagesOf(n int) (messages []*jetstream.Message) {
	for i := range n {
		data := fmt.Appendf(nil, "{\"text\":\"a fine day %d\"}\n{oops\n{\"text\":\"a dull night %d\"}", i, i)
		messages = append(messages, &jetstream.Message{Cursor: jetstream.Cursor{Sequence: uint64(i + 1)}, Data: data})
	}
	return messages
}

func readAllAhead(a *Answerer, messages []*jetstream.Message) {
	for more := true; more; {
		more = a.ReadAhead(messages)
	}
}

// readAll reads the messages batch by batch. It fails unless each text that was prepared is as the model would have it, and
// returns their number.
func readAll(t *testing.T, a *Answerer, model *handoff.Snapshot, messages []*jetstream.Message) (prepared int) {
	for len(messages) > 0 {
		a.read(messages, 50, model)
		b := &a.batch
		want := results.BatchOf(b.records[:len(b.prepared)])
		model.Prepare(want)
		for i := range want {
			if !reflect.DeepEqual(b.prepared[i], want[i]) {
				t.Fatalf("%+v was prepared in place of %+v", b.prepared[i], want[i])
			}
		}
		if want := fmt.Sprint(messages[0].Sequence, ".1"); b.records[0].ID != want {
			t.Fatalf("a batch starts with %s, and not %s", b.records[0].ID, want)
		}
		prepared += len(b.prepared)
		messages = messages[len(b.messages):]
	}
	return prepared
}

func TestReadingAheadIsBoundedAndKeepsEachTextWithItsRecord(t *testing.T) {
	a, setRules := answererOf()
	model := setRules(nil)
	messages := messagesOf(aheadRecords)
	readAllAhead(a, messages)
	if n := readAll(t, a, model, messages); n < aheadRecords/2 || n > aheadRecords {
		t.Errorf("%d texts were prepared", n)
	}
}

func TestAWordThatIsBannedMeanwhileLeavesWhatWasReadAhead(t *testing.T) {
	a, setRules := answererOf()
	setRules(nil)
	messages := messagesOf(100)
	readAllAhead(a, messages)
	word, err := learn.RuleWord("fine")
	if err != nil {
		t.Fatal(err)
	}
	readAll(t, a, setRules(learn.NewRules(map[text.Token]int{word: learn.Banned})), messages)
}

func TestReadingAheadStopsAtAPanicAndGoesOnAfterIt(t *testing.T) {
	a, setRules := answererOf()
	model := setRules(nil)
	messages := messagesOf(200)
	messages[60].Data = []byte("fatal")
	readAllAhead(a, messages)
	if n := readAll(t, a, model, messages[:100]); n == 0 || n > 2*60 {
		t.Errorf("%d texts were prepared before the panic", n)
	}
	readAllAhead(a, messages[100:])
	if n := readAll(t, a, model, messages[100:]); n != 2*100 {
		t.Errorf("%d texts were prepared after it", n)
	}
}
