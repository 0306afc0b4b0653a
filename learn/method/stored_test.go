package method

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"labeltide/internal/codec"
	"labeltide/learn/learntest"
	"labeltide/learn/method/base"
	"labeltide/learn/watch"
)

func TestEveryStoredFieldIsNamed(t *testing.T) {
	values := []any{Settings{}, watch.Watcher{}}
	for _, name := range append([]string{"auto llm", "oie llm"}, everyKind...) {
		settings := settingsFor(name, []string{"a", "b"})
		m, err := New(settings, envFor(t, settings, 1))
		if err != nil {
			t.Fatal(err)
		}
		for _, part := range m.Save() {
			values = append(values, part)
		}
	}
	shaped := newEngine(t, withLayers(multiLabel("auto", 2)), 1)
	parts := shaped.Method().Save()
	for _, layer := range shaped.Layers() {
		layer.Save(parts)
	}
	values = slices.AppendSeq(values, maps.Values(parts))
	for _, value := range values {
		if err := codec.CheckTags(value); err != nil {
			t.Error(err)
		}
	}
}

func TestAMissingPartOrFieldIsAnError(t *testing.T) {
	each(t, []string{"auto llm", "sentistream", "bst han", "oie llm"}, func(t *testing.T, name string) {
		engine := newEngine(t, settingsFor(name, learntest.NewStream(2, 1).Labels()), 1)
		whole := save(t, engine)
		for part := range whole {
			if part == base.StandingPart {
				continue
			}
			parts := maps.Clone(whole)
			delete(parts, part)
			if err := engine.Load(parts); err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("without the part %s: %v", part, err)
			}
		}
		whole["word2vec"] = []byte(strings.Replace(string(whole["word2vec"]), "Counts", "Tally_", 1))
		if err := engine.Load(whole); err == nil || !strings.Contains(err.Error(), "Counts") {
			t.Errorf("with a renamed field: %v", err)
		}
	})
}

func TestModelsDiffer(t *testing.T) {
	a := settingsFor("auto", []string{"a", "b"})
	b := a
	b.SeedWords, b.TeacherShare = map[string][]string{}, 1
	if ModelsDiffer(&a, &b) {
		t.Error("an empty map or a share makes another model")
	}
	b.SeedWords["a"] = []string{"word"}
	if !ModelsDiffer(&a, &b) {
		t.Error("seed words make no other model")
	}
}
