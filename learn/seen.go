package learn

import (
	"encoding/binary"
	"fmt"
)

const (
	seenBits  = 20
	seenBytes = 2 << seenBits
	// fewSeen is the most entries that are kept in a map, which then takes about a third of the table's memory.
	fewSeen = 50_000
)

// seen remembers about the last million texts, by two bytes of their keys. It takes one new text in 65,000 for a repeat.
// The top bits of a key choose an entry, and its low bits are the mark there. An empty entry is zero.
type seen struct {
	few   map[uint32]uint16 // the entries, until there is a table
	table []byte
}

func newSeen() seen { return seen{few: map[uint32]uint16{}} }

func entryOf(key uint64) uint32 { return uint32(key >> (64 - seenBits)) }

func markOf(key uint64) uint16 { return max(1, uint16(key)) }

func (s *seen) has(key uint64) bool {
	if s.table == nil {
		return s.few[entryOf(key)] == markOf(key)
	}
	return binary.LittleEndian.Uint16(s.table[2*entryOf(key):]) == markOf(key)
}

func (s *seen) add(key uint64) { s.set(entryOf(key), markOf(key)) }

func (s *seen) set(entry uint32, mark uint16) {
	if s.table != nil {
		binary.LittleEndian.PutUint16(s.table[2*entry:], mark)
		return
	}
	s.few[entry] = mark
	if len(s.few) > fewSeen {
		*s = seen{table: s.asTable()}
	}
}

func (s *seen) asTable() []byte {
	if s.table != nil {
		return s.table
	}
	table := make([]byte, seenBytes)
	for entry, mark := range s.few {
		binary.LittleEndian.PutUint16(table[2*entry:], mark)
	}
	return table
}

// MarshalBinary returns the table, however few entries it has.
func (s *seen) MarshalBinary() ([]byte, error) { return s.asTable(), nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (s *seen) UnmarshalBinary(table []byte) error {
	if len(table) != seenBytes {
		return fmt.Errorf("the marks of the texts seen lately have %d bytes, not %d", len(table), seenBytes)
	}
	*s = newSeen()
	for entry := range uint32(1 << seenBits) {
		if mark := binary.LittleEndian.Uint16(table[2*entry:]); mark != 0 {
			s.set(entry, mark)
		}
	}
	return nil
}
