package learner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/recipe"
	"labeltide/learn/method"
	"labeltide/state"
)

// operate runs an operator's command on the loop. What it has done is in a checkpoint and in the log before it is confirmed.
func (l *Learner) operate(ctx context.Context, command func(context.Context) (message string, err error)) (done wire.Done, err error) {
	err = l.do(ctx, func(ctx context.Context) (err error) {
		if done.Message, err = command(ctx); err != nil {
			return err
		}
		return errors.Join(l.checkpoint(ctx, state.Action), l.telemetry.Audit.Record("operation", access.Caller(ctx), done.Message))
	})
	return done, err
}

// Freeze stops or resumes learning.
func (l *Learner) Freeze(ctx context.Context, r wire.Freeze) (wire.Done, error) {
	return l.operate(ctx, func(ctx context.Context) (string, error) {
		if l.config.Frozen && !r.Frozen {
			return "", errors.New("the feed is frozen by its config or by --frozen")
		}
		l.edits.Frozen = r.Frozen
		l.model.engine.Frozen = r.Frozen
		if r.Frozen {
			return fmt.Sprintf("feed %s is frozen", l.config.Name), nil
		}
		return fmt.Sprintf("feed %s is learning", l.config.Name), l.conform(ctx)
	})
}

// afterRelabel ends the reply to an action that cannot be taken back. The audit finds a label's name by the comma after it.
var afterRelabel = map[string]string{
	"merge":  ", and a rollback does not part the two again",
	"delete": ", and a rollback does not bring it back",
}

// Relabel renames, merges or deletes a label. It also returns the label's name if that may have been a text, of which the
// state file then keeps no trace.
func (l *Learner) Relabel(ctx context.Context, r wire.Relabel) (done wire.Done, hidden string, err error) {
	var describe func(from string) string
	done, err = l.operate(ctx, func(ctx context.Context) (string, error) {
		change, err := l.recipe.CheckRelabel(r)
		if err != nil {
			return "", err
		}
		_, isUnproven := l.edits.Unproven[change.From]
		mayBeAText := isUnproven || recipe.LooksLikeAText(change.From) && slices.Contains(l.edits.Added, change.From)
		if err := l.relabel(ctx, change); err != nil {
			return "", err
		}
		labels := strings.Join(l.recipe.Labels, ", ")
		describe = func(from string) string {
			return fmt.Sprintf("%s of %q: the labels are now %s%s", r.Action, from, labels, afterRelabel[r.Action])
		}
		if r.Action != "delete" || !mayBeAText {
			return describe(r.From), nil
		}
		hidden = change.From
		standIn, err := l.hideLabel(ctx, hidden)
		return describe(standIn), err
	})
	if err == nil { // Only the log goes without the name.
		done.Message = describe(r.From)
	}
	return done, hidden, err
}

// relabel changes the stored labels and notes the edits in one transaction. From then on a restart finishes the job.
func (l *Learner) relabel(ctx context.Context, change recipe.Relabel) error {
	edits := l.edits.Clone()
	edits.Relabel(change)
	if _, err := l.recipeFor(&edits); err != nil {
		return err
	}
	if err := l.checkpoint(ctx, state.Action); err != nil { // No label from before is then read again.
		return err
	}
	relabelStored := l.store.RenameLabel(recipe.SameLabel(change.From), change.To)
	if err := errors.Join(l.store.Apply(relabelStored, checkpoint.EditsNote(l.store).Set(edits)), state.AfterCommit()); err != nil {
		return err
	}
	l.saves.hasEditsNote = true
	if err := l.setEdits(edits); err != nil {
		return err
	}
	return l.conform(ctx)
}

// CloseSubject takes a new subject off the feed's list.
func (l *Learner) CloseSubject(ctx context.Context, id int, message string) (wire.Done, error) {
	return l.operate(ctx, func(context.Context) (string, error) {
		method.CloseSubject(l.model.engine, id)
		l.progress.Subjects++
		return message, nil
	})
}

const maxRules = 10_000

// Rule pins a word to a label, bans it, or clears either.
func (l *Learner) Rule(ctx context.Context, r wire.Rule) (wire.Done, error) {
	return l.operate(ctx, func(context.Context) (string, error) {
		edits := l.edits.Clone()
		message, err := l.recipe.ChangeRules(edits.Rules, r)
		if err != nil {
			return "", err
		}
		if len(edits.Rules) > maxRules {
			return "", fmt.Errorf("a feed has at most %d pinned and banned words", maxRules)
		}
		l.edits = edits
		l.applyEdits(l.model.engine, l.model.settings.Labels)
		return message, nil
	})
}
