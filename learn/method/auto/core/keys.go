package core

import (
	"maps"
	"slices"

	"labeltide/learn"
)

// TextKeys say which text a true label belongs to.
type TextKeys struct {
	// Exact is its learn.Example's key. A label that was stored without one belongs to every text with the same Loose key.
	Exact uint64 `cbor:"Exact,omitempty"`
	Loose uint64 `cbor:"Key"` // of its tokens
}

// covers reports whether a stored true label belongs to a text.
func (k TextKeys) covers(text TextKeys) bool {
	return k.Exact == text.Exact || k.Exact == 0 && k.Loose == text.Loose
}

// identity leaves out the loose key where it does not count.
func (k TextKeys) identity() TextKeys {
	if k.Exact != 0 {
		k.Loose = 0
	}
	return k
}

// CoversAny returns a test of whether a stored true label belongs to any of some texts.
func CoversAny(texts []TextKeys) func(stored TextKeys) bool {
	if len(texts) == 1 {
		return func(stored TextKeys) bool { return stored.covers(texts[0]) }
	}
	listed := map[TextKeys]bool{}
	for _, keys := range texts {
		listed[TextKeys{Exact: keys.Exact}] = true
		listed[TextKeys{Loose: keys.Loose}] = true
	}
	return func(stored TextKeys) bool { return listed[stored.identity()] }
}

// Match returns, for each of some texts, the index of the stored label that belongs to it, or -1. A label without an exact
// key goes to the last text that it covers, which is the one that it came from.
func Match(stored, texts []TextKeys) []int {
	places := make(map[TextKeys]int, len(stored))
	for i, keys := range stored {
		places[keys.identity()] = i
	}
	matches := slices.Repeat([]int{-1}, len(texts))
	for i, keys := range slices.Backward(texts) {
		for _, identity := range []TextKeys{{Exact: keys.Exact}, {Loose: keys.Loose}} {
			if place, found := places[identity]; found {
				matches[i] = place
				delete(places, identity)
				break
			}
		}
	}
	return matches
}

// Known has the class of each text with a true label. Snapshots share its maps, so none is changed in place: a new label
// goes into a copy of a small map, which joins the large one now and then.
type Known struct {
	settled, recent map[uint64]int // by exact key
	loose           map[uint64]int // of the labels that have no exact key
}

func (k *Known) classOf(keys TextKeys) (class int, found bool) {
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

// LookUp returns the class of a text's true label.
func (k *Known) LookUp(p *learn.Prediction) (class int, found bool) {
	keys := TextKeys{Loose: p.Key}
	if len(k.settled)+len(k.recent) > 0 {
		keys.Exact = p.Example().Key()
	}
	return k.classOf(keys)
}

func (k *Known) add(examples []*Taught) {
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
