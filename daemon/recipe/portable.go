package recipe

import (
	"maps"
	"slices"
)

// Portable returns the edits for a model file with these labels. A feed that starts from it has them all, whatever its config
// names, and is not frozen.
func (e *Edits) Portable(labels []string) Edits {
	portable := e.Clone()
	portable.Added = slices.Clone(labels)
	portable.Frozen = false
	return portable
}

// Adopting returns the edits of a feed that takes up a model file. One with a past keeps its own renames, under which its true
// labels are stored.
func (e *Edits) Adopting(file *Edits, isNewFeed bool) Edits {
	if isNewFeed {
		return file.Clone()
	}
	adopted := e.Clone()
	for _, label := range file.Added {
		if !slices.ContainsFunc(adopted.Added, SameLabel(label)) {
			adopted.Added = append(adopted.Added, label)
		}
	}
	maps.Copy(adopted.Rules, file.Rules)
	return adopted
}
