package streams

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/fault"
	"labeltide/ingest/deadletter"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/text"
	"labeltide/state"
)

// Headers that labeltide reads.
const (
	// ShapeHeader marks a message that `labeltide send` wrote, in the default shape whatever the feed's is.
	ShapeHeader = "Labeltide-Shape"
	// ExplainHeader asks for the words behind each of a message's results.
	ExplainHeader = "Labeltide-Explain"
	// ViaHeader carries the caller of a message that came over HTTP.
	ViaHeader = "Labeltide-Via"
)

// A Parser splits a feed's input messages into records. One goroutine uses it at a time.
type Parser struct {
	own, sent *record.Parser
	idHeader  string
}

// NewParser returns one for a feed's input.
func NewParser(input *config.Input) *Parser {
	return &Parser{own: record.NewParser(input.Shape, input.Format), sent: record.NewSentParser(), idHeader: input.IDHeader}
}

// Parse returns a message's records, for a feed with so many labels. Those that could not be read have their Err set.
func (p *Parser) Parse(m *jetstream.Message, labels int) []record.Record {
	parser := p.own
	id := strconv.FormatUint(m.Sequence, 10)
	explain := false
	for name, values := range m.Header {
		switch {
		case name == ShapeHeader:
			parser = p.sent
		case strings.EqualFold(name, ExplainHeader):
			explain = true
		case strings.EqualFold(name, p.idHeader) && len(values) > 0 && values[0] != "":
			id = values[0]
		}
	}
	parser.Most = record.MostRecords(labels)
	records := parse(parser, m.Data, id)
	for i := 0; explain && i < len(records); i++ {
		records[i].Explain = true
	}
	return records
}

// ParseLabels returns the records of a message of true labels.
func ParseLabels(data []byte) []record.Record { return parse(record.NewLabelParser(), data, "") }

// parse makes a message that it panics over one record that could not be read.
func parse(parser *record.Parser, data []byte, id string) (records []record.Record) {
	err := fault.Catch(func() error {
		records = parser.Parse(data, id)
		return nil
	})
	if err != nil {
		return []record.Record{{Line: 1, Err: err, Raw: string(data)}}
	}
	return records
}

// DeadLetters returns the messages that report some records of a message.
func (s *Streams) DeadLetters(m *jetstream.Message, records []record.Record) (messages []*nats.Msg) {
	for i := range records {
		if r := &records[i]; r.Raw == "" {
			r.Raw = strings.TrimSpace(string(record.AppendRecord(nil, r)))
		}
	}
	for _, letter := range deadletter.For(m, records, s.Get().Dead.MaxBody()) {
		id := fmt.Sprint(s.feed.Name, "/", m.Cursor, "/dead/", letter.Line)
		messages = append(messages, jetstream.NewMessage(s.feed.Subjects.Dead, id, letter.Encode()))
	}
	return messages
}

// PublishEvent does nothing before the feed has attached.
func (s *Streams) PublishEvent(ctx context.Context, event []byte) error {
	set := s.Get()
	if set == nil {
		return nil
	}
	return set.Conn.Store(ctx, jetstream.NewMessage(s.feed.Subjects.Events, nuid.Next(), event))
}

// AskMessage returns the message that offers a text for labelling, or nil if the stream would not take it.
func (s *Streams) AskMessage(ask *wire.Ask) *nats.Msg {
	data, err := json.Marshal(ask)
	if err != nil || len(data) > s.Get().Ask.MaxBody() {
		return nil
	}
	example := learn.Example{Text: ask.Text, Target: ask.Target}
	id := fmt.Sprint(s.feed.Name, "/ask/", text.Key(example.Whole()))
	if ask.Sample != nil { // A text counts in the sample as often as it is drawn.
		id += fmt.Sprint("/", state.RecordKey(ask.Sample.ID, ask.Sample.Time))
	}
	return jetstream.NewMessage(s.feed.Subjects.Ask, id, data)
}

// PublishAsks offers texts for labelling.
func (s *Streams) PublishAsks(ctx context.Context, asks []wire.Ask) error {
	var messages []*nats.Msg
	for i := range asks {
		if m := s.AskMessage(&asks[i]); m != nil {
			messages = append(messages, m)
		}
	}
	if messages == nil {
		return nil
	}
	return s.Get().Conn.Store(ctx, messages...)
}
