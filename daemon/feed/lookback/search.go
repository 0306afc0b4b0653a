package lookback

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/archive"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
)

// pageBytes is the most text in a page, unless its first result has more.
const pageBytes = 8 << 20

const placeFormat = "%d_%d_%d"

// Search returns a page of the stored results that meet a query. next is empty, or from the page before.
func (l *Lookback) Search(ctx context.Context, query wire.Query, next string, limit int) (page *wire.Results, err error) {
	if l.archive == nil {
		return nil, errNotKept
	}
	if query.Label, err = l.spell(query.Label); err != nil {
		return nil, err
	}
	pick := &archive.Pick{Query: query, Count: limit}
	if next != "" {
		pick.Before = &results.Place{}
		if _, err := fmt.Sscanf(next, placeFormat, &pick.Before.Written, &pick.Before.Stored, &pick.Before.Index); err != nil {
			return nil, errors.New("next must be that of the page before")
		}
	}
	view := l.View()
	picked, err := view.Pick(ctx, pick)
	if err != nil {
		return nil, err
	}
	for _, field := range query.Fields {
		if err := l.checkKept(field.Name); err != nil && picked.Matches == 0 {
			return nil, err
		}
	}
	picked.Hits = withinPage(picked.Hits)
	page = &wire.Results{Results: picked.Results(), Total: picked.Matches, Stored: picked.Stored, Missing: view.Missing}
	if count := len(picked.Hits); count > 0 && uint64(count) < picked.Before {
		last := picked.Hits[count-1].Rank
		page.Next = fmt.Sprintf(placeFormat, last.Written, last.Stored, last.Index)
	}
	return page, nil
}

func withinPage(hits []archive.Hit) []archive.Hit {
	size := 0
	for i, hit := range hits {
		size += len(hit.Result.Text) + len(hit.Result.Fields)
		if size > pageBytes {
			return hits[:max(1, i)]
		}
	}
	return hits
}

// spell gives a query's label the feed's spelling. A slip is not to look like a search that has found nothing.
func (l *Lookback) spell(label string) (string, error) {
	if label == "" || label == wire.NoLabel {
		return label, nil
	}
	labels := l.options.Link.Snapshot.Load().Labels
	class := slices.IndexFunc(labels, recipe.SameLabel(label))
	if class < 0 {
		return "", fmt.Errorf("the feed has no label %.70q: `labeltide status` lists them, and %s stands for none", label, wire.NoLabel)
	}
	return labels[class], nil
}

// Draw returns up to so many of a span's stored results. Each has the same chance.
func (l *Lookback) Draw(ctx context.Context, span wire.Span, count int) ([]wire.Result, error) {
	picked, err := l.View().Pick(ctx, &archive.Pick{Query: wire.Query{Span: span}, Count: count, Seed: rand.Uint64() | 1})
	if err != nil {
		return nil, err
	}
	return picked.Results(), nil
}
