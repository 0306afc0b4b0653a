package cuda

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheNewestBLASThatTheDriverRunsComesFirst(t *testing.T) {
	install := func(link, file string) (path string) {
		folder := t.TempDir()
		path = filepath.Join(folder, link)
		if err := errors.Join(os.WriteFile(filepath.Join(folder, file), nil, 0o600), os.Symlink(file, path)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	old := install("libcublas.so.12", "libcublas.so.12.9.1.4")
	newer := install("libcublas.so.12", "libcublas.so.12.10.0.1")
	newest := install("libcublas.so.13", "libcublas.so.13.0.0.19")
	folders := []string{filepath.Dir(old), t.TempDir(), filepath.Dir(newer), filepath.Dir(newest)}
	for driver, want := range map[int][]string{
		12: {newer, old, "libcublas.so.12"},
		13: {newest, "libcublas.so.13", newer, old, "libcublas.so.12"},
	} {
		if got := newestFirst(driver, folders); !slices.Equal(got, want) {
			t.Errorf("with CUDA %d: %q, want %q", driver, got, want)
		}
	}
}
