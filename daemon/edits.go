package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/learn/text"
	"labeltide/learn/watch"
	"labeltide/state"
)

// edits are what has been done to a running feed, over its config. They are part of each checkpoint, and outlive a rollback.
type edits struct {
	Added   []string          // labels
	Renamed map[string]string // a folded label to its present name, or to "" if it was deleted
	Rules   map[string]string // a word to the label that it is pinned to, or to "" if it is banned
	Frozen  bool
}

func (e *edits) clone() edits {
	c := edits{slices.Clone(e.Added), map[string]string{}, map[string]string{}, e.Frozen}
	maps.Copy(c.Renamed, e.Renamed)
	maps.Copy(c.Rules, e.Rules)
	return c
}

func sameLabel(label string) func(string) bool {
	folded := learn.Fold(label)
	return func(other string) bool { return learn.Fold(other) == folded }
}

// current is the present name of a label from the config or the labelled file.
func (e *edits) current(label string) string {
	if len(e.Renamed) > 0 {
		if name, renamed := e.Renamed[learn.Fold(label)]; renamed {
			return name
		}
	}
	return label
}

func (e *edits) labelSet(configured []string) (names []string) {
	for _, label := range configured {
		if name := e.current(label); name != "" || label == "" {
			names = append(names, name)
		}
	}
	return append(names, e.Added...)
}

// formerly lets "good" keep the built-in knowledge of the "positive" that it was renamed from.
func (e *edits) formerly() map[string]string {
	names, builtIn := map[string]string{}, []string{"neutral", "negative", "positive"}
	for _, old := range builtIn {
		if name := e.Renamed[old]; name != "" && !slices.ContainsFunc(builtIn, sameLabel(name)) {
			names[name] = old
		}
	}
	return names
}

// rename sends a label to another name, or with "" deletes it.
func (e *edits) rename(from, to string) {
	isFrom := sameLabel(from)
	for old, name := range e.Renamed {
		if name != "" && isFrom(name) {
			e.Renamed[old] = to
		}
	}
	for word, label := range e.Rules {
		if label != "" && isFrom(label) {
			if e.Rules[word] = to; to == "" {
				delete(e.Rules, word)
			}
		}
	}
	e.Renamed[learn.Fold(from)] = to
	if e.Added = slices.DeleteFunc(e.Added, isFrom); to != "" && !slices.ContainsFunc(e.Added, sameLabel(to)) {
		e.Added = append(e.Added, to)
	}
}

func (l *learner) applyEdits() {
	classes := map[text.Token]int{}
	for word, label := range l.edits.Rules {
		class := slices.IndexFunc(l.settings.Labels, sameLabel(label))
		if token, err := learn.RuleWord(word); err == nil && label == "" {
			classes[token] = learn.Banned
		} else if err == nil && class >= 0 {
			classes[token] = class
		}
	}
	l.engine.SetRules(learn.NewRules(classes))
	l.engine.Frozen = l.Frozen || l.edits.Frozen
}

// adopt takes over edits, and trains what they call for.
func (l *learner) adopt(ctx context.Context, edits edits) error {
	recipe, err := newRecipe(l.Feed, l.kit, l.rows, l.settings.Labels, &edits)
	if err != nil {
		return err
	}
	l.recipe, l.edits, l.taught = recipe, edits, digest{}
	return l.conform(ctx)
}

func identity(s *method.Settings) digest {
	parts := map[string][]byte{}
	_ = learn.Encode(parts, "", &s.Identity) // Nothing in it can fail to encode.
	return sha256.Sum256(parts[""])
}

// conform brings the engine in line with the recipe. What true labels have changed waits while the feed is frozen.
func (l *learner) conform(ctx context.Context) error {
	wanted := l.recipe.Settings
	if l.engine != nil && l.engine.Frozen {
		wanted.Labels = slices.DeleteFunc(slices.Clone(wanted.Labels), func(label string) bool {
			return slices.Contains(l.edits.Added, label) && !slices.Contains(l.settings.Labels, label)
		})
	}
	isNew := l.engine == nil || identity(&l.settings) != identity(&wanted)
	if !isNew && (l.taught == l.recipe.examplesDigest || l.engine.Frozen) {
		return nil
	}
	return l.retrain(ctx, isNew)
}

// retrain teaches all true labels, to the engine or to a new one. The old snapshot serves until it has finished.
func (l *learner) retrain(ctx context.Context, isNew bool) error {
	r, old := l.recipe, l.engine
	stored, err := l.labelsSince(0)
	if err != nil {
		return err
	}
	examples := slices.Concat(r.examples, stored)
	if isNew {
		firstID := l.resumedID
		if old != nil {
			firstID = old.Snapshot().ID
		}
		engine, err := l.kit.newEngine(r.Settings, firstID)
		if err != nil {
			return err
		}
		if engine.Teach(examples); l.kit.Stopped() { // It may be only half trained.
			return context.Canceled
		}
		if untaught := r.Untaught(examples); untaught != nil {
			l.log.Warn("these labels have no examples or seed words, and will not be given until they are taught", "labels", untaught)
		}
		l.engine, l.settings, l.watcher.Surge, l.watcher.Asker.Best = engine, r.Settings, watch.Surge{}, nil
		l.applyEdits()
	}
	l.train(func() {
		if !isNew {
			l.engine.Teach(examples)
		}
	})
	if l.taught = r.examplesDigest; isNew && !l.fresh {
		l.event(ctx, learn.Event{
			Kind: "promotion", Message: fmt.Sprintf("a new model, trained on %d true labels, has taken over", len(examples)),
			Details: map[string]any{"method": r.Method, "labels": r.Labels, "snapshot": l.engine.Snapshot().ID},
		})
	}
	return nil
}

// labelsSince returns the stored labels from after a time up to the learner's cursor. A crash may have left later ones,
// which the learner will meet again.
func (l *learner) labelsSince(after int64) ([]learn.Example, error) {
	stored, err := l.store.Labels()
	stored = slices.DeleteFunc(stored, func(label state.Label) bool { return label.Time <= after || label.Time > l.at.Labels.Time })
	return examplesOf(stored, l.recipe.labels), err
}
