package server

import (
	"slices"

	"labeltide/daemon/fault"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// On a backlog, serving waits while the learner takes a step. It spends that time on what no step changes: it parses the next
// messages, and prepares their texts.

const (
	// The most that is read ahead. It is more than a step has.
	aheadRecords, aheadBytes = 4 * handoff.BatchRecords, batchBytes
	// So much is read at a time, which is what an answer may wait for.
	chunkRecords, chunkBytes = 32, 64 << 10
)

// A readMessage has been parsed, and its texts are prepared.
type readMessage struct {
	size     int                // of its data
	records  []record.Record    // also those that could not be read
	prepared []learn.Prediction // one for each record, without an answer
}

// ahead is the first of the messages that wait for their answers.
type ahead struct {
	messages       []readMessage
	records, bytes int
	hasFailed      bool // on a message that is still to be answered

	// What they were read with.
	labels int
	rules  *learn.Rules
}

// follow drops what a model would have read differently.
func (a *ahead) follow(model *handoff.Snapshot) {
	if a.labels != len(model.Labels) || a.rules != model.Rules() {
		*a = ahead{labels: len(model.Labels), rules: model.Rules()}
	}
}

func (a *ahead) add(m readMessage) {
	a.messages = append(a.messages, m)
	a.records += len(m.records)
	a.bytes += m.size
}

// take returns the first message, if there is one.
func (a *ahead) take() (m readMessage, ok bool) {
	if len(a.messages) == 0 {
		a.hasFailed = false
		return m, false
	}
	m = a.messages[0]
	a.messages[0] = readMessage{}
	a.messages = a.messages[1:]
	a.records -= len(m.records)
	a.bytes -= m.size
	return m, true
}

func (a *ahead) isFull() bool {
	return a.hasFailed || max(a.records, len(a.messages)) >= aheadRecords || a.bytes >= aheadBytes
}

// WantsMore reports whether ReadAhead may have use for more messages than these.
func WantsMore(messages []*jetstream.Message) bool {
	bytes := 0
	for _, m := range messages {
		bytes += len(m.Data)
	}
	return len(messages) < aheadRecords && bytes < aheadBytes
}

// ReadAhead does a little of the work on the messages that Answer is to get next, and reports whether there was any.
func (a *Answerer) ReadAhead(messages []*jetstream.Message) bool {
	model := a.server.options.Link.Snapshot.Load()
	a.ahead.follow(model)
	unread := messages[len(a.ahead.messages):]
	if len(unread) == 0 || a.ahead.isFull() {
		return false
	}

	var (
		chunk   []readMessage
		records []record.Record
	)
	for size := 0; len(chunk) < min(len(unread), chunkRecords) && len(records) < chunkRecords && size < chunkBytes; {
		m := unread[len(chunk)]
		parsed := a.parser.Parse(m, len(model.Labels))
		chunk = append(chunk, readMessage{size: len(m.Data), records: parsed})
		records = append(records, parsed...)
		size += len(m.Data)
	}
	prepared := results.BatchOf(records)
	err := fault.Catch(func() error {
		model.Prepare(prepared)
		return nil
	})
	if err != nil { // Answer meets the same fault, and finds its record.
		a.ahead.hasFailed = true
		return false
	}
	for _, m := range chunk {
		m.prepared = slices.Clip(prepared[:len(m.records)])
		prepared = prepared[len(m.records):]
		a.ahead.add(m)
	}
	return true
}
