package state

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"labeltide/internal/slow"
)

// sample returns a folder with labels on several pages, and three checkpoints.
func sample(t *testing.T) (s *Store, dir string, labels []Label) {
	dir = t.TempDir()
	s = open(t, dir)
	for i := range 120 {
		labels = append(labels, Label{Text: fmt.Sprint("a text that has the number ", i), Label: "x", Time: int64(i)})
	}
	putLabels(t, s.Feed("a"), labels)
	for seed := range byte(3) {
		_, err := save(s.Feed("a"), seed, parts(seed, 3000), time.Now())
		check(t, err)
	}
	return s, dir, labels
}

func content(t *testing.T, dir string) []byte {
	data, err := os.ReadFile(filepath.Join(dir, FileName))
	check(t, err)
	return data
}

func TestNoFlippedBitGoesUnnoticed(t *testing.T) {
	slow.Test(t)
	s, source, labels := sample(t)
	check(t, s.Close())
	good, dir, rng, refused := content(t, source), t.TempDir(), rand.New(rand.NewPCG(1, 1)), 0
	pages := len(bytes.TrimRight(good, "\x00"))/os.Getpagesize() + 1
	for range 4000 {
		// bbolt's own numbers are at the start of a page.
		at, bad := rng.IntN(pages)*os.Getpagesize()+rng.IntN(1<<(4+rng.IntN(9))), bytes.Clone(good)
		bad[at] ^= 1 << rng.IntN(8)
		check(t, os.WriteFile(filepath.Join(dir, FileName), bad, 0o600))
		s, err := Open(dir)
		if err != nil {
			if refused++; !strings.Contains(err.Error(), "labeltide restore") || !bytes.Equal(content(t, dir), bad) {
				t.Fatalf("byte %d: %v", at, err)
			}
			check(t, os.Remove(filepath.Join(dir, FileName))) // bbolt keeps its lock after a panic.
			continue
		}
		got, err := s.Feed("a").Labels()
		manifests, damage := s.Feed("a").Manifests()
		if err != nil || !reflect.DeepEqual(got, labels) || len(manifests) == 0 && damage == nil {
			t.Fatalf("byte %d: %d labels, %d checkpoints, %v", at, len(got), len(manifests), err)
		}
		for _, m := range manifests {
			if loaded, err := s.Feed("a").Load(m); err == nil && !reflect.DeepEqual(loaded, parts(byte(m.ID-1), 3000)) {
				t.Fatalf("byte %d: checkpoint %d has changed", at, m.ID)
			}
		}
		check(t, s.Close())
	}
	if refused < 100 {
		t.Error("the flips missed", refused)
	}
}

func TestScrubLeavesNothingOfWhatWasDeleted(t *testing.T) {
	s, dir, labels := sample(t)
	feed, secret := s.Feed("a"), strings.Repeat("a secret ", 2000)
	putLabels(t, feed, []Label{{Text: secret, Label: "x", Time: 1}})
	check(t, feed.Apply(feed.Delete(func(l Label) bool { return l.Text == secret })))
	check(t, feed.Drop(func(*Manifest) bool { return true }))
	check(t, feed.Scrub())
	check(t, s.Close())
	if data := content(t, dir); bytes.Contains(data, []byte("secret")) || bytes.Contains(data, parts(0, 3000)["weights"][:32]) {
		t.Error("it is still in the file")
	}
	feed = open(t, dir).Feed("a")
	mustHold(t, feed, 2, 3000)
	if got, _ := feed.Labels(); !reflect.DeepEqual(got, labels) {
		t.Error(len(got), "labels")
	}
}

func TestRestoreTakesOnlyAWholeCopyAndKeepsTheOldFile(t *testing.T) {
	s, _, _ := sample(t)
	file, err := s.Copy()
	check(t, err)
	defer file.Close()
	backup, err := io.ReadAll(file)
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, FileName), []byte("old"), 0o600))
	chunk := parts(0, 3000)["weights"][:32]
	for _, bad := range [][]byte{nil, backup[:len(backup)/2], bytes.Replace(backup, chunk, make([]byte, 32), 1)} {
		if _, err := Restore(dir, bytes.NewReader(bad), false, nil); err == nil || string(content(t, dir)) != "old" {
			t.Errorf("%d bytes: %v", len(bad), err)
		}
	}
	restored, err := Restore(dir, bytes.NewReader(backup), false, nil)
	aside := restored.Aside
	check(t, err)
	if old, _ := os.ReadFile(aside); string(old) != "old" {
		t.Error("the old file is gone")
	}
	mustHold(t, open(t, dir).Feed("a"), 2, 3000)
}
