package checkpoint

import (
	"errors"

	"labeltide/learn"
	"labeltide/learn/watch"
)

// The parts that the daemon adds to the engine's.
const (
	windowPart = "recent"
	watchPart  = "watch"
)

// AddParts adds the daemon's parts to the engine's, in place of any that are there.
func AddParts(parts map[string][]byte, window *Window, watcher *watch.Watcher) error {
	delete(parts, windowPart)
	delete(parts, watchPart)
	return errors.Join(learn.Encode(parts, windowPart, window), learn.Encode(parts, watchPart, watcher))
}

// ReadParts takes them back.
func ReadParts(parts map[string][]byte, window *Window, watcher *watch.Watcher) error {
	*window = Window{}
	*watcher = watch.Watcher{}
	return errors.Join(learn.Decode(parts, windowPart, window), learn.Decode(parts, watchPart, watcher))
}
