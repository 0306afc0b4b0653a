package daemon

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"labeltide/ingest"
)

func (d *daemon) routes() http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /v1/status", func(w http.ResponseWriter, r *http.Request) { writeJSON(w, d.status(r.Context())) })
	api.Handle("POST /v1/feeds/{feed}/classify", d.withFeed(postClassify))
	api.Handle("POST /v1/feeds/{feed}/texts", d.withFeed(postTexts))
	api.Handle("POST /v1/feeds/{feed}/labels", d.withFeed(postLabels))
	api.Handle("GET /v1/feeds/{feed}/labels", d.withFeed(getLabels))
	api.Handle("GET /v1/feeds/{feed}/checkpoints", d.withFeed(getCheckpoints))
	api.Handle("GET /v1/feeds/{feed}/model", d.withFeed(getModel))
	api.Handle("GET /v1/feeds/{feed}/lexicon", d.withFeed(operation((*learner).lexicon)))
	api.Handle("POST /v1/feeds/{feed}/lexicon", d.withFeed(operation((*learner).rule)))
	api.Handle("POST /v1/feeds/{feed}/relabel", d.withFeed(operation((*learner).relabel)))
	api.Handle("POST /v1/feeds/{feed}/rollback", d.withFeed(operation((*learner).rollback)))
	api.Handle("POST /v1/feeds/{feed}/freeze", d.withFeed(operation((*learner).freeze)))

	mux := http.NewServeMux()
	mux.Handle("/", d.authorised(api))
	mux.Handle("GET /metrics", promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if problems := d.problems(); problems != nil {
			http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ready")
		}
	})
	return mux
}

func (d *daemon) authorised(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte("Bearer " + d.token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := sha256.Sum256([]byte(r.Header.Get("Authorization"))); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		fail(w, http.StatusUnauthorized, errors.New("the token is missing or wrong: send the daemon's as a bearer token"))
	})
}

// A feedHandler answers a request that has a body, or returns the status and error to answer with.
type feedHandler func(w http.ResponseWriter, r *http.Request, f *feed, body []byte) (int, error)

func (d *daemon) withFeed(handle feedHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(d.feeds, func(f *feed) bool { return f.Name == r.PathValue("feed") })
		if i < 0 {
			fail(w, http.StatusNotFound, fmt.Errorf("there is no feed %.70q, only %s", r.PathValue("feed"), strings.Join(d.FeedNames(), ", ")))
			return
		}
		status := http.StatusRequestEntityTooLarge
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, ingest.MaxPayload))
		if err != nil {
			err = fmt.Errorf("reading a body of up to %d MiB: %w", ingest.MaxPayload>>20, err)
		} else {
			status, err = handle(w, r, d.feeds[i], body)
		}
		if err != nil {
			fail(w, status, err)
		}
	}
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
	return f.accept(w, r, &nats.Msg{Subject: f.Subjects.Labels, Data: body})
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

// operation runs a request on the feed's learner, between two of its rounds.
func operation[Request, Reply any](do func(*learner, context.Context, Request) (Reply, error)) feedHandler {
	return func(w http.ResponseWriter, r *http.Request, f *feed, body []byte) (int, error) {
		var request Request
		decoder := json.NewDecoder(bytes.NewReader(body))
		if decoder.DisallowUnknownFields(); len(body) > 0 {
			if err := decoder.Decode(&request); err != nil {
				return http.StatusBadRequest, err
			}
		}
		done := make(chan error, 1)
		var reply Reply
		select {
		case f.control <- func(l *learner) {
			err := errors.New("the feed's learner has failed")
			defer func() { done <- err }()
			reply, err = do(l, context.WithoutCancel(r.Context()), request)
		}:
		case <-time.After(30 * time.Second):
			return http.StatusServiceUnavailable, errors.New("the feed's learner is busy, or has not started: nothing was changed")
		case <-r.Context().Done():
			return http.StatusServiceUnavailable, r.Context().Err()
		}
		err := <-done
		if err == nil {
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
