package tokenizer

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A normaliser rewrites a text before it is cut.
type normaliser func(string) string

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func newNormalisers(sequence *Step) (all []normaliser, err error) {
	for _, step := range sequence.flattened("normalizers") {
		apply, err := newNormaliser(step)
		if err != nil {
			return nil, err
		}
		all = append(all, apply)
	}
	return all, nil
}

func newNormaliser(step *Step) (normaliser, error) {
	if form, isForm := normalForms[step.Type()]; isForm {
		return form.String, nil
	}
	switch step.Type() {
	case bertNormaliserType:
		return bertNormaliserOf(step).apply, nil
	case "Precompiled":
		return newCharMap(step.text("precompiled_charsmap"))
	case "Replace":
		return newReplacement(step)
	case "Strip":
		return newStripper(step), nil
	case "Lowercase":
		return func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "İ", dottedSmallI)) }, nil
	}
	return nil, fmt.Errorf("its tokenizer normalises texts by %.40q, which is not supported", step.Type())
}

// dottedSmallI is the only lower case of a letter that has two characters.
const dottedSmallI = "i\u0307"

func newReplacement(step *Step) (normaliser, error) {
	settings, _ := (*step)["pattern"].(map[string]any)
	pattern := new(Step(settings))
	with := step.text("content")
	if literal := pattern.text("String"); literal != "" {
		return func(text string) string { return strings.ReplaceAll(text, literal, with) }, nil
	}
	// Go's \s is ASCII alone.
	expression, err := regexp.Compile(strings.ReplaceAll(pattern.text("Regex"), `\s+`, `[\s\v\x{85}\pZ]+`))
	if err != nil || expression.MatchString("") {
		return nil, fmt.Errorf("its tokenizer replaces the pattern %.40q, which is not supported", pattern.text("Regex"))
	}
	return func(text string) string { return expression.ReplaceAllLiteralString(text, with) }, nil
}

func newStripper(step *Step) normaliser {
	left := step.flag("strip_left", true)
	right := step.flag("strip_right", true)
	return func(text string) string {
		if left {
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		}
		if right {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		}
		return text
	}
}
