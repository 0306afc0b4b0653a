package state

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"labeltide/internal/slow"

	bolt "go.etcd.io/bbolt"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func putLabels(t *testing.T, feed *Feed, labels []Label) {
	t.Helper()
	_, err := feed.PutLabels(labels)
	check(t, err)
}

// parts do not compress.
func parts(seed byte, size int) map[string][]byte {
	weights := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(weights)
	return map[string][]byte{"weights": weights, "lexicon": {seed}, "empty": {}}
}

func mustHold(t *testing.T, feed *Feed, seed byte, size int) {
	t.Helper()
	manifests, err := feed.Manifests()
	check(t, err)
	var header byte
	check(t, manifests[0].Decode(&header))
	got, err := feed.Load(manifests[0])
	check(t, err)
	if header != seed || !reflect.DeepEqual(got, parts(seed, size)) {
		t.Fatalf("the newest checkpoint is %d, want %d, whole", header, seed)
	}
}

func TestCheckpointsAreKeptAndTheFileLevelsOff(t *testing.T) {
	slow.Test(t)
	dir := t.TempDir()
	s, sizes := open(t, dir), []int64{}
	for seed := range byte(20) {
		_, err := save(s.Feed("a"), seed, parts(seed, 1<<20), time.Unix(0, 0).Add(time.Duration(seed)*20*time.Minute))
		check(t, err)
		check(t, s.db.View(func(tx *bolt.Tx) error { sizes = append(sizes, tx.Size()); return nil }))
	}
	check(t, s.Close())
	s = open(t, dir)
	mustHold(t, s.Feed("a"), 19, 1<<20)
	// The newest three, the first of the two hours before the last one, and the first of the day.
	mine, _ := s.Feed("a").Manifests()
	other, _ := s.Feed("b").Manifests()
	if len(mine) != 6 || len(other) != 0 || sizes[19] > sizes[12]*5/4 {
		t.Errorf("%d and %d checkpoints; sizes %v", len(mine), len(other), sizes)
	}
}

func TestACheckpointThatStopsHalfwayLeavesTheLastOne(t *testing.T) {
	const size = 2*chunksPerCommit*chunkBytes + 1
	defer func(old func() error) { AfterCommit = old }(AfterCommit)
	s := open(t, t.TempDir())
	feed := s.Feed("a")
	_, err := save(feed, 1, parts(1, 100), time.Now())
	check(t, err)
	for stopAt := 1; ; stopAt++ {
		commits := 0
		AfterCommit = func() error {
			if commits++; commits == stopAt && commits < 4 { // The fourth is the manifest's.
				return errors.New("stopped")
			}
			return nil
		}
		if _, err := save(feed, 2, parts(2, size), time.Now()); err == nil {
			break
		}
		mustHold(t, feed, 1, 100)
	}
	mustHold(t, feed, 2, size)
	check(t, s.db.View(func(tx *bolt.Tx) error {
		if n, want := feed.bucket(tx, chunksBucket).Stats().KeyN, 2+2*chunksPerCommit+2; n != want {
			t.Errorf("%d chunks remain, want %d", n, want)
		}
		return nil
	}))
}

func TestTheLaterLabelStays(t *testing.T) {
	feed := open(t, t.TempDir()).Feed("a")
	putLabels(t, feed, []Label{{Text: "x", Label: "old", Time: 1}, {Text: "y\xff", Label: "other", Time: 2}, {Text: "x", Label: "new", Time: 3}, {Text: "x", Target: "z", Label: "aimed", Time: 4}})
	putLabels(t, feed, []Label{{Text: "x", Label: "old", Time: 1}}) // read again after a crash
	got, err := feed.Labels()
	check(t, err)
	if want := []Label{{Text: "y\xff", Label: "other", Time: 2}, {Text: "x", Label: "new", Time: 3, First: 1}, {Text: "x", Target: "z", Label: "aimed", Time: 4}}; !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}

func TestOneProcessAtATime(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "another labeltide is running") {
		t.Error(err)
	}
}

func TestDamageIsReportedAndTheFileLeftAlone(t *testing.T) {
	source := t.TempDir()
	s := open(t, source)
	putLabels(t, s.Feed("a"), []Label{{Text: "a precious label", Label: "x", Time: 1}})
	check(t, s.db.Update(func(tx *bolt.Tx) error { return put(tx.Bucket(metaBucket), []byte("spare"), 0) }))
	good, err := os.ReadFile(filepath.Join(source, FileName))
	check(t, err)
	check(t, s.db.Update(func(tx *bolt.Tx) error { return put(tx.Bucket(metaBucket), formatKey, Format+1) }))
	newer, err := os.ReadFile(filepath.Join(source, FileName))
	check(t, err)

	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"empty":     {nil, "damaged"},
		"not bbolt": {bytes.Repeat([]byte("text"), 5000), "damaged"},
		"truncated": {good[:3*os.Getpagesize()], "damaged"},
		"flipped":   {bytes.ReplaceAll(good, []byte("precious"), []byte("pr3cious")), "checksum"},
		"newer":     {newer, "upgrade labeltide"},
	} {
		path := filepath.Join(t.TempDir(), FileName)
		check(t, os.WriteFile(path, c.content, 0o600))
		if _, err := Open(filepath.Dir(path)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, c.content) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

func TestUnchangedWeightsAreStoredOnceAndOutliveTheirCheckpoint(t *testing.T) {
	s := open(t, t.TempDir())
	feed := s.Feed("a")
	save := func() Part {
		m, err := save(feed, byte(1), parts(1, 1<<20), time.Unix(0, 0).Add(time.Duration(s.db.Stats().TxN)*24*time.Hour), "weights")
		check(t, err)
		return m.Parts[2]
	}
	first := save()
	for range 2 * Kept {
		if part := save(); part.Owner != first.Owner {
			t.Fatal("the weights were written again")
		}
	}
	mustHold(t, feed, 1, 1<<20)
	check(t, feed.update(func(tx *bolt.Tx) error {
		return feed.bucket(tx, chunksBucket).Put(chunkKey(first.Owner, first.First+1), []byte("damage"))
	}))
	if save().Owner == first.Owner {
		t.Error("damaged weights were shared")
	}
	mustHold(t, feed, 1, 1<<20)
}

func save(f *Feed, header any, parts map[string][]byte, now time.Time, shareable ...string) (Manifest, error) {
	manifest, err := NewManifest(Routine, header, now)
	if err != nil {
		return manifest, err
	}
	return f.Save(manifest, parts, shareable...)
}

func TestAVerdictOnOneLabelIsLaidOverTheStoredOne(t *testing.T) {
	feed := open(t, t.TempDir()).Feed("a")
	putLabels(t, feed, []Label{
		{Text: "late and rude", Label: "delay", Time: 1},
		{Text: "Late and rude", Verdict: &Verdict{Yes: []string{"staff", "food"}, Partial: true}, Time: 2},
		{Text: "late and rude", Verdict: &Verdict{No: []string{"food"}, Partial: true}, Time: 3},
		{Text: "not about food", Verdict: &Verdict{No: []string{"food"}, Partial: true}, Time: 4},
	})
	is := func(name string) func(string) bool { return func(other string) bool { return other == name } }
	if err := feed.Apply(feed.RenameLabel(is("staff"), "crew"), feed.RenameLabel(is("food"), "")); err != nil {
		t.Fatal(err)
	}
	got, err := feed.Labels()
	want := Label{Text: "late and rude", Verdict: &Verdict{Yes: []string{"crew", "delay"}}, Time: 3, First: 1}
	if err != nil || len(got) != 1 || !got[0].Equal(want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
