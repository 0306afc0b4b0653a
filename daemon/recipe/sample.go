package recipe

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/state"
)

// What measures a feed: the labels of its random sample, and its held-out texts.

var errAlteredSample = errors.New(`"sample" is not that of an ask: repeat it unchanged, or leave it out`)

// drawsOf returns the draw that a label repeats from its ask, if any. The ask may be older than a rename.
func (n *Namer) drawsOf(r *record.Record) ([]state.Draw, error) {
	if r.Sample == "" {
		return nil, nil
	}
	var sample wire.Sample
	if json.Unmarshal([]byte(r.Sample), &sample) != nil {
		return nil, errAlteredSample
	}
	isTime := time.Unix(0, sample.Time.UnixNano()).Equal(sample.Time)
	isNoScore := func(s wire.Score) bool { return s.Score < 0 || s.Score > 1.001 } // A sum may be rounded up.
	if !isTime || sample.Given == nil || slices.ContainsFunc(sample.Scores, isNoScore) {
		return nil, errAlteredSample
	}
	draw := state.Draw{
		Record:       state.RecordKey(sample.ID, sample.Time),
		Written:      sample.Time.UnixNano(),
		Given:        sample.Given,
		Scores:       map[string]float32{},
		Unadapted:    sample.Unadapted,
		HasUnadapted: sample.Unadapted != nil,
	}
	for _, s := range sample.Scores {
		draw.Scores[s.Label] = s.Score
	}
	present := func(label string) string { return n.Edits.NameIn(n.Recipe.Set, label) }
	return []state.Draw{draw.Renamed(present)}, nil
}

// NameIn returns the name that a label has today in a set, or "" if it has none.
func (e *Edits) NameIn(set *learn.LabelSet, label string) string {
	class, known := set.Class(label)
	if !known {
		class, known = set.Class(e.Current(label))
	}
	if !known {
		return ""
	}
	return set.Names[class]
}

// HeldOut is the texts whose true labels a feed is never taught, wherever those come from. Its zero value has none.
type HeldOut struct {
	texts  map[state.TextID]bool
	digest []byte
}

// NewHeldOut returns those of the rows of the held-out files.
func NewHeldOut(rows []record.Record) HeldOut {
	if len(rows) == 0 {
		return HeldOut{}
	}
	texts := map[state.TextID]bool{}
	hash := sha256.New()
	for i := range rows {
		id := state.IdentifyText(rows[i].Text, rows[i].Target)
		texts[id] = true
		hash.Write(id[:])
	}
	return HeldOut{texts: texts, digest: hash.Sum(nil)}
}

// Has reports whether a text is held out.
func (h HeldOut) Has(text, target string) bool {
	return h.texts != nil && h.texts[state.IdentifyText(text, target)]
}
