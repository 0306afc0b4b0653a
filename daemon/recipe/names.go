package recipe

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"

	"labeltide/learn"
)

// CheckName says why a string cannot be the name of a new label.
func CheckName(label string) error {
	if err := learn.CheckLabel(label); err != nil {
		return err
	}
	// Python writes its lists with single quotes.
	trimmed := strings.ReplaceAll(strings.TrimSpace(label), "'", `"`)
	opens := strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{")
	if opens && (json.Valid([]byte(trimmed)) || json.Valid([]byte(label))) {
		return fmt.Errorf("the label %.60s is a list or an object: give one name", strings.Join(strings.Fields(label), " "))
	}
	return nil
}

// LooksLikeAText reports whether a name is more like a sentence than a label.
func LooksLikeAText(label string) bool {
	const mostWords, mostCharacters = 4, 60
	return len(strings.Fields(label)) > mostWords || utf8.RuneCountInString(label) > mostCharacters
}

// NearMiss returns the known label that a name is probably a slip for. Names that differ only in a number, such as
// "tier 1" and "tier 2", are no slips.
func NearMiss(label string, known []string) (meant string, found bool) {
	if len(label) > learn.MaxLabelBytes {
		return "", false
	}
	typed := lettersAndDigits(label)
	fewest := 0
	for _, name := range known {
		slips, isNear := slipsBetween(typed, lettersAndDigits(name))
		if isNear && (!found || slips < fewest) {
			meant = name
			fewest = slips
			found = true
		}
	}
	return meant, found
}

func slipsBetween(typed, known string) (slips int, isNear bool) {
	const shortestWithOneSlip, shortestWithTwo, shortestAbbreviation = 3, 8, 3
	switch {
	case typed == "" || known == "": // Emoji and signs have no spelling.
		return 0, false
	case typed == known:
		return 0, true
	case withoutDigits(typed) == withoutDigits(known) && withoutDigits(typed) != typed && withoutDigits(known) != known:
		return 0, false
	}
	slips = edlib.OSADamerauLevenshteinDistance(typed, known)
	length := utf8.RuneCountInString(known)
	abbreviates := strings.HasPrefix(known, typed) && utf8.RuneCountInString(typed) >= shortestAbbreviation
	return slips, abbreviates || slips == 1 && length >= shortestWithOneSlip || slips == 2 && length >= shortestWithTwo
}

func lettersAndDigits(label string) string {
	return keep(learn.Fold(label), func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) })
}

func withoutDigits(s string) string {
	return keep(s, func(r rune) bool { return !unicode.IsDigit(r) })
}

func keep(s string, wanted func(rune) bool) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return !wanted(r) }), "")
}
