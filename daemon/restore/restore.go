// Package restore puts a backup into a state folder, and keeps what has been done to the folder's feeds since.
package restore

import (
	"errors"
	"io"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/recipe"
	"labeltide/daemon/telemetry"
	"labeltide/state"
)

// A Report says what Into has done.
type Report struct {
	state.Restored
	Forgotten int // texts of the backup that have been forgotten since
	Relabels  int // renames, merges and deletions since the backup
}

// Into restores a backup into a folder on which no daemon runs. With dropLater, labels and edits are as in the backup. Forgotten
// texts stay forgotten either way.
func Into(dir string, backup io.Reader, dropLater bool) (report Report, err error) {
	c := &carrier{report: &report, dropLater: dropLater}
	report.Restored, err = state.Restore(dir, backup, dropLater, c.carry)
	return report, err
}

type carrier struct {
	report    *Report
	dropLater bool
}

func (c *carrier) carry(replaced, restored *state.Store) error {
	laterNames, laterErr := replaced.Feeds()
	names, err := restored.Feeds()
	if err = errors.Join(err, laterErr); err != nil {
		return err
	}
	for _, name := range names {
		for _, laterName := range laterNames { // A feed may have been renamed since.
			if err := c.carryFeed(replaced.Feed(laterName), restored.Feed(name), laterName == name); err != nil {
				return err
			}
		}
	}
	return nil
}

// carryFeed leaves a feed's labels alone unless the later one has grown out of it, since a backup may come from another box.
func (c *carrier) carryFeed(later, restored *state.Feed, hasSameName bool) error {
	continues, err := telemetry.Continues(later, restored)
	if err != nil || !continues && !hasSameName {
		return err
	}
	forgotten, err := erasure.CarryTexts(later, restored)
	c.report.Forgotten += forgotten
	if err != nil || !continues {
		return err
	}
	return c.carryEdits(later, restored)
}

func (c *carrier) carryEdits(later, restored *state.Feed) error {
	edits, _, laterErr := checkpoint.LatestEdits(later)
	earlier, _, err := checkpoint.LatestEdits(restored)
	laterKept := checkpoint.List(later)
	if err = errors.Join(err, laterErr); err != nil || len(laterKept) == 0 || len(edits.Relabels) < len(earlier.Relabels) {
		return err
	}
	c.report.Relabels += len(edits.Relabels) - len(earlier.Relabels)
	if c.dropLater {
		return nil
	}
	if err := erasure.CarryHiddenLabels(later, restored); err != nil {
		return err
	}
	edits.Frozen = earlier.Frozen
	rename, renameErr := renameLabels(restored, &earlier, &edits)
	store, err := storeEdits(restored, &edits)
	if err = errors.Join(err, renameErr); err != nil {
		return err
	}
	// The label stream would otherwise bring the labels that have been deleted, and others under their old names.
	settle := restored.Settle(laterKept[0].Header.Progress.Labels.Time)
	if err := restored.Apply(rename, store, settle); err != nil {
		return err
	}
	return restored.Scrub()
}

// renameLabels returns the change that gives the stored labels their later names, and deletes those that have none.
func renameLabels(store *state.Feed, earlier, later *recipe.Edits) (state.Change, error) {
	labels, err := store.Labels()
	var kept []state.Label
	for _, label := range labels {
		if label, isKept := label.Renamed(func(name string) string { return later.Follow(name, earlier) }); isKept {
			kept = append(kept, label)
		}
	}
	return store.SetLabels(kept), err
}

// storeEdits returns the change after which a feed starts with some edits. A header's edits also say what its model's labels are
// called, so a relabelling goes into the note, for the learner to finish.
func storeEdits(store *state.Feed, edits *recipe.Edits) (state.Change, error) {
	kept := checkpoint.List(store)
	if len(kept) == 0 || len(edits.Relabels) > len(kept[0].Header.Edits.Relabels) {
		return checkpoint.EditsNote(store).Set(*edits), nil
	}
	newest := &kept[0]
	newest.Header.Edits = *edits
	err := newest.Manifest.Encode(&newest.Header)
	return store.PutManifest(newest.Manifest), err
}
