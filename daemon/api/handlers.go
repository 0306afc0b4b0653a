package api

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/models"
)

func (s *server) getMetrics(w http.ResponseWriter, r *http.Request) error {
	s.daemon.Metrics().ServeHTTP(w, r)
	return nil
}

func getHealth(w http.ResponseWriter, _ *http.Request) error {
	fmt.Fprintln(w, "ok")
	return nil
}

func (s *server) getReady(w http.ResponseWriter, _ *http.Request) error {
	if problems := s.daemon.Problems(); problems != nil {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ready")
	}
	return nil
}

func getOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	_, _ = w.Write(openAPI)
	return nil
}

// getFeeds tells either token what it needs to classify and label.
func (s *server) getFeeds(w http.ResponseWriter, r *http.Request) error {
	type listed struct {
		Name       string            `json:"name"`
		Labels     []string          `json:"labels"`
		MultiLabel bool              `json:"multi_label,omitempty"`
		AllowNone  bool              `json:"allow_none,omitempty"`
		Renamed    map[string]string `json:"renamed,omitempty"`
	}
	feeds := []listed{}
	for _, f := range s.daemon.Feeds() {
		feeds = append(feeds, listed{f.Name(), f.Model().Labels, f.Model().IsMultiLabel(), f.AllowsNone(), f.Renamed()})
	}
	return reply(w, map[string]any{"role": s.roleOf(r), "feeds": feeds}, nil)
}

func (s *server) getStatus(w http.ResponseWriter, r *http.Request) error {
	return reply(w, s.daemon.Status(r.Context()), nil)
}

func (s *server) getBackup(w http.ResponseWriter, r *http.Request) error {
	file, err := s.daemon.Backup(r.Context())
	if err != nil {
		return wire.WithStatus(http.StatusInternalServerError, err)
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func postClassify(w http.ResponseWriter, r *http.Request, f Feed, body []byte) error {
	lines, err := f.Classify(r.Context(), nats.Header(r.Header), body)
	if err == nil {
		w.Header().Set("Content-Type", "application/jsonl")
		_, _ = w.Write(lines)
	}
	return err
}

func postTexts(w http.ResponseWriter, r *http.Request, f Feed, body []byte) error {
	return accepted(w, f.Send(r.Context(), r.URL.Query().Get("subject"), body))
}

func postLabels(w http.ResponseWriter, r *http.Request, f Feed, body []byte) error {
	wait, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("wait"), "false"))
	if err != nil {
		return errors.New("wait must be true or false")
	}
	if !wait {
		return accepted(w, f.SendLabels(r.Context(), body))
	}
	// The server's limit on reading a request would otherwise end the wait too.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	receipt, err := f.Teach(r.Context(), body)
	return reply(w, receipt, err)
}

func accepted(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}

func getAsks(w http.ResponseWriter, r *http.Request, f Feed, _ []byte) error {
	asks, err := f.Asks(r.Context(), r.URL.Query().Get("before"))
	return reply(w, asks, wire.Unavailable(err))
}

func (s *server) getLabels(w http.ResponseWriter, r *http.Request) error {
	labels, err := s.daemon.TrueLabels(r.PathValue("feed"))
	return reply(w, labels, wire.WithStatus(http.StatusInternalServerError, err))
}

func getCheckpoints(w http.ResponseWriter, _ *http.Request, f Feed, _ []byte) error {
	return reply(w, f.Checkpoints(), nil)
}

func getShadow(w http.ResponseWriter, _ *http.Request, f Feed, _ []byte) error {
	shadow, err := f.Shadow()
	return reply(w, shadow, err)
}

func getLexicon(w http.ResponseWriter, _ *http.Request, f Feed, _ []byte) error {
	return reply(w, f.Lexicon(), nil)
}

func getSubjects(w http.ResponseWriter, _ *http.Request, f Feed, _ []byte) error {
	return reply(w, f.Subjects(), nil)
}

func getJournal(name string) feedHandler {
	return func(w http.ResponseWriter, r *http.Request, f Feed, _ []byte) error {
		most, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("last"), strconv.Itoa(math.MaxInt32)))
		if err != nil {
			return errors.New("last must be a number")
		}
		entries, err := f.Journal(r.Context(), name, most)
		return reply(w, append([]json.RawMessage{}, entries...), wire.WithStatus(http.StatusInternalServerError, err))
	}
}

func spanOf(r *http.Request) (time.Duration, error) {
	span, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("span"), "1h"))
	if err != nil || span < time.Minute || span > wire.MaxHistory {
		return 0, errors.New(`span must be a duration from "1m" to "720h"`)
	}
	return span, nil
}

func getHistory(w http.ResponseWriter, r *http.Request, f Feed, _ []byte) error {
	const mostPoints = 720
	span, err := spanOf(r)
	if err != nil {
		return err
	}
	return reply(w, f.History(span, mostPoints), nil)
}

// getModel sends the model that serves, as a tar of its folder.
func getModel(w http.ResponseWriter, _ *http.Request, f Feed, _ []byte) error {
	files, err := models.Export(f.Model())
	if err != nil {
		return wire.WithStatus(http.StatusConflict, err)
	}
	w.Header().Set("Content-Type", "application/x-tar")
	archive := tar.NewWriter(w)
	defer archive.Close()
	for _, file := range files { // The client sees a failure as an archive that is cut short.
		if archive.WriteHeader(&tar.Header{Name: file.Name, Size: file.Size, Mode: 0o644}) == nil {
			_, _ = io.Copy(archive, file.Content)
		}
	}
	return nil
}

func (s *server) getModelFile(w http.ResponseWriter, r *http.Request, f Feed, _ []byte) error {
	withTexts, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("texts"), "false"))
	if err != nil {
		return errors.New("texts must be true or false")
	}
	file, err := f.ModelFile(r.Context(), withTexts)
	if err != nil {
		return wire.WithStatus(http.StatusConflict, err)
	}
	w.Header().Set("Content-Type", "application/zip")
	_ = file.Write(w, s.daemon.Status(r.Context()).Version) // The client sees a failure as a reply that breaks off.
	return nil
}
