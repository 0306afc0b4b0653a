package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"labeltide/daemon/models"
	"labeltide/daemon/offline"
	"labeltide/ingest/file"
)

// fileRun sets up a command that runs a feed on files.
func fileRun(s *settings, in *input, names []string) (*offline.FileRun, []offline.File, error) {
	c, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	feed, err := s.chosenFeed(c)
	if err != nil {
		return nil, nil, err
	}
	files, err := in.open(names, file.Options{Shape: feed.Input.Shape})
	if err != nil {
		return nil, nil, err
	}
	pool := &models.Pool{Hub: hubClient(s.cmd), Device: c.Device, Log: logger(s.cmd)}
	return &offline.FileRun{Feed: feed, Pool: pool}, files, nil
}

// writeFile leaves a file as it was unless all of the new one is written, and never replaces an input.
func writeFile(path string, mode os.FileMode, inputs []string, write func(io.Writer) error) error {
	if err := checkReplaceable(path, inputs); err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(mode),
		renameio.WithExistingPermissions())
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer draft.Cleanup() //nolint:errcheck // it only removes a draft
	if err := write(draft); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

func checkReplaceable(path string, inputs []string) error {
	old, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // there is nothing to replace, or writing will say what is wrong
	}
	if !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	for _, name := range inputs {
		input, err := os.Stat(name)
		if err == nil && os.SameFile(old, input) {
			return fmt.Errorf("%s is an input: write to another file", path)
		}
	}
	return nil
}
