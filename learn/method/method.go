// Package method holds the ways of learning, each a composition of models and policies in a file of its own.
package method

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/lexicon"
)

// Default is the method that runs when none is named.
const Default = "sentistream"

var methods = map[string]func(Settings, kernels.Device) learn.Method{
	"sentistream": newSentiStream,
}

// Settings is all that a method is made from.
type Settings struct {
	Method      string
	Labels      []string
	SeedWords   map[string][]string // by label; they replace that label's built-in ones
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
			seeds[class] = lexicon.Seeds(label)
		}
	}
	return seeds
}
