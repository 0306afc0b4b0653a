package checkpoint

import (
	"labeltide/daemon/recipe"
	"labeltide/state"
)

// EditsNote has the edits from the moment that a relabelling changes the stored labels, until a checkpoint has them.
func EditsNote(store *state.Feed) state.Note[recipe.Edits] {
	return state.Note[recipe.Edits]{Feed: store, Name: "edits"}
}

// LatestEdits returns those under which the stored labels have their names. isNoted says that a note is stored.
func LatestEdits(store *state.Feed) (latest recipe.Edits, isNoted bool, err error) {
	if kept := List(store); len(kept) > 0 {
		latest = kept[0].Header.Edits
	}
	noted, err := EditsNote(store).Get()
	if len(noted.Relabels) > len(latest.Relabels) {
		latest = noted
	}
	return latest, len(noted.Relabels) > 0, err
}

// RowsNote has a copy of the labelled file.
func RowsNote(store *state.Feed) state.Note[[]state.Label] {
	return state.Note[[]state.Label]{Feed: store, Name: "labelled"}
}
