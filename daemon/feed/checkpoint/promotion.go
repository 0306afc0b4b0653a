package checkpoint

import (
	"slices"

	"labeltide/daemon/config"
	"labeltide/state"
)

// A Promotion is the last one that a model has come from.
type Promotion struct {
	Time int64 `cbor:"Time"` // in Unix nanoseconds
	// Changes are the settings that it lays over the config.
	Changes config.Changes `cbor:"Changes,omitempty"`
}

// Promoted returns the settings that a feed's newest checkpoint lays over its config.
func Promoted(store *state.Feed) config.Changes {
	kept := List(store)
	if len(kept) == 0 {
		return nil
	}
	return kept[0].Header.Progress.Promotion.Changes
}

// Replaced returns the index of the newest checkpoint from before the promotion that has not been undone, or -1.
func (p *Promotion) Replaced(kept []Kept, rollbacks *Rollbacks) int {
	return slices.IndexFunc(kept, func(c Kept) bool {
		return c.Header.Progress.Promotion.Time < p.Time && !rollbacks.HasUndone(&c.Header)
	})
}

// An OtherSettingsError says that a checkpoint lies on the other side of a promotion, so the feed must start again to go on from it.
type OtherSettingsError struct{ ID uint64 }

func (*OtherSettingsError) Error() string { return "the checkpoint has other settings than the feed" }

// KeepAsReplaced gives the newest checkpoint a kind that later ones do not soon push out.
func KeepAsReplaced(store *state.Feed) error {
	kept := List(store)
	if len(kept) == 0 || kept[0].Manifest.Kind == state.Origin {
		return nil
	}
	kept[0].Manifest.Kind = state.Origin
	return store.Apply(store.PutManifest(kept[0].Manifest))
}
