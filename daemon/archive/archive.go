// Package archive keeps a feed's recent results with their texts, and searches them.
//
// They are in a folder of small bbolt files. The oldest is deleted whole when the folder is full or the file has aged, and one is
// written anew to forget a text. So no bytes of a text stay behind in free pages, and the state file never waits for results.
package archive

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/state"
)

const (
	mostSegmentBytes = 16 << 20
	// A block that is not full is written again with each flush.
	blockRecords, blockBytes = 1024, 256 << 10
)

// Dir is where a state folder has a feed's results.
func Dir(stateDir, feed string) string { return filepath.Join(stateDir, "results", feed) }

// Feeds names those that have results in a state folder.
func Feeds(stateDir string) (names []string) {
	entries, _ := os.ReadDir(Dir(stateDir, "")) // There may be none.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Options are what an Archive is held to.
type Options struct {
	Dir      string
	MaxBytes int64
	Keep     time.Duration
	// IsShort, if set, reports that the disk is nearly full. The archive then does not grow.
	IsShort func() bool
	Log     *slog.Logger
}

// An Archive is safe for concurrent use. A folder has one that writes.
type Archive struct {
	options      Options
	segmentBytes int

	mu        sync.Mutex
	unwritten []numberedBlock // that are closed
	open      numberedBlock   // takes the next result, unless it has no block
	closed    *block          // the last that was
	waiting   int             // bytes since the last flush
	words     wordWriter

	files  sync.RWMutex
	active segment // that is written to, unless it has no path
}

// Open returns a folder's archive, and the last message that it has results of.
func Open(options Options) (a *Archive, last jetstream.Cursor, err error) {
	a = &Archive{options: options, segmentBytes: int(min(mostSegmentBytes, options.MaxBytes/8))}
	if err := os.Remove(filepath.Join(options.Dir, rewriteName)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, last, err
	}
	err = a.readNewestFirst(func(blocks []*storedBlock) error {
		if len(blocks) == 0 {
			return nil
		}
		last = blocks[len(blocks)-1].head.Last
		return errEnough
	})
	return a, last, err
}

// A Batch is the results of one model.
type Batch struct {
	Outcomes []results.Outcome
	// Labels names their classes, as they are after the feed's first so many Relabels.
	Labels   []string
	Relabels int
	Last     jetstream.Cursor // the message that the last one came in
}

// Add takes results, which Flush then stores. It leaves out any that would take more than an eighth of the archive.
func (a *Archive) Add(batch *Batch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if b := a.open.block; b != nil && (b.head.Relabels != batch.Relabels || !slices.Equal(b.head.Labels, batch.Labels)) {
		a.closeBlock()
	}
	openBytes := 0
	if a.open.block != nil {
		openBytes = a.open.size()
	}
	for i := range batch.Outcomes {
		o := &batch.Outcomes[i]
		if len(o.Record.ID)+len(o.Record.Text)+len(o.Record.Target)+len(o.Record.Fields) > a.segmentBytes {
			continue
		}
		if a.open.block == nil {
			a.open.block = newBlockLike(a.closed)
			a.open.head = head{Labels: batch.Labels, Relabels: batch.Relabels}
			openBytes = 0
		}
		a.open.add(o, &a.words)
		a.open.head.Last = batch.Last
		size := a.open.size()
		a.waiting += size - openBytes
		openBytes = size
		if a.open.head.Count == blockRecords || size >= min(blockBytes, a.segmentBytes/8) {
			a.closeBlock()
		}
	}
}

// closeBlock is called with the lock held.
func (a *Archive) closeBlock() {
	if a.open.block != nil {
		a.unwritten = append(a.unwritten, a.open)
		a.closed = a.open.block
		a.open = numberedBlock{number: a.open.number + 1}
	}
}

// Load is how much waits for a flush, as a share of the most that should.
func (a *Archive) Load() float64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return float64(a.waiting) / float64(a.segmentBytes)
}

// Flush stores what has been added, and deletes what no longer fits or has aged. It gives up results that it cannot store.
func (a *Archive) Flush() error {
	a.files.Lock()
	defer a.files.Unlock()
	return a.flush(false)
}

// flush is called with the files locked.
func (a *Archive) flush(endsSegment bool) error {
	if a.active.path != "" && time.Since(a.active.begun) > a.options.Keep/8 {
		endsSegment = true
	}
	blocks, endsSegment := a.takeBlocks(endsSegment)
	var err error
	for len(blocks) > 0 && err == nil {
		blocks, err = a.writeSome(blocks)
	}
	if endsSegment || err != nil {
		a.active = segment{}
	}
	if err != nil {
		a.dropOpenBlock()
	}
	return errors.Join(err, Expire(a.options.Dir, a.options.Keep))
}

// takeBlocks returns those that have changed. It closes the open one if the segment is to end, since that is where it belongs.
func (a *Archive) takeBlocks(endsSegment bool) (blocks []numberedBlock, hasEnded bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	hasEnded = endsSegment || int(a.active.size)+a.waiting >= a.segmentBytes
	if hasEnded {
		a.closeBlock()
	}
	blocks = a.unwritten
	if a.open.block != nil && a.waiting > 0 {
		// Later results only append to its columns, so the copy can share their memory.
		blocks = append(blocks, numberedBlock{new(*a.open.block), a.open.number})
	}
	a.unwritten = nil
	a.waiting = 0
	return blocks, hasEnded
}

// dropOpenBlock keeps results that may have been written from standing in the next segment too.
func (a *Archive) dropOpenBlock() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closeBlock()
	a.unwritten = nil
}

// writeSome fills the active segment, and returns the blocks that are left for the next.
func (a *Archive) writeSome(blocks []numberedBlock) (rest []numberedBlock, err error) {
	if a.active.path == "" {
		if err := os.MkdirAll(a.options.Dir, 0o700); err != nil {
			return nil, err
		}
		a.active = newSegment(a.options.Dir)
	}
	count, size := 0, 0
	for ; count < len(blocks) && size < a.segmentBytes; count++ {
		size += blocks[count].size()
	}
	if err := a.makeRoom(int64(size)); err != nil {
		return nil, err
	}
	if err := writeBlocks(a.active.path, blocks[:count]); err != nil {
		return nil, err
	}
	info, err := os.Stat(a.active.path)
	if err != nil {
		return nil, err
	}
	a.active.size = info.Size()
	if count < len(blocks) {
		a.active = segment{}
	}
	return blocks[count:], nil
}

// makeRoom deletes the oldest segments until so many more bytes fit, with bbolt's own and a segment that is being written anew.
func (a *Archive) makeRoom(bytes int64) error {
	segments, err := listSegments(a.options.Dir)
	if err != nil {
		return err
	}
	var used int64
	for _, s := range segments {
		used += s.size
	}
	limit := a.options.MaxBytes - 2*int64(a.segmentBytes)
	if a.options.IsShort != nil && a.options.IsShort() {
		limit = min(limit, used)
	}
	for _, s := range segments {
		if used+bytes <= limit || s.path == a.active.path {
			break
		}
		if err := s.remove(); err != nil {
			return err
		}
		used -= s.size
	}
	return nil
}

// Expire deletes a folder's results before they have been kept for a time. It is to be called many times in that.
func Expire(dir string, keep time.Duration) error {
	segments, err := listSegments(dir)
	for _, s := range segments {
		if time.Since(s.begun) > keep/8*7 {
			err = errors.Join(err, s.remove())
		}
	}
	return err
}

// Move gives one folder's results to another. Neither has an archive that writes.
func Move(from, to string) error {
	segments, err := listSegments(from)
	if err != nil || len(segments) == 0 {
		return errors.Join(err, os.RemoveAll(from))
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, s := range segments {
		if err := os.Rename(s.path, filepath.Join(to, filepath.Base(s.path))); err != nil {
			return err
		}
	}
	return os.RemoveAll(from)
}

// errEnough ends a reading early.
var errEnough = errors.New("enough has been read")

// readNewestFirst passes each segment's blocks to a function. Writing waits only for the segment in hand.
func (a *Archive) readNewestFirst(use func([]*storedBlock) error) error {
	segments, err := listSegments(a.options.Dir)
	if err != nil {
		return err
	}
	for _, s := range slices.Backward(segments) {
		a.files.RLock()
		err := readBlocks(s.path, use)
		a.files.RUnlock()
		if errors.Is(err, state.ErrDamaged) {
			a.files.Lock()
			err = a.discard(s, err)
			a.files.Unlock()
		}
		if errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// discard deletes a damaged segment, from which no text could be forgotten. It is called with the files locked.
func (a *Archive) discard(s segment, damage error) error {
	a.options.Log.Error("a file of stored results is damaged, and is deleted", "file", s.path, "cause", damage)
	if s.path == a.active.path {
		a.active = segment{}
	}
	return s.remove()
}
