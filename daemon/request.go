package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
)

// shapeHeader marks a message that `labeltide send` wrote, in the default shape whatever the feed's is.
const shapeHeader = "Labeltide-Shape"

// explainHeader asks for the words behind each of a message's results.
const explainHeader = "Labeltide-Explain"

type messageParser struct {
	own, standard *ingest.Parser
	idHeader      string
}

func newMessageParser(input *config.Input) *messageParser {
	return &messageParser{
		own: ingest.NewParser(input.Shape, input.Format), idHeader: input.IDHeader,
		standard: ingest.NewParser(ingest.DefaultShape(), ingest.FormatAuto),
	}
}

func (p *messageParser) parse(m *ingest.Message) []ingest.Record {
	id, parser, explain := strconv.FormatUint(m.Sequence, 10), p.own, false
	for name, values := range m.Header {
		switch {
		case name == shapeHeader:
			parser = p.standard
		case strings.EqualFold(name, explainHeader):
			explain = true
		case strings.EqualFold(name, p.idHeader) && len(values) > 0 && values[0] != "":
			id = values[0]
		}
	}
	records := parser.Parse(m.Data, id)
	for i := 0; explain && i < len(records); i++ {
		records[i].Explain = true
	}
	return records
}

// classify answers a request. Nothing is stored or learned.
func (f *feed) classify(ctx context.Context, header nats.Header, data []byte) ([]byte, error) {
	began, model := time.Now(), f.model.Load()
	records := newMessageParser(&f.Input).parse(&ingest.Message{Cursor: ingest.Cursor{Sequence: 1}, Header: header, Data: data})
	if !slices.ContainsFunc(records, func(r ingest.Record) bool { return r.Err == nil }) {
		return nil, fmt.Errorf("line %d: %w", records[0].Line, records[0].Err)
	}
	predictions := batchOf(records)
	if err := kernels.Guard(func() error { return f.predict(ctx, model, predictions, began) }); err != nil {
		return nil, unavailable{err}
	}
	reply := model.appendResults(nil, records, predictions)
	f.metrics.requests.Add(float64(len(records)))
	f.metrics.requestLatency.Observe(time.Since(began).Seconds())
	return reply, nil
}

// An unavailable error is the model's fault, not the request's.
type unavailable struct{ error }

func statusOf(err error) int {
	if _, is := errors.AsType[unavailable](err); is {
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}
