package auto

import (
	"maps"
	"slices"

	"labeltide/learn"
)

// textKeys say which text a true label belongs to.
type textKeys struct {
	// Exact is its learn.Example's key. A label that was stored without one belongs to every text with the same Loose key.
	Exact uint64 `cbor:"Exact,omitempty"`
	Loose uint64 `cbor:"Key"` // of its tokens
}

// covers reports whether a stored true label belongs to a text.
func (k textKeys) covers(text textKeys) bool {
	return k.Exact == text.Exact || k.Exact == 0 && k.Loose == text.Loose
}

// identity leaves out the loose key where it does not count.
func (k textKeys) identity() textKeys {
	if k.Exact != 0 {
		k.Loose = 0
	}
	return k
}

// coversAny returns a test of whether a stored true label belongs to any of some texts.
func coversAny(texts []textKeys) func(stored textKeys) bool {
	if len(texts) == 1 {
		return func(stored textKeys) bool { return stored.covers(texts[0]) }
	}
	listed := map[textKeys]bool{}
	for _, keys := range texts {
		listed[textKeys{Exact: keys.Exact}] = true
		listed[textKeys{Loose: keys.Loose}] = true
	}
	return func(stored textKeys) bool { return listed[stored.identity()] }
}

// match returns, for each of some texts, the index of the stored label that belongs to it, or -1. A label without an exact
// key goes to the last text that it covers, which is the one that it came from.
func match(stored, texts []textKeys) []int {
	places := make(map[textKeys]int, len(stored))
	for i, keys := range stored {
		places[keys.identity()] = i
	}
	matches := slices.Repeat([]int{-1}, len(texts))
	for i, keys := range slices.Backward(texts) {
		for _, identity := range []textKeys{{Exact: keys.Exact}, {Loose: keys.Loose}} {
			if place, found := places[identity]; found {
				matches[i] = place
				delete(places, identity)
				break
			}
		}
	}
	return matches
}

// known has the class of each text with a true label. Snapshots share its maps, so none is changed in place: a new label
// goes into a copy of a small map, which joins the large one now and then.
type known struct {
	settled, recent map[uint64]int // by exact key
	loose           map[uint64]int // of the labels that have no exact key
}

func (k *known) classOf(keys textKeys) (class int, found bool) {
	class, found = k.recent[keys.Exact]
	if found {
		return class, true
	}
	class, found = k.settled[keys.Exact]
	if found {
		return class, true
	}
	class, found = k.loose[keys.Loose]
	return class, found
}

func (k *known) lookUp(p *learn.Prediction) (class int, found bool) {
	keys := textKeys{Loose: p.Key}
	if len(k.settled)+len(k.recent) > 0 {
		keys.Exact = p.Example().Key()
	}
	return k.classOf(keys)
}

func (k *known) add(examples []*taught) {
	recent := maps.Clone(k.recent)
	for _, e := range examples {
		recent[e.Exact] = e.Class
	}
	k.recent = recent
	if len(recent)*len(recent) > 4*len(k.settled) { // The two kinds of copy then cost about the same.
		k.settled = maps.Clone(k.settled)
		maps.Copy(k.settled, recent)
		k.recent = map[uint64]int{}
	}
}
