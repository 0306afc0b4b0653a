package method

import (
	"slices"
	"testing"

	"labeltide/learn"
)

func TestTraits(t *testing.T) {
	having := func(hasLLM bool, trait func(Traits) bool) []string {
		return slices.DeleteFunc(Names(), func(name string) bool { return !trait(Describe(name, hasLLM)) })
	}
	for i, c := range [][2][]string{
		{having(false, func(m Traits) bool { return m.Adapts }), {"auto", "bst", "cst", "oie", "sentistream"}},
		{having(false, func(m Traits) bool { return m.FilesOnly }), {"ast", "supervised"}},
		{having(false, func(m Traits) bool { return m.Prompts }), {"oie", "zero-shot"}},
		{having(true, func(m Traits) bool { return m.Prompts }), {"oie", "source-only", "zero-shot"}},
		{having(true, func(m Traits) bool { return m.TrainsModel }), {"ast", "bst", "cst", "supervised"}},
	} {
		if !slices.Equal(c[0], c[1]) {
			t.Errorf("case %d: %v, want %v", i, c[0], c[1])
		}
	}
	if _, err := New(settingsFor("nothing", nil), Env{}); err == nil {
		t.Error("an unknown method was made")
	}
}

func TestUntaughtLabels(t *testing.T) {
	labels := []string{"billing", "negative", "neutral", "positive"}
	for name, want := range map[string][]string{
		"auto":         {"billing"},
		"auto encoder": nil,
		"sentistream":  {"billing", "neutral"},
		"cst bert":     {"billing", "neutral", "positive"},
	} {
		settings := settingsFor(name, labels)
		if got := settings.Untaught([]learn.Example{{Class: 1}}); !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}
