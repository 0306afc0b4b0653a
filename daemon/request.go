package daemon

import (
	"cmp"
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

func (p *messageParser) parse(m *ingest.Message, labels int) []ingest.Record {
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
	parser.Most = ingest.MostRecords(labels)
	records := parser.Parse(m.Data, id)
	for i := 0; explain && i < len(records); i++ {
		records[i].Explain = true
	}
	return records
}

// classify answers a request. Nothing is stored or learned.
func (f *feed) classify(ctx context.Context, header nats.Header, data []byte) (reply []byte, err error) {
	err = f.gate.work(ctx, func() error {
		m := &ingest.Message{Cursor: ingest.Cursor{Sequence: 1}, Header: header, Data: data}
		records := newMessageParser(&f.Input).parse(m, len(f.model.Load().Labels))
		if !slices.ContainsFunc(records, func(r ingest.Record) bool { return r.Err == nil }) {
			return fmt.Errorf("line %d: %w", records[0].Line, records[0].Err)
		}
		predictions := batchOf(records)
		model, err := f.answerRequest(ctx, predictions)
		if err == nil {
			reply = model.appendResults(nil, records, predictions)
		}
		return err
	})
	return reply, err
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
	} else if errors.Is(err, errBusy) {
		return http.StatusTooManyRequests
	}
	return http.StatusBadRequest
}

// reply answers a costly request on another goroutine, so that those behind it are answered, or refused, at once.
func (f *feed) reply(ctx context.Context, request micro.Request, conn *ingest.Conn) {
	const small = 4 << 10
	header, data, model := nats.Header(request.Headers()), request.Data(), f.model.Load()
	answer := func() ([]byte, error) {
		reply, err := f.classify(ctx, header, data)
		if err == nil && len(reply) > conn.MaxBody() {
			err = errors.New("the reply would exceed the server's limit on a message: send fewer records")
		}
		return reply, err
	}
	leave, err := f.gate.enter(len(data))
	if _, isEncoder := model.Model().(learn.Encoder); err == nil && (isEncoder || model.Teachers != nil || len(data) > small || f.gate.isBusy()) {
		m := &nats.Msg{Subject: request.Reply()} // The service reads its request once this returns.
		go func() {
			defer leave()
			if m.Data, err = answer(); err != nil {
				m.Data, m.Header = errorBody(err), nats.Header{micro.ErrorHeader: {err.Error()}, micro.ErrorCodeHeader: {strconv.Itoa(statusOf(err))}}
			}
			_ = conn.PublishMsg(m)
		}()
		return
	}
	var reply []byte
	if err == nil {
		defer leave()
		reply, err = answer()
	}
	// A requester that has gone away needs no answer.
	if err != nil {
		_ = request.Error(strconv.Itoa(statusOf(err)), err.Error(), errorBody(err))
	} else {
		_ = request.Respond(reply)
	}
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
			cmp.Or(d.feed(f.Name), f).reply(ctx, request, conn) // A reload may have replaced it.
		}), micro.WithEndpointSubject(f.Subjects.Classify))
	}
	if err == nil && conn.Flush() == nil {
		time.Sleep(10 * time.Millisecond) // The server's refusals reach us on another goroutine.
		err = conn.Denied(began)
	}
	return service, err
}
