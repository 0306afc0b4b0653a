package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"labeltide/daemon/api/wire"
)

// A Rememberer shows the records that a feed has answered.
type Rememberer interface {
	KeptFields() []string
	Search(ctx context.Context, query wire.Query, next string, limit int) (*wire.Results, error)
	Summary(ctx context.Context, r *wire.SummaryRequest) (*wire.Summary, error)
}

func getResults(w http.ResponseWriter, r *http.Request, f Feed, _ []byte) error {
	const mostResults = 1000
	values := r.URL.Query()
	query, err := wire.ParseQuery(values)
	if err != nil {
		return err
	}
	if format := values.Get("format"); format != "" {
		return exportResults(w, r, f, query, format)
	}
	limit, err := strconv.Atoi(cmp.Or(values.Get("limit"), "50"))
	if err != nil || limit < 0 || limit > mostResults {
		return fmt.Errorf("limit must be a number from 0 to %d", mostResults)
	}
	page, err := f.Search(r.Context(), query, values.Get("next"), limit)
	return reply(w, page, err)
}

func getSummary(w http.ResponseWriter, r *http.Request, f Feed, _ []byte) error {
	request, err := wire.ParseSummaryRequest(r.URL.Query())
	if err != nil {
		return err
	}
	summary, err := f.Summary(r.Context(), &request)
	return reply(w, summary, err)
}
