package server

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/config"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// A batch is labelled by one snapshot, and acknowledged together.
type batch struct {
	messages []*jetstream.Message
	// The records that could be read. Message i has those up to ends[i].
	records     []record.Record
	ends        []int
	prepared    []learn.Prediction // for the first records, which were read ahead
	predictions []learn.Prediction
	dead        map[int][]record.Record // by message
	results     []*nats.Msg
}

// reset keeps the memory, and lets go of the texts.
func (b *batch) reset() {
	clear(b.messages)
	clear(b.records)
	clear(b.prepared)
	b.messages = b.messages[:0]
	b.records = b.records[:0]
	b.prepared = b.prepared[:0]
	b.ends = b.ends[:0]
	b.predictions = nil
	b.dead = nil
}

func (b *batch) add(m *jetstream.Message, records []record.Record) {
	for i := range records {
		if records[i].Err == nil {
			b.records = append(b.records, records[i])
		} else {
			b.addDead(len(b.messages), records[i])
		}
	}
	b.messages = append(b.messages, m)
	b.ends = append(b.ends, len(b.records))
}

// addPrepared is add for a message that was read ahead, as all before it were.
func (b *batch) addPrepared(m *jetstream.Message, records []record.Record, prepared []learn.Prediction) {
	b.add(m, records)
	for i := range records {
		if records[i].Err == nil {
			b.prepared = append(b.prepared, prepared[i])
		}
	}
}

func (b *batch) addDead(message int, r record.Record) {
	if b.dead == nil {
		b.dead = map[int][]record.Record{}
	}
	b.dead[message] = append(b.dead[message], r)
}

func (b *batch) span(message int) (from, to int) {
	if message > 0 {
		from = b.ends[message-1]
	}
	return from, b.ends[message]
}

func (b *batch) of(message int) ([]record.Record, []learn.Prediction) {
	from, to := b.span(message)
	return b.records[from:to], b.predictions[from:to]
}

// setAside makes a dead letter of each record that fails a test.
func (b *batch) setAside(test func(*record.Record) error) {
	tested := batch{dead: b.dead}
	for i, m := range b.messages {
		from, to := b.span(i)
		records := slices.Clone(b.records[from:to])
		for j := range records {
			records[j].Err = test(&records[j])
		}
		tested.add(m, records)
	}
	*b = tested
}

// writeResults makes one message of each message's results. With a subject per label each record gets its own, for each of its
// labels. Results that exceed the limit on a message are split.
func (b *batch) writeResults(feed *config.Feed, model *handoff.Snapshot, limit int) {
	clear(b.results)
	b.results = b.results[:0]
	perLabel := strings.Contains(feed.Output.Subject, config.LabelToken)
	for i := range b.messages {
		b.writeResultsOf(i, feed.Name, model, perLabel, limit)
	}
}

func (b *batch) writeResultsOf(message int, feed string, model *handoff.Snapshot, perLabel bool, limit int) {
	records, predictions := b.of(message)
	wholeID := feed + "/" + b.messages[message].String()
	body := make([]byte, 0, min(limit, len(records)*(128+24*len(model.Labels))))
	from := 0 // the first record in body

	// A part's id names its records. A repeat after a crash may come from another snapshot and be divided differently, and
	// JetStream must not take it for what it already has.
	send := func(to, size int) {
		id := wholeID
		if to-from < len(records) {
			id += "/" + strconv.Itoa(from) + "-" + strconv.Itoa(to)
		}
		if size > 0 {
			b.results = append(b.results, jetstream.NewMessage(model.Subject(&predictions[from]), id, body[:size:size]))
		}
		if size > 0 && perLabel {
			for _, subject := range model.FurtherSubjects(&predictions[from]) {
				b.results = append(b.results, jetstream.NewMessage(subject, id+"/"+subject, body[:size:size]))
			}
		}
		body = body[size:]
		from = to
	}
	for i := range records {
		before := len(body)
		body = model.Append(body, records[i:i+1], predictions[i:i+1])
		if len(body)-before > limit {
			body = body[:before]
			tooLarge := records[i]
			tooLarge.Err = errors.New("the result exceeds the server's limit on a message")
			b.addDead(message, tooLarge)
		}
		if len(body) > limit {
			send(i, before)
		}
		if perLabel || i == len(records)-1 {
			send(i+1, len(body))
		}
	}
}

func (b *batch) deadLetters(s *streams.Streams) (letters []*nats.Msg) {
	for i := 0; b.dead != nil && i < len(b.messages); i++ {
		letters = append(letters, s.DeadLetters(b.messages[i], b.dead[i])...)
	}
	return letters
}

func (b *batch) countDead() (n int) {
	for _, records := range b.dead {
		n += len(records)
	}
	return n
}

func (b *batch) served() []handoff.Served {
	served := make([]handoff.Served, len(b.messages))
	for i, m := range b.messages {
		records, predictions := b.of(i)
		served[i] = handoff.NewServed(m, records, predictions)
	}
	return served
}
