package learn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Limits of a label set.
const (
	MaxLabels     = 1000
	MaxLabelBytes = 200
)

// A LabelSet numbers labels as classes. Another letter case of a label is the same label.
type LabelSet struct {
	Names   []string // by class
	classes map[string]int
}

// Fold returns the form in which two spellings of a label are equal.
func Fold(label string) string {
	folded := strings.TrimSuffix(strings.TrimSpace(cases.Fold().String(norm.NFKC.String(label))), ".")
	if whole, is := strings.CutSuffix(folded, ".0"); is && whole != "" && strings.Trim(whole, "-0123456789") == "" {
		return whole // pandas writes a column of whole numbers so if it has a gap.
	}
	return folded
}

// CheckLabel says why a string cannot be a label.
func CheckLabel(label string) error {
	switch {
	case strings.TrimSpace(label) == "":
		return errors.New("a label is empty")
	case len(label) > MaxLabelBytes:
		return fmt.Errorf("the label %.40q… is longer than %d bytes", label, MaxLabelBytes)
	case !utf8.ValidString(label):
		return fmt.Errorf("the label %q is not UTF-8", label)
	}
	return nil
}

// NewLabelSet returns the set of some labels, which may repeat. Their order does not matter, except that the first
// spelling of each stays.
func NewLabelSet(labels []string) (*LabelSet, error) {
	s := &LabelSet{classes: map[string]int{}}
	for _, label := range labels {
		if err := CheckLabel(label); err != nil {
			return nil, err
		}
		if _, known := s.Class(label); !known {
			s.Names = append(s.Names, strings.TrimSpace(label))
			s.classes[Fold(label)] = 0
		}
	}
	if len(s.Names) < 2 || len(s.Names) > MaxLabels {
		return nil, fmt.Errorf("a label set has from 2 to %d labels, and this one has %d", MaxLabels, len(s.Names))
	}
	slices.SortFunc(s.Names, func(a, b string) int { return strings.Compare(Fold(a), Fold(b)) })
	for class, name := range s.Names {
		s.classes[Fold(name)] = class
	}
	return s, nil
}

// Class returns a label's class.
func (s *LabelSet) Class(label string) (class int, known bool) {
	class, known = s.classes[label]
	if !known {
		class, known = s.classes[Fold(label)]
	}
	return class, known
}
