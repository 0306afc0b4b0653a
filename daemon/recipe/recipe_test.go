package recipe

import (
	"crypto/sha256"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labeltide/daemon/config"
	"labeltide/ingest/record"
)

func TestNearMisses(t *testing.T) {
	known := []string{"positive", "negative", "card_lost", "tier 1", "spam", "no", "👍", "Lieferung"}
	for typed, want := range map[string]string{
		"positve": "positive", "postiive": "positive", "nagetive": "negative", "neg": "negative", "positives": "positive",
		"card lost": "card_lost", "card-lsot": "card_lost", "sapm": "spam", "tier1": "tier 1", "Liefreung": "Lieferung",
		"neutral": "", "tier 2": "", "card_found": "", "ok": "", "go": "", "👎": "", "billing": "",
	} {
		if got, _ := NearMiss(typed, known); got != want {
			t.Errorf("%q is taken for %q, want %q", typed, got, want)
		}
	}
}

func TestAListOrObjectIsNoName(t *testing.T) {
	for name, isGood := range map[string]bool{
		`["a"]`: false, `[]`: false, `{"a": 1}`: false, `['a', 'b']`: false, `["it's"]`: false, "[urgent]": true, "{x}": true, "1": true,
	} {
		if err := CheckName(name); (err == nil) != isGood {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// Checkpoints store the digest, so a change to it would have every feed taught again.
func TestTheDigestOfExamplesIsPinned(t *testing.T) {
	rows := []record.Record{{Text: "great", Label: "b"}, {Text: "so so", Target: "it", Label: "a"}}
	r, err := New(Ingredients{Feed: config.NewFeed("a"), Rows: rows})
	if want := sha256.Sum256([]byte("1 5 great \n0 5 so so it\n")); err != nil || r.ExamplesDigest != want {
		t.Errorf("%x, %v", r.ExamplesDigest, err)
	}
}

// Whatever is renamed, merged or deleted, the config's labels and those of each earlier model must lead to where they went.
func TestLabelsAreFollowedThroughAnyRelabelling(t *testing.T) {
	names := strings.Fields("a b c d e f g")
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		type model struct {
			edits Edits
			now   map[string]string // by its own names
		}
		var edits Edits
		present := slices.Clone(names[:5])
		var models []model
		for len(present) > 1 && len(models) < 8 {
			m := model{edits: edits, now: map[string]string{}}
			for _, label := range present {
				m.now[label] = label
			}
			models = append(models, m)

			change := Relabel{From: present[rng.IntN(len(present))], To: append(names, "")[rng.IntN(len(names)+1)]}
			edits = edits.Clone()
			edits.Relabel(change)
			present = slices.DeleteFunc(present, func(label string) bool { return label == change.From })
			if change.To != "" && !slices.Contains(present, change.To) {
				present = append(present, change.To)
			}
			for i, m := range models {
				for label := range m.now {
					if m.now[label] == change.From {
						m.now[label] = change.To
					}
					if got := edits.Follow(label, &m.edits); got != m.now[label] || i == 0 && edits.Current(label) != got {
						t.Fatalf("after %v, %s of model %d leads to %q, want %q", edits.Relabels, label, i, got, m.now[label])
					}
				}
			}
		}
	}
}
