package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"labeltide/learn"
	"labeltide/learn/text"
	"labeltide/state"
)

// What an operator can do to a running feed. Each operation runs on the learner, and has a checkpoint before it is confirmed.

// onLearner runs do between two of the learner's rounds.
func (f *feed) onLearner(ctx context.Context, do func(context.Context, *learner) error) error {
	if host := f.otherLearner(); host != "" {
		return fmt.Errorf("the feed's learner is on %s: ask that daemon", host)
	}
	done := make(chan error, 1)
	select {
	case f.control <- func(l *learner) {
		err := errors.New("the feed's learner has failed")
		defer func() { done <- err }()
		err = do(context.WithoutCancel(ctx), l)
	}:
		return <-done
	case <-time.After(30 * time.Second):
		return unavailable{errors.New("the feed's learner is busy, or has not started: nothing was changed")}
	case <-ctx.Done():
		return unavailable{ctx.Err()}
	}
}

// A TrueLabel is one that a feed has stored.
type TrueLabel struct {
	Text   string    `json:"text"`
	Target string    `json:"target,omitempty"`
	Label  string    `json:"label"`
	Time   time.Time `json:"time,omitzero"`
}

// A Checkpoint is one that a feed has kept.
type Checkpoint struct {
	ID       uint64    `json:"id"`
	Time     time.Time `json:"time"`
	Snapshot uint64    `json:"snapshot"`
	Records  uint64    `json:"records"`
	Method   string    `json:"method"`
	Labels   []string  `json:"labels"`
}

type keptCheckpoint struct {
	Checkpoint
	header   header
	manifest state.Manifest
}

// checkpoints lists those that can be read, newest first.
func (f *feed) checkpoints() (kept []keptCheckpoint) {
	manifests, _ := f.store.Manifests()
	for _, m := range manifests {
		var h header
		if m.Decode(&h) == nil {
			c := Checkpoint{m.ID, time.Unix(0, m.Time).UTC(), h.Snapshot, h.Progress.Records, h.Settings.Method, h.Settings.Labels}
			kept = append(kept, keptCheckpoint{c, h, m})
		}
	}
	return kept
}

// A Rollback asks for an earlier model. By default that is the newest one before the model that serves.
type Rollback struct {
	To     uint64 `json:"to,omitempty"`    // a checkpoint's id
	Start  bool   `json:"start,omitempty"` // forget all that was learned from the stream
	Freeze bool   `json:"freeze,omitempty"`
}

// Done confirms an operation.
type Done struct {
	Message string `json:"message"`
}

func (l *learner) confirm(ctx context.Context, format string, v ...any) (Done, error) {
	l.train(func() {})
	return Done{fmt.Sprintf(format, v...)}, errors.Join(l.checkpoint(ctx), l.audit(time.Now(), "operation", caller(ctx), format, v...))
}

// rollback restores a model, never a cursor, and teaches it the true labels that have come since.
func (l *learner) rollback(ctx context.Context, r Rollback) (Done, error) {
	to, err := "the true labels alone", error(nil)
	if r.Start {
		err = l.retrain(ctx, true)
	} else {
		to, err = l.rewind(r.To)
	}
	if err != nil {
		return Done{}, err
	}
	if r.Freeze {
		l.edits.Frozen, l.engine.Frozen = true, true
	}
	l.event(ctx, learn.Event{Kind: "rollback", Message: "rolled back to " + to, Details: map[string]any{"by": "operator"}})
	l.train(func() {})
	return Done{"rolled back to " + to}, l.checkpoint(ctx)
}

func (l *learner) rewind(id uint64) (string, error) {
	kept := l.checkpoints()
	i := slices.IndexFunc(kept, func(c keptCheckpoint) bool {
		return c.ID == id || id == 0 && c.Snapshot < l.engine.Snapshot().ID
	})
	if i < 0 {
		return "", errors.New("there is no such earlier checkpoint: see --list, or use --start")
	}
	c := kept[i]
	if theirs := identity(&c.header.Settings); theirs != identity(&l.settings) || theirs != identity(&l.recipe.Settings) {
		return "", fmt.Errorf("checkpoint %d is of another method, label set, seed or seed words", c.ID)
	}
	parts, err := l.store.Load(c.manifest)
	if err != nil {
		return "", err
	}
	missed, since := []learn.Example(nil), c.header.Progress.Labels.Time
	if c.header.Examples != l.recipe.examplesDigest {
		missed, since = l.recipe.examples, 0
	}
	stored, err := l.labelsSince(since)
	if err == nil {
		err = l.engine.Rewind(parts)
	}
	if err != nil {
		return "", err
	}
	l.age(c.header.Progress.Aged)
	l.engine.Teach(slices.Concat(missed, stored))
	return fmt.Sprintf("checkpoint %d, of %s", c.ID, c.Time.Format(time.RFC3339)), nil
}

// A Freeze stops or resumes learning.
type Freeze struct {
	Frozen bool `json:"frozen"`
}

func (l *learner) freeze(ctx context.Context, r Freeze) (Done, error) {
	if l.Frozen && !r.Frozen {
		return Done{}, errors.New("the feed is frozen by its config or by --frozen")
	}
	if l.edits.Frozen, l.engine.Frozen = r.Frozen, r.Frozen; r.Frozen {
		return l.confirm(ctx, "feed %s is frozen", l.Name)
	}
	if err := l.conform(ctx); err != nil {
		return Done{}, err
	}
	return l.confirm(ctx, "feed %s is learning", l.Name)
}

// A Relabel renames a label, merges it into another, or deletes it with its true labels.
type Relabel struct {
	Action string `json:"action"` // rename, merge or delete
	From   string `json:"from"`
	To     string `json:"to,omitempty"`
}

func (l *learner) relabel(ctx context.Context, r Relabel) (Done, error) {
	from, err := l.recipe.class(r.From)
	if err != nil {
		return Done{}, err
	}
	to, exists := l.recipe.labels.Class(r.To)
	isFrom := sameLabel(r.From)
	switch name := strings.TrimSpace(r.To); {
	case r.Action == "delete":
		r.To = ""
	case r.Action == "merge" && exists && to != from:
		r.To = l.recipe.Labels[to]
	case r.Action == "merge":
		err = fmt.Errorf("%.60q is not another of the feed's labels", r.To)
	case r.Action != "rename":
		err = fmt.Errorf("%.60q is not rename, merge or delete", r.Action)
	case exists && to != from:
		err = fmt.Errorf("the feed already has the label %q: merge them instead", l.recipe.Labels[to])
	default:
		r.To, err = name, learn.CheckLabel(name)
	}
	if err == nil && r.Action != "rename" && len(l.recipe.Labels) == 2 {
		err = errors.New("a feed needs two labels")
	}
	if err == nil {
		err = l.store.Relabel(func(stored state.Label) bool { return isFrom(stored.Label) }, r.To)
	}
	if err != nil {
		return Done{}, err
	}
	edits := l.edits.clone()
	edits.rename(r.From, r.To)
	if err := l.adopt(ctx, edits); err != nil {
		return Done{}, err
	}
	return l.confirm(ctx, "%s of %q: the labels are now %s", r.Action, r.From, strings.Join(l.recipe.Labels, ", "))
}

// A LexiconWord is one that a feed takes as a sign of a label, or that is banned.
type LexiconWord struct {
	Word   string `json:"word"`
	Label  string `json:"label,omitempty"`
	Origin string `json:"origin"` // pinned, banned, seeded, taught or learned
}

func (f *feed) lexicon() []LexiconWord {
	f.mu.Lock()
	rules, model := f.rules, f.model.Load()
	f.mu.Unlock()
	words, ruled := []LexiconWord{}, map[text.Token]bool{}
	for _, word := range sortedKeys(rules) {
		token, _ := learn.RuleWord(word)
		label, origin := rules[word], "pinned"
		if ruled[token] = true; label == "" {
			origin = "banned"
		}
		words = append(words, LexiconWord{word, label, origin})
	}
	for _, w := range model.Stats.Words {
		if token, _ := learn.RuleWord(w.Spelling); !ruled[token] {
			words = append(words, LexiconWord{w.Spelling, model.Labels[w.Class], w.Origin})
		}
	}
	slices.SortStableFunc(words, func(a, b LexiconWord) int { return cmp.Compare(a.Label, b.Label) })
	return words
}

// A Rule pins a word to a label, bans it, or clears either.
type Rule struct {
	Action string `json:"action"` // pin, ban or clear
	Word   string `json:"word"`
	Label  string `json:"label,omitempty"`
}

const maxRules = 10_000

func (l *learner) rule(ctx context.Context, r Rule) (Done, error) {
	token, err := learn.RuleWord(r.Word)
	if err != nil {
		return Done{}, err
	}
	edits, word := l.edits.clone(), strings.ToLower(strings.TrimSpace(r.Word))
	maps.DeleteFunc(edits.Rules, func(other, _ string) bool {
		theirs, _ := learn.RuleWord(other)
		return theirs == token
	})
	message := fmt.Sprintf("%q is neither pinned nor banned", word)
	switch r.Action {
	case "pin":
		class, err := l.recipe.class(r.Label)
		if err != nil {
			return Done{}, err
		}
		edits.Rules[word] = l.recipe.Labels[class]
		message = fmt.Sprintf("%q is pinned to %q", word, edits.Rules[word])
	case "ban":
		edits.Rules[word], message = "", fmt.Sprintf("%q is banned", word)
	case "clear":
	default:
		return Done{}, fmt.Errorf("%.60q is not pin, ban or clear", r.Action)
	}
	if len(edits.Rules) > maxRules {
		return Done{}, fmt.Errorf("a feed has at most %d pinned and banned words", maxRules)
	}
	l.edits = edits
	l.applyEdits()
	return l.confirm(ctx, "%s", message)
}
