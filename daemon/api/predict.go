package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"labeltide/daemon/results"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/logistic"
)

// POST /predict is that of Hugging Face's text-embeddings-inference, for classifiers.

type predictRequest struct {
	Inputs     json.RawMessage
	RawScores  bool `json:"raw_scores"`
	Parameters *struct {
		TopK int `json:"top_k"`
	}
}

type labelScore struct {
	Score float32 `json:"score"`
	Label string  `json:"label"`
}

var errInputs = errors.New(`"inputs" must be a text, a [text, target] pair, or a list of [text] and [text, target]`)

func parseInputs(raw json.RawMessage) (records []record.Record, isBatch bool, err error) {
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
	case json.Unmarshal(raw, &many) == nil:
		isBatch = true
	default:
		return nil, false, errInputs
	}
	for _, input := range many {
		switch len(input) {
		case 1:
			records = append(records, record.Record{Text: input[0]})
		case 2:
			records = append(records, record.Record{Text: input[0], Target: input[1]})
		default:
			return nil, false, errInputs
		}
	}
	return records, isBatch, nil
}

func postPredict(w http.ResponseWriter, r *http.Request, f Feed, body []byte) error {
	refuse := func(status int, kind string, err error) error {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		return reply(w, map[string]string{"error": err.Error(), "error_type": kind}, nil)
	}
	var request predictRequest
	if err := json.Unmarshal(body, &request); err != nil {
		return refuse(http.StatusUnprocessableEntity, "Validation", fmt.Errorf("invalid JSON: %w", err))
	}
	records, isBatch, err := parseInputs(request.Inputs)
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "Validation", err)
	}
	if most := record.MostRecords(len(f.Model().Labels)); len(records) > most {
		return refuse(http.StatusRequestEntityTooLarge, "Validation", fmt.Errorf("more than %d inputs", most))
	}
	batch := results.BatchOf(records)
	labels, err := f.Score(r.Context(), batch)
	if err != nil {
		return refuse(http.StatusFailedDependency, "Backend", err)
	}
	all := make([][]labelScore, len(batch))
	for i := range batch {
		if batch[i].Class == learn.NoClass {
			return refuse(http.StatusUnprocessableEntity, "Validation", errors.New("an input is empty"))
		}
		all[i] = request.rank(&batch[i].Answer, labels)
	}
	// huggingface_hub's client sends "parameters", and reads a list of lists even for one text.
	if isBatch || request.Parameters != nil {
		return reply(w, all, nil)
	}
	return reply(w, all[0], nil)
}

func (r *predictRequest) rank(answer *learn.Answer, labels []string) (ranked []labelScore) {
	for class, score := range answer.Scores {
		if r.RawScores && answer.IsMulti {
			score = logistic.Logit(score)
		} else if r.RawScores {
			score = float32(math.Log(float64(score) + 1e-30))
		}
		ranked = append(ranked, labelScore{score, labels[class]})
	}
	slices.SortStableFunc(ranked, func(a, b labelScore) int { return cmp.Compare(b.Score, a.Score) })
	if r.Parameters != nil && r.Parameters.TopK > 0 {
		ranked = ranked[:min(len(ranked), r.Parameters.TopK)]
	}
	return ranked
}
