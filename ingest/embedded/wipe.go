package embedded

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats-server/v2/server"
)

// The server keeps a stream in block files, and deletes a block only with its last message. Until then the bytes of messages
// that were purged or have expired stay at the start of the first block, on a quiet stream for good. No request removes them.
// So they are cut out while the server is stopped, as its own compaction would.

// A Remnant is such a message.
type Remnant struct {
	Stream string
	Stored time.Time
	Data   []byte
}

// A start is a stream's first sequence, and when that was so. A stream that is made anew later has low sequences again.
type start struct {
	sequence uint64
	seen     time.Time
}

// cutRemnants returns a block without the messages before its stream's start, those messages, and whether any later one is left.
// What follows a record that it cannot read stays as it is.
func cutRemnants(block []byte, first start) (kept []byte, remnants []Remnant, hasLater bool) {
	for {
		h, ok := headOf(block, len(block))
		if !ok {
			return append(kept, block...), remnants, false
		}
		stored := time.Unix(0, h.time)
		switch {
		case h.sequence&(isTombstone|isErased) != 0:
			kept = append(kept, block[:h.length]...)
		case h.sequence >= first.sequence || stored.After(first.seen):
			return append(kept, block...), remnants, true
		default:
			remnants = append(remnants, Remnant{Stored: stored, Data: dataOf(block[:h.length])})
		}
		block = block[h.length:]
	}
}

func dataOf(record []byte) []byte {
	const headerLengthBytes = 4
	end := len(record) - checksumBytes
	start := subjectAt + int(binary.LittleEndian.Uint16(record[subjectLengthAt:]))
	if binary.LittleEndian.Uint32(record)&hasHeaders != 0 && start+headerLengthBytes <= end {
		start += headerLengthBytes + int(binary.LittleEndian.Uint32(record[start:]))
	}
	return record[min(start, end):end]
}

func (e *Server) streamsDir() string {
	return filepath.Join(e.options.StoreDir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
}

// firstSequences returns that of each stream which the server has.
func (e *Server) firstSequences() (map[string]start, error) {
	now := time.Now()
	info, err := e.running.Load().Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	if err != nil {
		return nil, err
	}
	first := map[string]start{}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			first[stream.Name] = start{stream.State.FirstSeq, now}
		}
	}
	return first, nil
}

func (e *Server) blocksDir(stream string) string {
	return filepath.Join(e.streamsDir(), stream, "msgs")
}

// blocksOf lists a stream's block files, oldest first.
func (e *Server) blocksOf(stream string) []string {
	dir := e.blocksDir(stream)
	names, _ := fs.Glob(os.DirFS(dir), "*.blk") // The pattern is valid.
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(blockNumber(a), blockNumber(b)) })
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

func blockNumber(path string) uint64 {
	n, _ := strconv.ParseUint(strings.TrimSuffix(filepath.Base(path), ".blk"), 10, 32) // The server names them all so.
	return n
}

// eachBlockWithRemnants looks only at the streams that labeltide has made.
func (e *Server) eachBlockWithRemnants(first map[string]start, do func(path string, kept []byte, remnants []Remnant) error) error {
	for stream := range first {
		if !strings.HasPrefix(stream, ownPrefix) {
			continue
		}
		for _, path := range e.blocksOf(stream) {
			block, err := os.ReadFile(path)
			if errors.Is(err, fs.ErrNotExist) { // The server has just removed it.
				continue
			} else if err != nil {
				return err
			}
			kept, remnants, hasLater := cutRemnants(block, first[stream])
			for i := range remnants {
				remnants[i].Stream = stream
			}
			if len(remnants) > 0 {
				if err := do(path, kept, remnants); err != nil {
					return err
				}
			}
			if hasLater {
				break
			}
		}
	}
	return nil
}

// WipeIf removes all remnants if any matches, and reports whether one did. That takes a restart of the server.
func (e *Server) WipeIf(matches func(Remnant) bool) (found bool, err error) {
	e.restarting.Lock()
	defer e.restarting.Unlock()
	first, err := e.firstSequences()
	if err != nil {
		return false, err
	}
	err = e.eachBlockWithRemnants(first, func(_ string, _ []byte, remnants []Remnant) error {
		found = found || slices.ContainsFunc(remnants, matches)
		return nil
	})
	if err != nil || !found {
		return false, err
	}
	e.shutDown()
	err = e.eachBlockWithRemnants(first, func(path string, kept []byte, _ []Remnant) error {
		return renameio.WriteFile(path, kept, 0o600, renameio.WithTempDir(e.options.StoreDir))
	})
	return true, errors.Join(err, e.startAgain())
}
