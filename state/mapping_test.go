package state

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// diskWaits counts how often a function has to wait for a mapped page that is not cached.
func diskWaits(t *testing.T, do func()) int {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Rusage
	check(t, unix.Getrusage(unix.RUSAGE_THREAD, &before))
	do()
	check(t, unix.Getrusage(unix.RUSAGE_THREAD, &after))
	return int(after.Majflt - before.Majflt)
}

func dropFromCache(t *testing.T, path string) {
	t.Helper()
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	check(t, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func TestAFileThatIsNotCachedIsNotReadAPageAtATime(t *testing.T) {
	const size = 8 << 20
	dir := t.TempDir()
	s := open(t, dir)
	_, err := save(s.Feed("a"), 1, parts(1, size), time.Unix(0, 0))
	check(t, err)
	for name, read := range map[string]func(){
		"a checkpoint": func() { mustHold(t, s.Feed("a"), 1, size) },
		"a backup": func() {
			file, err := s.Copy()
			check(t, err)
			check(t, file.Close())
		},
	} {
		dropFromCache(t, filepath.Join(dir, FileName))
		pages := size / os.Getpagesize()
		if waits := diskWaits(t, read); waits > pages/2 {
			t.Errorf("%s of %d pages waited for the disk %d times", name, pages, waits)
		}
	}
}
