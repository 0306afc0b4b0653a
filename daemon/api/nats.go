package api

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/jetstream"
)

// AnswerOnNATS offers feeds as the endpoints of a NATS micro service. subjects has the subject of each by its name.
func AnswerOnNATS(ctx context.Context, daemon Daemon, conn *jetstream.Conn, version string, subjects map[string]string) (micro.Service, error) {
	began := time.Now()
	service, err := micro.AddService(conn.Conn, micro.Config{Name: "labeltide", Version: version, Description: "Labels texts"})
	if err != nil {
		return nil, err
	}
	for name, subject := range subjects {
		handle := func(request micro.Request) { answer(ctx, daemon, name, conn, request) }
		if err := service.AddEndpoint(name, micro.HandlerFunc(handle), micro.WithEndpointSubject(subject)); err != nil {
			return service, err
		}
	}
	if conn.Flush() == nil {
		time.Sleep(10 * time.Millisecond) // The server's refusals reach us on another goroutine.
		err = conn.Denied(began)
	}
	return service, err
}

// answer takes a costly request to another goroutine, so that those behind it are answered, or refused, at once.
// A requester that has gone away needs no answer, so none is checked.
func answer(ctx context.Context, daemon Daemon, name string, conn *jetstream.Conn, request micro.Request) {
	refuse := func(err error) { _ = request.Error(strconv.Itoa(wire.StatusOf(err)), err.Error(), errorBody(err)) }
	header := nats.Header(request.Headers())
	data := request.Data()
	f, err := daemon.Feed(name)
	if err != nil {
		refuse(err)
		return
	}
	leave, err := f.Admit(len(data))
	if err != nil {
		refuse(err)
		return
	}
	classify := func() ([]byte, error) {
		defer leave()
		lines, err := f.Classify(ctx, header, data)
		if len(lines) > conn.MaxBody() {
			return nil, errors.New("the reply would exceed the server's limit on a message: send fewer records")
		}
		return lines, err
	}
	if !f.IsQuick(len(data)) {
		go answerLater(conn, request.Reply(), classify) // The service reads its request once this returns.
	} else if lines, err := classify(); err != nil {
		refuse(err)
	} else {
		_ = request.Respond(lines)
	}
}

func answerLater(conn *jetstream.Conn, subject string, classify func() ([]byte, error)) {
	lines, err := classify()
	m := &nats.Msg{Subject: subject, Data: lines}
	if err != nil {
		m.Data = errorBody(err)
		m.Header = nats.Header{micro.ErrorHeader: {err.Error()}, micro.ErrorCodeHeader: {strconv.Itoa(wire.StatusOf(err))}}
	}
	_ = conn.PublishMsg(m)
}
