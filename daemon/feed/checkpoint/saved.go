package checkpoint

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"labeltide/state"
)

// A Saved checkpoint is one with its parts.
type Saved struct {
	Kept
	Parts map[string][]byte
}

// Load returns a checkpoint by its id.
func Load(store *state.Feed, id uint64) (*Saved, error) {
	kept := List(store)
	i := slices.IndexFunc(kept, func(c Kept) bool { return c.Manifest.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("checkpoint %d is no longer kept", id)
	}
	return kept[i].Load(store)
}

// LoadNewest returns the checkpoint that a feed would resume from.
func LoadNewest(store *state.Feed) (*Saved, error) {
	err := errors.New("the feed has no checkpoint")
	for _, kept := range List(store) {
		var saved *Saved
		if saved, err = kept.Load(store); err == nil {
			return saved, nil
		}
	}
	return nil, err
}

// Load reads its parts.
func (c *Kept) Load(store *state.Feed) (*Saved, error) {
	parts, err := store.Load(c.Manifest)
	return &Saved{Kept: *c, Parts: parts}, err
}

// Name is how messages speak of it.
func (c *Kept) Name() string {
	return fmt.Sprintf("checkpoint %d, of %s", c.Manifest.ID, time.Unix(0, c.Manifest.Time).UTC().Format(time.RFC3339))
}

// reason says why it was taken, in the words of the API.
func (c *Kept) reason() string {
	if c.Manifest.Time == c.Header.Progress.Promotion.Time {
		return "promotion"
	}
	switch c.Manifest.Kind {
	case state.Action:
		return "operation"
	case state.Origin, state.Interim:
		return "replaced"
	case state.Outcome:
		return "update"
	}
	return "routine"
}
