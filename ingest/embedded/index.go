package embedded

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/minio/highwayhash"
)

// An index is what the server keeps in a stream's index.db: which messages each block holds. This one can describe only a stream
// that has messages in every block, and none missing between its first and its last.
type index struct {
	blocks       []blockIndex
	subjects     map[string]*subjectIndex
	lastChecksum [checksumBytes]byte

	recent        *subjectIndex // of the last message, whose subject the next one probably has too
	recentSubject string
	tombstones    []uint64 // the sequences that they delete
	lastErased    uint64
	hasGap        bool
}

type blockIndex struct {
	number      uint64
	bytes       uint64 // of its messages
	first, last place
}

type place struct {
	sequence uint64
	time     int64
}

type subjectIndex struct{ messages, firstBlock, lastBlock uint64 }

var errIrregular = errors.New("the stream has a gap, or a block without messages")

// indexOf reads a stream's blocks, oldest first.
func indexOf(paths []string) (*index, error) {
	if len(paths) == 0 {
		return nil, errIrregular
	}
	// A purge deletes whole blocks, and writes tombstones for the start of the one that is then the first. They lie in any
	// block, so the first is read again once they are all known.
	var reader blockReader
	scout, rest := newIndex(), newIndex()
	if err := scout.addBlock(&reader, paths[0], 0); err != nil {
		return nil, err
	}
	for _, path := range paths[1:] {
		if err := rest.addBlock(&reader, path, 0); err != nil {
			return nil, err
		}
	}
	tombstones := slices.Concat(scout.tombstones, rest.tombstones)
	slices.Sort(tombstones)
	first := scout.blocks[0].first.sequence
	for _, deleted := range tombstones {
		if deleted == first {
			first++
		} else if deleted > first {
			return nil, errIrregular
		}
	}
	x := newIndex()
	if err := x.addBlock(&reader, paths[0], first); err != nil {
		return nil, err
	}
	x.append(rest)
	if x.hasGap || x.lastErased >= first {
		return nil, errIrregular
	}
	return x, nil
}

func newIndex() *index { return &index{subjects: map[string]*subjectIndex{}} }

// addBlock adds a block's messages from a sequence on.
func (x *index) addBlock(reader *blockReader, path string, from uint64) (err error) {
	block := blockIndex{number: blockNumber(path)}
	x.lastChecksum, err = reader.each(path, func(h head, subject []byte) {
		switch {
		case h.sequence&isTombstone != 0:
			x.tombstones = append(x.tombstones, h.sequence&^isTombstone)
		case h.sequence&isErased != 0:
			x.lastErased = max(x.lastErased, h.sequence&^isErased)
		case h.sequence >= from:
			if block.bytes == 0 {
				block.first = place{h.sequence, h.time}
			} else if h.sequence != block.last.sequence+1 {
				x.hasGap = true
			}
			block.last = place{h.sequence, h.time}
			block.bytes += uint64(h.length)
			x.countSubject(subject, block.number)
		}
	})
	if err == nil && block.first.sequence == 0 {
		return errIrregular
	}
	x.appendBlock(block)
	return err
}

func (x *index) countSubject(subject []byte, block uint64) {
	if x.recent == nil || x.recentSubject != string(subject) {
		x.recentSubject = string(subject)
		x.recent = x.subject(x.recentSubject, block)
	}
	x.recent.messages++
	x.recent.lastBlock = block
}

// subject returns a subject's entry, which starts at a block if it is new.
func (x *index) subject(name string, block uint64) *subjectIndex {
	if x.subjects[name] == nil {
		x.subjects[name] = &subjectIndex{firstBlock: block}
	}
	return x.subjects[name]
}

func (x *index) appendBlock(block blockIndex) {
	if len(x.blocks) > 0 && block.first.sequence != x.blocks[len(x.blocks)-1].last.sequence+1 {
		x.hasGap = true
	}
	x.blocks = append(x.blocks, block)
}

// append adds the index of the blocks that follow.
func (x *index) append(later *index) {
	for _, block := range later.blocks {
		x.appendBlock(block)
		x.lastChecksum = later.lastChecksum
	}
	for name, theirs := range later.subjects {
		own := x.subject(name, theirs.firstBlock)
		own.messages += theirs.messages
		own.lastBlock = theirs.lastBlock
	}
	x.lastErased = max(x.lastErased, later.lastErased)
	x.hasGap = x.hasGap || later.hasGap
}

// encode returns the file, in version 4 of the server's format. A test holds it to the server's own, byte for byte.
func (x *index) encode(stream string) ([]byte, error) {
	const magic, version = 11, 4
	file := []byte{magic, version}
	add := func(numbers ...uint64) {
		for _, n := range numbers {
			file = binary.AppendUvarint(file, n)
		}
	}
	addPlace := func(p place, since int64) {
		add(p.sequence)
		file = binary.AppendVarint(file, p.time-since)
	}

	first, lastBlock := x.blocks[0].first, x.blocks[len(x.blocks)-1]
	var bytes uint64
	for _, block := range x.blocks {
		bytes += block.bytes
	}
	add(lastBlock.last.sequence-first.sequence+1, bytes)
	addPlace(first, 0)
	addPlace(lastBlock.last, 0)

	add(uint64(len(x.subjects)))
	for _, name := range slices.Sorted(maps.Keys(x.subjects)) {
		subject := x.subjects[name]
		add(uint64(len(name)))
		file = append(file, name...)
		add(subject.messages, subject.firstBlock, subject.lastBlock)
	}

	add(uint64(len(x.blocks)))
	for _, block := range x.blocks {
		const deleted, withTTL, scheduled = 0, 0, 0 // messages
		add(block.number, block.bytes)
		addPlace(block.first, first.time)
		addPlace(block.last, first.time)
		add(deleted, withTTL, scheduled)
	}
	add(lastBlock.number)
	file = append(file, x.lastChecksum[:]...)

	key := sha256.Sum256([]byte(stream))
	hash, err := highwayhash.New64(key[:])
	if err != nil {
		return nil, err
	}
	hash.Write(file)
	return hash.Sum(file), nil
}
