package learn

import "encoding/binary"

const seenBits = 20

// seen remembers about the last million texts, by two bytes of their keys. It takes one new text in 65,000 for a repeat.
type seen []byte

func newSeen() seen { return make(seen, 2<<seenBits) }

// place returns the entry that the top bits of a key choose, and the mark from its low bits. An empty entry is zero.
func (s seen) place(key uint64) (entry []byte, mark uint16) {
	return s[2*(key>>(64-seenBits)):], max(1, uint16(key))
}

func (s seen) has(key uint64) bool {
	entry, mark := s.place(key)
	return binary.LittleEndian.Uint16(entry) == mark
}

func (s seen) add(key uint64) {
	entry, mark := s.place(key)
	binary.LittleEndian.PutUint16(entry, mark)
}
