package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"labeltide/daemon/api/wire"
)

// A Measurer hands out texts to label, and says what their labels tell of the feed.
type Measurer interface {
	Claim(ctx context.Context, c wire.Claim) (wire.Asks, error)
	Quality(ctx context.Context, from, to time.Time) (wire.Quality, error)
}

func postAsks(w http.ResponseWriter, r *http.Request, f Feed, body []byte) error {
	var claim wire.Claim
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&claim); err != nil {
		return fmt.Errorf(`send a claim such as {"labeller": "ada", "count": 5}: %w`, err)
	}
	asks, err := f.Claim(r.Context(), claim)
	return reply(w, asks, err)
}

func getQuality(w http.ResponseWriter, r *http.Request, f Feed, _ []byte) error {
	span, _, err := wire.ParseSpan(r.URL.Query())
	if err != nil {
		return err
	}
	quality, err := f.Quality(r.Context(), span.From, span.To)
	return reply(w, quality, err)
}
