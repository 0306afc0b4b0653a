package embedded

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"
)

// The server trusts a stream's index only if nothing was stored after it was written, which after a kill is rarely so. It then
// reads every block twice, and verifies each message. That is needed after a loss of power. But if only the process has died,
// the kernel has kept all that it wrote, and the heads of the records are enough to make the index again.
//
// No block is changed for that. The server checks the index against the files, still verifies each message that it reads, and
// recovers in its own way a stream that is in any way unusual.

const (
	bootIDFile = "/proc/sys/kernel/random/boot_id"
	// runningFile has the boot's id from when the server has recovered its streams until it stops.
	runningFile = "running"
	indexFile   = "index.db"
)

func (e *Server) runningPath() string { return filepath.Join(e.options.StoreDir, runningFile) }

// noteRunning may fail, which only makes the start after a kill slower.
func (e *Server) noteRunning() {
	if boot, err := os.ReadFile(bootIDFile); err == nil {
		_ = os.WriteFile(e.runningPath(), boot, 0o600)
	}
}

func (e *Server) noteStopped() { _ = os.Remove(e.runningPath()) }

// wasKilled reports whether the last server on the folder did not stop, while the kernel went on.
func (e *Server) wasKilled() bool {
	boot, _ := os.ReadFile(bootIDFile)
	noted, _ := os.ReadFile(e.runningPath())
	return len(boot) > 0 && bytes.Equal(noted, boot)
}

// renewIndexes writes the index of each stream of labeltide's that has outgrown its own.
func (e *Server) renewIndexes() {
	const streamsAtOnce = 8
	var group errgroup.Group
	group.SetLimit(streamsAtOnce)
	folders, _ := os.ReadDir(e.streamsDir()) // A new server has none.
	for _, folder := range folders {
		stream := folder.Name()
		if !strings.HasPrefix(stream, ownPrefix) {
			continue
		}
		group.Go(func() error {
			if err := e.renewIndex(stream); err != nil {
				e.log.log.Debug("the server checks all of a stream", "stream", stream, "cause", err)
			}
			return nil
		})
	}
	_ = group.Wait() // None returns an error.
}

func (e *Server) renewIndex(stream string) error {
	config, err := e.configOf(stream)
	if err != nil || !isPlain(config) {
		return err
	}
	blocks := e.blocksOf(stream)
	path := filepath.Join(e.blocksDir(stream), indexFile)
	if len(blocks) == 0 || !isNewer(blocks[len(blocks)-1], path) {
		return nil
	}
	x, err := indexOf(blocks)
	if err != nil {
		return err
	}
	file, err := x.encode(stream)
	if err != nil {
		return err
	}
	return os.WriteFile(path, file, 0o600) // The server ignores one that is cut short.
}

// isPlain reports whether a stream is stored as labeltide makes them. An operator may have changed that.
func isPlain(config server.StreamConfig) bool {
	return config.Compression == server.NoCompression && !config.AllowMsgTTL && !config.AllowMsgSchedules && len(config.Sources) == 0
}

// isNewer reports whether a file was changed after another, or that one is missing.
func isNewer(path, other string) bool {
	otherInfo, err := os.Stat(other)
	if err != nil {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && info.ModTime().After(otherInfo.ModTime())
}
