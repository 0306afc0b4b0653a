package quality

import (
	"sync"
	"sync/atomic"
	"time"

	"labeltide/daemon/feed/handoff"
	"labeltide/ingest/jetstream"
)

// A labelsVersion changes whenever a feed's stored labels may have.
type labelsVersion struct {
	cursor    jetstream.Cursor
	forgotten uint64
	relabels  int
}

func labelsVersionOf(s *handoff.Snapshot) labelsVersion {
	return labelsVersion{cursor: s.Progress.Labels, forgotten: s.Progress.Forgotten, relabels: len(s.Relabels)}
}

// A modelVersion changes whenever a feed's answers may have.
type modelVersion struct {
	snapshot uint64
	relabels int
}

func modelVersionOf(s *handoff.Snapshot) modelVersion { return modelVersion{s.ID, len(s.Relabels)} }

// A memo keeps a value that is costly to work out, until what it is made from has another version.
type memo[Version comparable, Value any] struct {
	working sync.Mutex
	kept    atomic.Pointer[worked[Version, Value]]
}

type worked[Version comparable, Value any] struct {
	version   Version
	value     Value
	restUntil time.Time
}

// current returns the value of a version.
func (m *memo[Version, Value]) current(version Version, work func() (Value, error)) (Value, error) {
	const restFactor = 20
	m.working.Lock()
	defer m.working.Unlock()
	if kept := m.kept.Load(); kept != nil && kept.version == version {
		return kept.value, nil
	}
	began := time.Now()
	value, err := work()
	if err != nil {
		return value, err
	}
	m.kept.Store(&worked[Version, Value]{version: version, value: value, restUntil: time.Now().Add(restFactor * time.Since(began))})
	return value, nil
}

// hasRested holds a caller that comes all the time to a twentieth of a core.
func (m *memo[Version, Value]) hasRested() bool {
	kept := m.kept.Load()
	return kept == nil || time.Now().After(kept.restUntil)
}

// last returns the zero value if there has been none.
func (m *memo[Version, Value]) last() (value Value) {
	if kept := m.kept.Load(); kept != nil {
		return kept.value
	}
	return value
}
