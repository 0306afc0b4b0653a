package daemon

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/learn"
)

// POST /predict is that of Hugging Face's text-embeddings-inference, for classifiers.

type labelScore struct {
	Score float32 `json:"score"`
	Label string  `json:"label"`
}

var errInputs = errors.New(`"inputs" must be a text, a [text, target] pair, or a list of [text] and [text, target]`)

func parseInputs(raw json.RawMessage) (batch []learn.Prediction, isBatch bool, err error) {
	var (
		text string
		pair []string
		many [][]string
	)
	switch {
	case bytes.Count(raw, []byte(`",`))+bytes.Count(raw, []byte(`],`)) > 1<<20: // It would take many times its size in memory.
		return nil, false, errors.New("there are too many inputs")
	case json.Unmarshal(raw, &text) == nil:
		many = [][]string{{text}}
	case json.Unmarshal(raw, &pair) == nil:
		many = [][]string{pair}
	default:
		if isBatch = true; json.Unmarshal(raw, &many) != nil {
			return nil, false, errInputs
		}
	}
	for _, input := range many {
		if len(input) < 1 || len(input) > 2 {
			return nil, false, errInputs
		}
		batch = append(batch, learn.Prediction{Text: input[0], Target: append(input, "")[1]})
	}
	return batch, isBatch, nil
}

func postPredict(w http.ResponseWriter, r *http.Request, f *feed, body []byte) (int, error) {
	var request struct {
		Inputs     json.RawMessage
		RawScores  bool `json:"raw_scores"`
		Parameters *struct {
			TopK int `json:"top_k"`
		}
	}
	refuse := func(status int, kind string, err error) (int, error) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		writeJSON(w, map[string]string{"error": err.Error(), "error_type": kind})
		return 0, nil
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return refuse(http.StatusUnprocessableEntity, "Validation", fmt.Errorf("invalid JSON: %w", err))
	}
	batch, isBatch, err := parseInputs(request.Inputs)
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "Validation", err)
	}
	if most := ingest.MostRecords(len(f.model.Load().Labels)); len(batch) > most {
		return refuse(http.StatusRequestEntityTooLarge, "Validation", fmt.Errorf("more than %d inputs", most))
	}
	var model *model
	if err := f.gate.work(r.Context(), func() (err error) {
		model, err = f.answerRequest(r.Context(), batch)
		return err
	}); err != nil {
		return refuse(http.StatusFailedDependency, "Backend", err)
	}
	all := make([][]labelScore, len(batch))
	for i, p := range batch {
		if p.Class == learn.NoClass {
			return refuse(http.StatusUnprocessableEntity, "Validation", errors.New("an input is empty"))
		}
		for class, score := range p.Scores {
			if request.RawScores {
				score = float32(math.Log(float64(score) + 1e-30))
			}
			all[i] = append(all[i], labelScore{score, model.Labels[class]})
		}
		slices.SortStableFunc(all[i], func(a, b labelScore) int { return cmp.Compare(b.Score, a.Score) })
		if request.Parameters != nil && request.Parameters.TopK > 0 {
			all[i] = all[i][:min(len(all[i]), request.Parameters.TopK)]
		}
	}
	// huggingface_hub's client sends "parameters", and reads a list of lists even for one text.
	if isBatch || request.Parameters != nil {
		writeJSON(w, all)
	} else {
		writeJSON(w, all[0])
	}
	return 0, nil
}

// onDefaultFeed serves a path that names no feed: with the only one, or the one that is named default.
func (d *daemon) onDefaultFeed(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.SetPathValue("feed", config.DefaultFeed)
		if feeds := d.feeds(); len(feeds) == 1 {
			r.SetPathValue("feed", feeds[0].Name)
		}
		next.ServeHTTP(w, r)
	}
}
