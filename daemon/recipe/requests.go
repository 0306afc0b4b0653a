package recipe

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"labeltide/daemon/api/wire"
	"labeltide/learn"
)

// CheckRelabel returns the change that an operator asks for, by the feed's own names, or why it is refused.
func (r *Recipe) CheckRelabel(request wire.Relabel) (change Relabel, err error) {
	if change.From, err = r.Name(request.From); err != nil {
		return change, err
	}
	if request.Action != "rename" && len(r.Labels) == 2 {
		return change, errors.New("a feed needs two labels")
	}
	existing, notALabel := r.Name(request.To)
	isAnother := notALabel == nil && existing != change.From
	switch {
	case request.Action == "delete":
	case request.Action == "merge" && isAnother:
		change.To = existing
	case request.Action == "merge":
		err = errors.Join(fmt.Errorf("%.60q is not another of the feed's labels", request.To), notALabel)
	case request.Action != "rename":
		err = fmt.Errorf("%.60q is not rename, merge or delete", request.Action)
	case isAnother:
		err = fmt.Errorf("the feed already has the label %q: merge them instead", existing)
	default:
		change.To = strings.TrimSpace(request.To)
		err = CheckName(change.To)
	}
	return change, err
}

// ChangeRules carries out a pin, a ban or their clearing on the rules of some edits, and says what it has done.
func (r *Recipe) ChangeRules(rules map[string]string, request wire.Rule) (message string, err error) {
	token, err := learn.RuleWord(request.Word)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(rules, func(other, _ string) bool {
		theirs, _ := learn.RuleWord(other)
		return theirs == token
	})
	word := strings.ToLower(strings.TrimSpace(request.Word))
	switch request.Action {
	case "pin":
		rules[word], err = r.Name(request.Label)
		return fmt.Sprintf("%q is pinned to %q", word, rules[word]), err
	case "ban":
		rules[word] = ""
		return fmt.Sprintf("%q is banned", word), nil
	case "clear":
		return fmt.Sprintf("%q is neither pinned nor banned", word), nil
	}
	return "", fmt.Errorf("%.60q is not pin, ban or clear", request.Action)
}
