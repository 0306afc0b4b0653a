package tally

import (
	"errors"
	"maps"
	"slices"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/recipe"
	"labeltide/state"
)

// Follow has the counts follow all of a feed's renames, merges and deletions.
func (t *Tally) Follow(relabels []recipe.Relabel) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fresh := relabels[min(t.mark.Relabels, len(relabels)):]
	t.mark.Relabels = len(relabels)
	if len(fresh) == 0 {
		return
	}
	for _, counts := range t.minutes {
		rename(counts, fresh...)
	}
	t.relabels = append(t.relabels, fresh...)
}

// rename reports whether the counts have changed. The records of a deleted label count as unlabelled.
func rename(c *wire.Counts, relabels ...recipe.Relabel) (hasChanged bool) {
	for _, r := range relabels {
		given, isGiven := c.Labels[r.From]
		score, isScored := c.Scores[r.From]
		if !isGiven && !isScored {
			continue
		}
		hasChanged = true
		delete(c.Labels, r.From)
		delete(c.Scores, r.From)
		if r.To == "" {
			c.Unlabelled += min(given, c.Records-c.Unlabelled)
			continue
		}
		// Where a text may have several labels, some may have had both.
		if given > 0 {
			c.Labels[r.To] = min(c.Labels[r.To]+given, c.Records-c.Unlabelled)
		}
		c.Scores[r.To] += score
	}
	return hasChanged
}

// Erase deletes the labels whose names are unwanted, and overwrites the room that those took.
func (t *Tally) Erase(isUnwanted func(label string) bool) error {
	if err := t.Flush(); err != nil {
		return err
	}
	erase := func(c *wire.Counts) bool {
		var deletions []recipe.Relabel
		for _, label := range slices.AppendSeq(slices.Collect(maps.Keys(c.Labels)), maps.Keys(c.Scores)) {
			if isUnwanted(label) {
				deletions = append(deletions, recipe.Relabel{From: label})
			}
		}
		return rename(c, deletions...)
	}
	var changes []state.Change
	for _, s := range scales {
		changes = append(changes, t.series(s).Amend(erase))
	}
	return errors.Join(t.store.Apply(changes...), t.store.Scrub())
}
