package sentiment

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// labelOf returns the label with the highest logit.
func labelOf(r Reading) string {
	negative, neutral, positive := r.Logits()
	switch {
	case neutral >= max(negative, positive):
		return "neutral"
	case positive > negative:
		return "positive"
	}
	return "negative"
}

// Each file has model-labelled sentences, one a line, under the headings [negative], [neutral] and [positive].
func TestEverydaySentences(t *testing.T) {
	const floor = 0.95
	paths, err := filepath.Glob("testdata/everyday-*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no sentences: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			right, all := map[string]int{}, map[string]int{}
			for label, sentences := range readSentences(t, path) {
				for _, s := range sentences {
					all[label]++
					if reading := score(s); labelOf(reading) == label {
						right[label]++
					} else {
						t.Logf("want %s, got %.1f: %s", label, reading, s)
					}
				}
			}
			t.Logf("%v of %v", right, all)
			if share := float64(total(right)) / float64(total(all)); share < floor {
				t.Errorf("%.3f are right, want %.2f", share, floor)
			}
		})
	}
}

func total(counts map[string]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func readSentences(t testing.TB, path string) map[string][]string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	sentences, label := map[string][]string{}, ""
	for line := range strings.Lines(string(content)) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "["):
			label = strings.Trim(line, "[]")
		case line != "" && label != "":
			sentences[label] = append(sentences[label], line)
		}
	}
	return sentences
}
