package api

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/dashboard"
	"labeltide/ingest/embedded"
)

//go:embed openapi.yaml
var openAPI []byte

// A Route is open to the operator, to its role too, or with none to anyone.
type Route struct {
	Pattern, Role string
	handle        handler
}

// A handler answers, or returns the error to answer with.
type handler func(w http.ResponseWriter, r *http.Request) error

type server struct {
	daemon Daemon
	token  string // the operator's
}

// Routes lists what openapi.yaml describes.
func Routes() []Route { return new(server).routes() }

func (s *server) routes() []Route {
	const (
		feed               = " /v1/feeds/{feed}/"
		operator, labeller = access.Operator, access.Labeller
	)
	return []Route{
		{"GET /metrics", "", s.getMetrics},
		{"GET /healthz", "", getHealth},
		{"GET /readyz", "", s.getReady},
		{"GET /openapi.yaml", operator, getOpenAPI},

		{"GET /v1/feeds", labeller, s.getFeeds},
		{"POST /predict", labeller, s.onDefaultFeed(s.onFeed(postPredict))},
		{"POST" + feed + "predict", labeller, s.onFeed(postPredict)},
		{"POST" + feed + "classify", labeller, s.onFeed(postClassify)},
		{"POST" + feed + "labels", labeller, s.onFeed(postLabels)},
		{"GET" + feed + "asks", labeller, s.onFeed(getAsks)},
		{"POST" + feed + "asks", labeller, s.onFeed(postAsks)},

		{"GET /v1/status", operator, s.getStatus},
		{"GET /v1/backup", operator, s.getBackup},
		{"POST" + feed + "texts", operator, s.onFeed(postTexts)},
		{"GET" + feed + "labels", operator, s.getLabels},
		{"GET" + feed + "results", operator, s.onFeed(getResults)},
		{"GET" + feed + "summary", operator, s.onFeed(getSummary)},
		{"GET" + feed + "quality", operator, s.onFeed(getQuality)},
		{"GET" + feed + "history", operator, s.onFeed(getHistory)},
		{"GET" + feed + "events", operator, s.onFeed(getJournal("events"))},
		{"GET" + feed + "log", operator, s.onFeed(getJournal("log"))},
		{"GET" + feed + "checkpoints", operator, s.onFeed(getCheckpoints)},
		{"GET" + feed + "model", operator, s.onFeed(getModel)},
		{"GET" + feed + "model-file", operator, s.onFeed(s.getModelFile)},
		{"GET" + feed + "lexicon", operator, s.onFeed(getLexicon)},
		{"POST" + feed + "lexicon", operator, s.onFeed(operation(Feed.Rule))},
		{"GET" + feed + "subjects", operator, s.onFeed(getSubjects)},
		{"POST" + feed + "subjects", operator, s.onFeed(operation(Feed.JudgeSubject))},
		{"POST" + feed + "relabel", operator, s.onFeed(operation(Feed.Relabel))},
		{"POST" + feed + "rollback", operator, onDaemon(s, Daemon.Rollback)},
		{"GET" + feed + "shadow", operator, s.onFeed(getShadow)},
		{"POST" + feed + "promote", operator, onDaemon(s, Daemon.Promote)},
		{"POST" + feed + "forget", operator, s.onFeed(operation(Feed.Forget))},
		{"POST" + feed + "freeze", operator, s.onFeed(operation(Feed.Freeze))},
		{"POST" + feed + "rename", operator, onDaemon(s, Daemon.RenameFeed)},
		{"POST" + feed + "remove", operator, onDaemon(s, Daemon.RemoveFeed)},
	}
}

// Handler serves the API and the dashboard.
func Handler(daemon Daemon, token string) http.Handler {
	s := &server{daemon: daemon, token: token}
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.Handle(route.Pattern, s.authorised(route.Role, route.handle))
	}
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { dashboard.WritePage(w, s.roleOf(r) != "") })
	mux.HandleFunc("GET /assets/", dashboard.ServeAsset)

	// Without a token, a caller does not learn which paths exist.
	unrouted := s.authorised(access.Labeller, func(w http.ResponseWriter, r *http.Request) error {
		mux.ServeHTTP(w, r)
		return nil
	})
	all := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern == "" {
			unrouted(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
	return dashboard.Secured(http.NewCrossOriginProtection().Handler(all))
}

// roleOf looks only at a header that the caller has to set. A browser sends no such header by itself, nor lets another site
// send one, so no page can act in an operator's name.
func (s *server) roleOf(r *http.Request) string {
	return access.RoleOf(r.Header.Get("Authorization"), s.token)
}

// authorised lets the operator through, and the role, or with none anyone.
func (s *server) authorised(needed string, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch role := s.roleOf(r); {
		case needed == "":
			err = handle(w, r)
		case role == access.Operator || role == needed:
			w.Header().Set("Cache-Control", "no-store")
			err = handle(w, r.WithContext(access.WithCaller(r.Context(), role, r.RemoteAddr)))
		case role == "":
			w.Header().Set("WWW-Authenticate", "Bearer")
			err = wire.WithStatus(http.StatusUnauthorized, errors.New("the token is missing or wrong: send the daemon's as a bearer token"))
		default:
			err = wire.WithStatus(http.StatusForbidden, errors.New("a labeller's token may only classify and label"))
		}
		if err != nil {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(wire.StatusOf(err))
			_, _ = w.Write(errorBody(err))
		}
	}
}

// A feedHandler is a handler that is given the feed which the path names, and the request's body.
type feedHandler func(w http.ResponseWriter, r *http.Request, f Feed, body []byte) error

var errTooLarge = wire.WithStatus(http.StatusRequestEntityTooLarge, fmt.Errorf("a body may have up to %d MiB", embedded.MaxPayload>>20))

func (s *server) onFeed(handle feedHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		f, err := s.daemon.Feed(r.PathValue("feed"))
		if err != nil {
			return err
		}
		size := r.ContentLength
		if size > embedded.MaxPayload {
			return errTooLarge
		} else if size < 0 {
			size = embedded.MaxPayload // It is sent in chunks.
		}
		if size > 0 {
			leave, err := f.Admit(int(size))
			if err != nil {
				w.Header().Set("Retry-After", "1")
				return err
			}
			defer leave()
		}
		body, err := readBody(w, r)
		if err != nil {
			return err
		}
		return handle(w, r, f, body)
	}
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, embedded.MaxPayload))
	if err != nil {
		return nil, fmt.Errorf("%w, and reading it failed: %w", errTooLarge, err)
	}
	return body, checkUTF8(body)
}

func checkUTF8(body []byte) error {
	number := 0
	for line := range bytes.Lines(body) {
		number++
		if !utf8.Valid(line) {
			return fmt.Errorf("line %d is not UTF-8: convert it, or send the file with labeltide and --encoding", number)
		}
	}
	return nil
}

// onDefaultFeed serves a path that names no feed.
func (s *server) onDefaultFeed(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		r.SetPathValue("feed", s.daemon.DefaultFeed())
		return next(w, r)
	}
}

func operation[Request any](do func(Feed, context.Context, Request) (wire.Done, error)) feedHandler {
	return func(w http.ResponseWriter, r *http.Request, f Feed, body []byte) error {
		return operate(w, body, func(request Request) (wire.Done, error) { return do(f, r.Context(), request) })
	}
}

func onDaemon[Request any](s *server, do func(Daemon, context.Context, string, Request) (wire.Done, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := readBody(w, r)
		if err != nil {
			return err
		}
		return operate(w, body, func(request Request) (wire.Done, error) {
			return do(s.daemon, r.Context(), r.PathValue("feed"), request)
		})
	}
}

func operate[Request any](w http.ResponseWriter, body []byte, do func(Request) (wire.Done, error)) error {
	var request Request
	if len(body) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			return err
		}
	}
	done, err := do(request)
	return reply(w, done, wire.WithStatus(http.StatusConflict, err))
}

// reply writes a value as JSON, unless there is an error.
func reply(w http.ResponseWriter, value any, err error) error {
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // The caller has gone away.
	}
	return err
}

func errorBody(err error) []byte {
	body, _ := json.Marshal(wire.ErrorReply{Error: err.Error()})
	return append(body, '\n')
}
