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
	"github.com/nats-io/nats.go/micro"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/learn"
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
	records := newMessageParser(&f.Input).parse(&ingest.Message{Cursor: ingest.Cursor{Sequence: 1}, Header: header, Data: data})
	if !slices.ContainsFunc(records, func(r ingest.Record) bool { return r.Err == nil }) {
		return nil, fmt.Errorf("line %d: %w", records[0].Line, records[0].Err)
	}
	predictions := batchOf(records)
	model, err := f.answerRequest(ctx, predictions)
	if err != nil {
		return nil, err
	}
	return model.appendResults(nil, records, predictions), nil
}

func (f *feed) answerRequest(ctx context.Context, batch []learn.Prediction) (*model, error) {
	began, model := time.Now(), f.model.Load()
	if err := kernels.Guard(func() error { return f.predict(ctx, model, batch, began) }); err != nil {
		return nil, unavailable{err}
	}
	f.metrics.requests.Add(float64(len(batch)))
	f.metrics.requestLatency.Observe(time.Since(began).Seconds())
	return model, nil
}

// An unavailable error is the model's fault, not the request's.
type unavailable struct{ error }

func statusOf(err error) int {
	if _, is := errors.AsType[unavailable](err); is {
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// answerRequests offers each feed as an endpoint of a NATS micro service.
func (d *daemon) answerRequests(ctx context.Context, conn *ingest.Conn) (micro.Service, error) {
	began := time.Now()
	service, err := micro.AddService(conn.Conn, micro.Config{Name: "labeltide", Version: Version, Description: "Labels texts"})
	for _, f := range d.feeds() {
		if err != nil {
			break
		}
		err = service.AddEndpoint(f.Name, micro.HandlerFunc(func(request micro.Request) {
			reply, err := f.classify(ctx, nats.Header(request.Headers()), request.Data())
			if err == nil && len(reply) > conn.MaxBody() {
				err = errors.New("the reply would exceed the server's limit on a message: send fewer records")
			}
			// A requester that has gone away needs no answer.
			if err != nil {
				_ = request.Error(strconv.Itoa(statusOf(err)), err.Error(), errorBody(err))
			} else {
				_ = request.Respond(reply)
			}
		}), micro.WithEndpointSubject(f.Subjects.Classify))
	}
	if err == nil && conn.Flush() == nil {
		time.Sleep(10 * time.Millisecond) // The server's refusals reach us on another goroutine.
		err = conn.Denied(began)
	}
	return service, err
}
