// Package method holds the ways of learning, each a composition of models and policies in a file of its own.
package method

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/lexicon"
)

// Default is the method that runs when none is named.
const Default = "auto"

var methods = map[string]func(Settings, kernels.Device) learn.Method{
	"auto":        newAuto,
	"sentistream": newSentiStream,
}

// Settings is all that a method is made from.
type Settings struct {
	Method      string
	Labels      []string
	SeedWords   map[string][]string // by label; they replace that label's built-in ones
	Formerly    map[string]string   // a renamed label's first name, which says what built-in words it has
	Seed        uint64
	SentiStream SentiStreamSettings
}

// Names lists the methods.
func Names() []string { return slices.Sorted(maps.Keys(methods)) }

// Check says what is wrong with the name of a method.
func Check(name string) error {
	if methods[name] == nil {
		return fmt.Errorf("unknown method %q: use %s", name, strings.Join(Names(), " or "))
	}
	return nil
}

// New returns a method that has learned nothing yet.
func New(settings Settings, device kernels.Device) (learn.Method, error) {
	if err := Check(settings.Method); err != nil {
		return nil, err
	}
	return methods[settings.Method](settings, device), nil
}

// Seeds returns the seed words of each class.
func (s *Settings) Seeds() [][]string {
	seeds := make([][]string, len(s.Labels))
	for class, label := range s.Labels {
		if seeds[class] = s.SeedWords[label]; seeds[class] == nil {
			seeds[class] = lexicon.Seeds(s.meaning(label))
		}
	}
	return seeds
}

func (s *Settings) meaning(label string) string { return learn.Fold(cmp.Or(s.Formerly[label], label)) }

// classOf returns the class with a meaning such as "positive", or -1.
func (s *Settings) classOf(meaning string) int {
	return slices.IndexFunc(s.Labels, func(label string) bool { return s.meaning(label) == meaning })
}

// Untaught lists the labels that nothing says anything about: no seed word, built-in knowledge or example.
func (s *Settings) Untaught(examples []learn.Example) (labels []string) {
	taught := make([]bool, len(s.Labels))
	for _, example := range examples {
		taught[example.Class] = true
	}
	if neutral := s.classOf("neutral"); neutral >= 0 && s.Method == "auto" && s.isSentiment() {
		taught[neutral] = true
	}
	for class, seeds := range s.Seeds() {
		if len(seeds) == 0 && !taught[class] {
			labels = append(labels, s.Labels[class])
		}
	}
	return labels
}

func (s *Settings) isSentiment() bool {
	return s.classOf("positive") >= 0 && s.classOf("negative") >= 0
}
