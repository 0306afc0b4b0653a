package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"labeltide/ingest"
)

// A route is open to the operator, to its role too, or with none to anyone.
type route struct {
	pattern, role string
	handler       http.Handler
}

// api is what openapi.yaml describes.
func (d *daemon) api() []route {
	const feed = " /v1/feeds/{feed}/"
	return []route{
		{"GET /metrics", "", promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{})},
		{"GET /healthz", "", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })},
		{"GET /readyz", "", http.HandlerFunc(d.getReady)},
		{"GET /openapi.yaml", operator, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(openAPI) })},

		{"GET /v1/feeds", labeller, http.HandlerFunc(d.getFeeds)},
		{"POST /predict", labeller, d.onDefaultFeed(d.withFeed(postPredict))},
		{"POST" + feed + "predict", labeller, d.withFeed(postPredict)},
		{"POST" + feed + "classify", labeller, d.withFeed(postClassify)},
		{"POST" + feed + "labels", labeller, d.withFeed(postLabels)},
		{"GET" + feed + "asks", labeller, d.withFeed(getAsks)},

		{"GET /v1/status", operator, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { writeJSON(w, d.status(r.Context())) })},
		{"GET /v1/backup", operator, http.HandlerFunc(d.getBackup)},
		{"POST" + feed + "texts", operator, d.withFeed(postTexts)},
		{"GET" + feed + "labels", operator, d.withFeed(getLabels)},
		{"GET" + feed + "history", operator, d.withFeed(getHistory)},
		{"GET" + feed + "charts/{chart}", operator, d.withFeed(getChart)},
		{"GET" + feed + "events", operator, d.withFeed(getJournal("events"))},
		{"GET" + feed + "log", operator, d.withFeed(getJournal("log"))},
		{"GET" + feed + "checkpoints", operator, d.withFeed(getCheckpoints)},
		{"GET" + feed + "model", operator, d.withFeed(getModel)},
		{"GET" + feed + "lexicon", operator, d.withFeed(getLexicon)},
		{"POST" + feed + "lexicon", operator, d.withFeed(operation((*learner).rule))},
		{"POST" + feed + "relabel", operator, d.withFeed(operation((*learner).relabel))},
		{"POST" + feed + "rollback", operator, d.withFeed(operation((*learner).rollback))},
		{"POST" + feed + "forget", operator, d.withFeed(operation((*learner).forget))},
		{"POST" + feed + "freeze", operator, d.withFeed(operation((*learner).freeze))},
	}
}

func (d *daemon) routes() http.Handler {
	mux := http.NewServeMux()
	for _, r := range d.api() {
		if r.role != "" {
			r.handler = d.authorised(r.role, r.handler)
		}
		mux.Handle(r.pattern, r.handler)
	}
	mux.HandleFunc("GET /{$}", d.getPage)
	return secured(http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern == "" {
			d.authorised(labeller, mux)(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})))
}

func (d *daemon) getReady(w http.ResponseWriter, _ *http.Request) {
	if problems := d.problems(); problems != nil {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ready")
	}
}

func getLexicon(w http.ResponseWriter, _ *http.Request, f *feed, _ []byte) (int, error) {
	writeJSON(w, f.lexicon())
	return 0, nil
}

// A feedHandler answers a request that has a body, or returns the status and error to answer with.
type feedHandler func(w http.ResponseWriter, r *http.Request, f *feed, body []byte) (int, error)

func (d *daemon) withFeed(handle feedHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f := d.feed(r.PathValue("feed"))
		if f == nil {
			var names []string
			for _, f := range d.feeds() {
				names = append(names, f.Name)
			}
			fail(w, http.StatusNotFound, fmt.Errorf("there is no feed %.70q, only %s", r.PathValue("feed"), strings.Join(names, ", ")))
		} else if status, err := f.handle(w, r, handle); err != nil {
			fail(w, status, err)
		}
	}
}

func (f *feed) handle(w http.ResponseWriter, r *http.Request, handle feedHandler) (int, error) {
	size := r.ContentLength
	if size > ingest.MaxPayload {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("a body may have up to %d MiB", ingest.MaxPayload>>20)
	} else if size < 0 {
		size = ingest.MaxPayload // It is sent in chunks.
	}
	if size > 0 {
		leave, err := f.gate.enter(int(size))
		if err != nil {
			w.Header().Set("Retry-After", "1")
			return statusOf(err), err
		}
		defer leave()
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, ingest.MaxPayload))
	if err != nil {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("reading a body of up to %d MiB: %w", ingest.MaxPayload>>20, err)
	}
	return handle(w, r, f, body)
}

func postClassify(w http.ResponseWriter, r *http.Request, f *feed, body []byte) (int, error) {
	reply, err := f.classify(r.Context(), nats.Header(r.Header), body)
	if err == nil {
		w.Header().Set("Content-Type", "application/jsonl")
		_, _ = w.Write(reply)
	}
	return statusOf(err), err
}

func postTexts(w http.ResponseWriter, r *http.Request, f *feed, body []byte) (int, error) {
	streams := f.streams.Load()
	if streams == nil {
		return http.StatusServiceUnavailable, errNotAttached
	}
	subjects, subject := streams.input.Subjects(), r.URL.Query().Get("subject")
	if subject == "" && len(subjects) == 1 {
		subject = subjects[0]
	}
	if !server.IsValidPublishSubject(subject) || !ingest.Overlap(subjects, subject) {
		return http.StatusBadRequest, fmt.Errorf("the feed reads %v: name one subject of those to publish to (--subject)", subjects)
	}
	return f.accept(w, r, &nats.Msg{Subject: subject, Data: body, Header: nats.Header{shapeHeader: {"default"}}})
}

func postLabels(w http.ResponseWriter, r *http.Request, f *feed, body []byte) (int, error) {
	if f.streams.Load() == nil {
		return http.StatusServiceUnavailable, errNotAttached
	}
	return f.accept(w, r, &nats.Msg{Subject: f.Subjects.Labels, Data: body, Header: nats.Header{viaHeader: {caller(r.Context())}}})
}

func getLabels(w http.ResponseWriter, _ *http.Request, f *feed, _ []byte) (int, error) {
	labels, err := f.store.Labels()
	if err != nil {
		return http.StatusInternalServerError, err
	}
	records := make([]TrueLabel, len(labels))
	for i, l := range labels {
		records[i] = TrueLabel{l.Text, l.Target, l.Label, time.Unix(0, l.Time).UTC()}
	}
	writeJSON(w, records)
	return 0, nil
}

func getCheckpoints(w http.ResponseWriter, _ *http.Request, f *feed, _ []byte) (int, error) {
	list := []Checkpoint{}
	for _, c := range f.checkpoints() {
		list = append(list, c.Checkpoint)
	}
	writeJSON(w, list)
	return 0, nil
}

// operation runs a request on the feed's learner.
func operation[Request, Reply any](do func(*learner, context.Context, Request) (Reply, error)) feedHandler {
	return func(w http.ResponseWriter, r *http.Request, f *feed, body []byte) (int, error) {
		var request Request
		decoder := json.NewDecoder(bytes.NewReader(body))
		if decoder.DisallowUnknownFields(); len(body) > 0 {
			if err := decoder.Decode(&request); err != nil {
				return http.StatusBadRequest, err
			}
		}
		var reply Reply
		err := f.onLearner(r.Context(), func(ctx context.Context, l *learner) (err error) {
			reply, err = do(l, ctx, request)
			return err
		})
		if _, is := errors.AsType[unavailable](err); is {
			return http.StatusServiceUnavailable, err
		} else if err == nil {
			writeJSON(w, reply)
		}
		return http.StatusConflict, err
	}
}

var errNotAttached = errors.New("the feed has not reached NATS yet")

// accept answers once JetStream has confirmed the message.
func (f *feed) accept(w http.ResponseWriter, r *http.Request, message *nats.Msg) (int, error) {
	if limit := f.conn.MaxBody(); len(message.Data) > limit {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the NATS server takes messages of up to %d bytes", limit)
	}
	if err := f.disk.short(); err != nil {
		return http.StatusInsufficientStorage, err
	}
	err := f.conn.Store(r.Context(), message)
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	if ingest.IsFull(err) {
		return http.StatusTooManyRequests, errors.New("the feed's stream is full: try again when it has caught up")
	}
	return http.StatusServiceUnavailable, err
}

type errorReply struct {
	Error string `json:"error"`
}

func errorBody(err error) []byte {
	body, _ := json.Marshal(errorReply{err.Error()})
	return append(body, '\n')
}

func fail(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(errorBody(err))
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}
