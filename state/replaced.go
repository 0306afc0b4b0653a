package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Restore keeps the file that it replaces. Such a file holds texts too, so it ages and forgets like the state file.

const replacedPrefix = FileName + ".replaced-"

// setAside gives a file a second name that is not in use, and starts its ageing.
func setAside(path string) (string, error) {
	for n := 1; ; n++ {
		aside := filepath.Join(filepath.Dir(path), fmt.Sprint(replacedPrefix, n))
		if err := os.Link(path, aside); !errors.Is(err, os.ErrExist) {
			return aside, errors.Join(err, os.Chtimes(aside, time.Time{}, time.Now()))
		}
	}
}

// withFile opens a state file that is not the folder's own.
func withFile(path string, use func(*Store) error) error {
	s := &Store{}
	err := Guarded(func() error { return s.open(path) })
	if err == nil {
		err = use(s)
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return err
}

func (s *Store) replacedFiles() []string {
	paths, _ := fs.Glob(os.DirFS(s.lock.Name()), replacedPrefix+"*") // The pattern is valid.
	for i, name := range paths {
		paths[i] = filepath.Join(s.lock.Name(), name)
	}
	return paths
}

// AgeReplaced leaves only true labels in each file that was replaced before a time. It returns the files that it has changed.
func (s *Store) AgeReplaced(before time.Time) (changed []string, err error) {
	for _, path := range s.replacedFiles() {
		if info, statErr := os.Stat(path); statErr != nil || info.ModTime().After(before) {
			continue
		}
		stripped, stripErr := s.strip(path, func(Label) bool { return false }, func(map[string][]byte) bool { return true })
		if stripped.hadCheckpoints {
			changed = append(changed, path)
		}
		err = errors.Join(err, stripErr)
	}
	return changed, err
}

// ForgetInReplaced removes the true labels that match from every replaced file, and reports whether one did. A feed there that
// had one, or a checkpoint whose parts match, loses its checkpoints.
func (s *Store) ForgetInReplaced(matches func(Label) bool, partsMatch func(map[string][]byte) bool) (found bool, err error) {
	for _, path := range s.replacedFiles() {
		stripped, stripErr := s.strip(path, matches, partsMatch)
		found = found || stripped.hadMatch
		err = errors.Join(err, stripErr)
	}
	return found, err
}

type stripping struct{ hadCheckpoints, hadMatch bool }

// strip works on one replaced file. A damaged one cannot be changed, so it is deleted if anything may match.
func (s *Store) strip(path string, matches func(Label) bool, partsMatch func(map[string][]byte) bool) (result stripping, err error) {
	s.stripping.Lock()
	defer s.stripping.Unlock()
	err = withFile(path, func(old *Store) error {
		names, err := old.Feeds()
		for _, name := range names {
			err = errors.Join(err, old.Feed(name).strip(matches, partsMatch, &result))
		}
		return err
	})
	if !errors.Is(err, ErrDamaged) {
		return result, err
	}
	content, err := os.ReadFile(path)
	if err != nil || !partsMatch(map[string][]byte{"": content}) {
		return stripping{}, err
	}
	return stripping{hadCheckpoints: true}, os.Remove(path)
}

func (f *Feed) strip(matches func(Label) bool, partsMatch func(map[string][]byte) bool, result *stripping) error {
	labels, err := f.Labels()
	if err != nil {
		return err
	}
	hasMatch := slices.ContainsFunc(labels, matches)
	manifests, damage := f.Manifests()
	hasParts := damage != nil || slices.ContainsFunc(manifests, func(m Manifest) bool {
		parts, err := f.Load(m)
		return err != nil || partsMatch(parts)
	})
	result.hadMatch = result.hadMatch || hasMatch
	result.hadCheckpoints = result.hadCheckpoints || hasParts
	if !hasMatch && !hasParts {
		return nil
	}
	return errors.Join(f.Apply(f.Delete(matches), f.dropAllButLabels), f.Scrub())
}

func (f *Feed) dropAllButLabels(tx *bolt.Tx) error {
	return errors.Join(
		f.keepOnly(tx, manifestsBucket, nil),
		f.keepOnly(tx, chunksBucket, nil),
		f.keepOnly(tx, notesBucket, nil),
		f.amendCensus(tx, func(h *holding) { h.Checkpointed = false }),
	)
}
