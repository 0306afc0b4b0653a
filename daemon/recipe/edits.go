package recipe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/learn/text"
)

// Edits are what has been done to a running feed, over its config. They are part of each checkpoint, and outlive a rollback.
type Edits struct {
	// Added are the labels that were taught or renamed into being.
	Added []string `cbor:"Added"`
	// Renamed maps a folded label to its present name, or to "" if it was deleted.
	Renamed map[string]string `cbor:"Renamed"`
	// Rules maps a word to the label that it is pinned to, or to "" if it is banned.
	Rules  map[string]string `cbor:"Rules"`
	Frozen bool              `cbor:"Frozen"`

	// Relabels lists every rename, merge and deletion in order, so that the labels of any checkpoint can be followed to today's.
	Relabels []Relabel `cbor:"Relabels,omitempty"`
	// Unproven counts the examples of each label that was added in passing, until it has ProvenAt. It may be a text that was
	// sent in the wrong field.
	Unproven map[string]int `cbor:"Unproven,omitempty"`
}

// ProvenAt is the number of different texts that show a label to be one.
const ProvenAt = 3

// A Relabel sends a label to another name, or with "" deletes it.
type Relabel struct {
	From string `cbor:"From"`
	To   string `cbor:"To"`
}

// Clone returns a copy whose maps can be written to.
func (e *Edits) Clone() Edits {
	c := Edits{
		Added:    slices.Clone(e.Added),
		Renamed:  map[string]string{},
		Rules:    map[string]string{},
		Frozen:   e.Frozen,
		Relabels: slices.Clone(e.Relabels),
		Unproven: map[string]int{},
	}
	maps.Copy(c.Renamed, e.Renamed)
	maps.Copy(c.Rules, e.Rules)
	maps.Copy(c.Unproven, e.Unproven)
	return c
}

// SameLabel returns a test for a label in any spelling.
func SameLabel(label string) func(string) bool {
	folded := learn.Fold(label)
	return func(other string) bool { return learn.Fold(other) == folded }
}

// Current is the present name of a label from the config or the labelled file, or "" if it was deleted.
func (e *Edits) Current(label string) string {
	if len(e.Renamed) == 0 {
		return label
	}
	if name, renamed := e.Renamed[learn.Fold(label)]; renamed {
		return name
	}
	return label
}

func (e *Edits) currentNames(labels []string) (names []string) {
	for _, label := range labels {
		if name := e.Current(label); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Follow is the present name of a label that a model had under earlier edits, or "" if it was deleted.
func (e *Edits) Follow(label string, earlier *Edits) string {
	since := e.Relabels[min(len(earlier.Relabels), len(e.Relabels)):]
	// Format 1 has no list, and only Renamed tells of what was done under it.
	folded := learn.Fold(label)
	_, renamedEarlier := earlier.Renamed[folded]
	isListed := slices.ContainsFunc(e.Relabels, func(r Relabel) bool { return learn.Fold(r.From) == folded })
	if !renamedEarlier && !isListed {
		return e.Current(label)
	}
	return NamesAfter([]string{label}, since)[0]
}

// NamesAfter returns what some labels are called after some relabellings, with "" for those that are deleted. Without any,
// that is the same slice.
func NamesAfter(labels []string, relabels []Relabel) []string {
	if len(relabels) == 0 {
		return labels
	}
	names := slices.Clone(labels)
	folded := make([]string, len(names))
	for i, name := range names {
		folded[i] = learn.Fold(name)
	}
	for _, r := range relabels {
		from := learn.Fold(r.From)
		for i, name := range names {
			if name != "" && folded[i] == from {
				names[i] = r.To
				folded[i] = learn.Fold(r.To)
			}
		}
	}
	return names
}

// Meanings returns those of a model that was made under earlier edits, by today's names.
func (e *Edits) Meanings(model *method.Settings, earlier *Edits) Meanings {
	m := Meanings{SeedWords: map[string][]string{}, Descriptions: map[string]string{}}
	for _, label := range model.Labels {
		name := e.Follow(label, earlier)
		if name == "" {
			continue
		}
		m.Labels = append(m.Labels, name)
		if words, has := model.SeedWords[label]; has {
			m.SeedWords[name] = append(m.SeedWords[name], words...)
		}
		if description, has := model.Descriptions[label]; has {
			m.Descriptions[name] = description
		}
	}
	return m
}

// formerly lets "good" keep the built-in knowledge of the "positive" that it was renamed from.
func (e *Edits) formerly() map[string]string {
	builtIn := []string{"neutral", "negative", "positive"}
	names := map[string]string{}
	for _, old := range builtIn {
		name := e.Renamed[old]
		if name != "" && !slices.ContainsFunc(builtIn, SameLabel(name)) {
			names[name] = old
		}
	}
	return names
}

// Relabel carries one out, on edits from Clone.
func (e *Edits) Relabel(r Relabel) {
	isFrom := SameLabel(r.From)
	for old, name := range e.Renamed {
		if name != "" && isFrom(name) {
			e.Renamed[old] = r.To
		}
	}
	for word, label := range e.Rules {
		switch {
		case label == "" || !isFrom(label):
		case r.To == "":
			delete(e.Rules, word)
		default:
			e.Rules[word] = r.To
		}
	}
	// A name that was used before stands for a label of the config, which has gone its own way.
	if _, usedBefore := e.Renamed[learn.Fold(r.From)]; !usedBefore {
		e.Renamed[learn.Fold(r.From)] = r.To
	}
	e.Added = slices.DeleteFunc(e.Added, isFrom)
	if r.To != "" && !slices.ContainsFunc(e.Added, SameLabel(r.To)) {
		e.Added = append(e.Added, r.To)
	}
	delete(e.Unproven, r.From)
	e.Relabels = append(e.Relabels, r)
}

const standInPrefix = "(deleted label "

// StandIn is what hides the name of the label that was deleted last.
func (e *Edits) StandIn() string { return fmt.Sprint(standInPrefix, len(e.Relabels), ")") }

// CountHidden returns how many names have been hidden.
func CountHidden(relabels []Relabel) int {
	standIns := map[string]bool{}
	for _, r := range relabels {
		if strings.HasPrefix(r.From, standInPrefix) {
			standIns[r.From] = true
		}
	}
	return len(standIns)
}

// Hide replaces every mention of a label's name, on edits from Clone.
func (e *Edits) Hide(label, standIn string) {
	hide := func(name string) string {
		if SameLabel(label)(name) {
			return standIn
		}
		return name
	}
	for i, name := range e.Added {
		e.Added[i] = hide(name)
	}
	for i, r := range e.Relabels {
		e.Relabels[i] = Relabel{hide(r.From), hide(r.To)}
	}
	for word, name := range e.Rules {
		e.Rules[word] = hide(name)
	}
	renamed := map[string]string{}
	for old, name := range e.Renamed {
		renamed[hide(old)] = hide(name)
	}
	e.Renamed = renamed
	delete(e.Unproven, label)
}

// RulesFor returns the pins and bans for a model with these labels.
func (e *Edits) RulesFor(labels []string) *learn.Rules {
	classes := map[text.Token]int{}
	for word, label := range e.Rules {
		token, err := learn.RuleWord(word)
		if err != nil {
			continue
		}
		if label == "" {
			classes[token] = learn.Banned
		} else if class := slices.IndexFunc(labels, SameLabel(label)); class >= 0 {
			classes[token] = class
		}
	}
	return learn.NewRules(classes)
}
