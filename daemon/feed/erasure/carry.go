package erasure

import (
	"errors"
	"slices"
	"time"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/telemetry"
	"labeltide/internal/codec"
	"labeltide/learn"
	"labeltide/learn/watch"
	"labeltide/state"
)

// When older state takes the place of a feed's, as in a restore or a rename, what the feed has forgotten must stay so.
// Neither feed runs meanwhile.

// CarryTexts has one feed forget the texts that another has. Their true labels go at once, and the rest is left as a Job for its
// next start. It returns how many texts it has found.
func CarryTexts(from, to *state.Feed) (found int, err error) {
	later, err := laterTombstones(from, to)
	if err != nil {
		return 0, err
	}
	later = slices.DeleteFunc(later, func(t tombstone) bool { return t.StandIn != "" })
	unfinished, err := Jobs(from)
	if err != nil || len(later)+len(unfinished) == 0 {
		return 0, err
	}
	forgotten, err := stillForgotten(from, later, unfinished)
	if err != nil {
		return 0, err
	}

	job := Job{Began: time.Now().UnixNano(), IsCarried: true}
	isForgotten := func(text string) bool {
		is := forgotten[idOf(text)]
		if is {
			job.Texts = job.Texts.With(text)
		}
		return is
	}
	labels, err := to.Labels()
	rows, rowsErr := checkpoint.RowsNote(to).Get()
	if err = errors.Join(err, rowsErr, searchCheckpoints(to, func(text string) { isForgotten(text) })); err != nil {
		return 0, err
	}
	job.Deleted = slices.DeleteFunc(slices.Concat(labels, rows), func(l state.Label) bool { return !isForgotten(l.Text) })
	if len(job.Texts) > 0 {
		unfinished = append(unfinished, job)
	}
	err = to.Apply(
		to.Delete(func(l state.Label) bool { return job.Texts.Has(l.Text) }),
		addJobs(to, unfinished...),
		addTombstones(to, later...),
	)
	return countDifferent(job.Texts), errors.Join(err, to.Scrub())
}

func laterTombstones(from, to *state.Feed) ([]tombstone, error) {
	theirs, err := tombstonesNote(from).Get()
	ours, ourErr := tombstonesNote(to).Get()
	known := map[tombstone]bool{}
	for _, t := range ours {
		known[t] = true
	}
	return slices.DeleteFunc(theirs, func(t tombstone) bool { return known[t] }), errors.Join(err, ourErr)
}

// stillForgotten leaves out the texts that a feed has been taught again since.
func stillForgotten(store *state.Feed, tombstones []tombstone, unfinished []Job) (map[state.TextID]bool, error) {
	forgotten := map[state.TextID]bool{}
	for _, t := range tombstones {
		forgotten[t.Text] = true
	}
	labels, err := store.Labels()
	for _, label := range labels {
		delete(forgotten, idOf(label.Text))
	}
	for _, job := range unfinished {
		for _, text := range job.Texts {
			forgotten[idOf(string(text))] = true
		}
	}
	return forgotten, err
}

func countDifferent(texts streams.Texts) int {
	ids := map[state.TextID]bool{}
	for _, text := range texts {
		ids[idOf(string(text))] = true
	}
	return len(ids)
}

// searchCheckpoints visits every string in a feed's checkpoints, since a tombstone does not tell its text. It also drops the
// texts that they watch for drift, of which they have only the start.
func searchCheckpoints(store *state.Feed, visit func(text string)) error {
	for _, kept := range checkpoint.List(store) {
		parts, err := store.Load(kept.Manifest)
		if err != nil {
			return err
		}
		for name, part := range parts {
			var content any
			if name != learn.WeightsPart && codec.Unmarshal(part, &content) == nil {
				eachString(content, visit)
			}
		}
		var (
			window  checkpoint.Window
			watcher watch.Watcher
		)
		if err := checkpoint.ReadParts(parts, &window, &watcher); err != nil {
			return err
		}
		watcher.Forget()
		if err := checkpoint.AddParts(parts, &window, &watcher); err != nil {
			return err
		}
		if _, err := store.Save(kept.Manifest, parts, learn.WeightsPart); err != nil {
			return err
		}
	}
	return nil
}

func eachString(value any, visit func(string)) {
	switch value := value.(type) {
	case string:
		visit(value)
	case []byte:
		visit(string(value))
	case []any:
		for _, item := range value {
			eachString(item, visit)
		}
	case map[any]any:
		for _, member := range value {
			eachString(member, visit)
		}
	}
}

// CarryHiddenLabels gives one feed's labels the stand-ins that another has put for their names.
func CarryHiddenLabels(from, to *state.Feed) error {
	later, err := laterTombstones(from, to)
	if err != nil {
		return err
	}
	later = slices.DeleteFunc(later, func(t tombstone) bool { return t.StandIn == "" })
	var names []string
	for _, kept := range checkpoint.List(to) {
		names = slices.Concat(names, kept.Header.Settings.Labels, kept.Header.Edits.Added)
	}
	for _, t := range later {
		i := slices.IndexFunc(names, func(name string) bool { return idOf(name) == t.Text })
		if i < 0 {
			continue
		}
		name := names[i]
		rename := to.RenameLabel(func(label string) bool { return idOf(label) == t.Text }, t.StandIn)
		if err := HideLabel(to, name, t.StandIn, append(telemetry.HideStored(to, name, t.StandIn), rename)...); err != nil {
			return err
		}
	}
	return to.Apply(addTombstones(to, later...))
}
