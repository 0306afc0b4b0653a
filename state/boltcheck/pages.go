// Package boltcheck checks the structure of a bbolt file with ordinary reads. bbolt trusts the offsets in its file, and follows
// them with unsafe pointers. A wrong one can point into the Go heap, which ends the process in a way that no recover catches.
package boltcheck

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// The layout, in the machine's byte order, with sizes in bytes:
//
//	page header     id 8, kind 2, count 2, number of further pages that it runs on to 4
//	meta page       header, magic 4, version 4, page size 4, flags 4, root bucket 16, free list's page 8, pages 8,
//	                transaction 8, checksum 8
//	branch page     header, then count × (offset 4, key size 4, child page 8), then the keys
//	leaf page       header, then count × (flags 4, offset 4, key size 4, value size 4), then the keys and values
//	bucket's value  root page 8, sequence 8. If the root is 0, the bucket is inline: its leaf page follows
//	free list       header, then count × page 8. If count is longFreeList, the true count comes first
//
// An element's offset counts from that element.
const (
	pageHeaderSize   = 16
	pageElementSize  = 16
	bucketHeaderSize = 16
	pageIDSize       = 8
	metaPageSize     = pageHeaderSize + 64

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freeListPage = 0x10

	boltMagic    = 0xED0CDAED
	boltVersion  = 2
	bucketFlag   = 1
	longFreeList = 0xFFFF
	noFreeList   = math.MaxUint64

	smallestPage = 1 << 10
	largestPage  = 1 << 24
	deepestPage  = 64 // below the root, through all buckets. It is far more than a file of any size needs
)

var boltOrder = binary.NativeEndian

// File reports what is wrong with the structure of a file. Call it before bbolt opens the file, while nothing writes.
func File(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return checkLayout(file, uint64(info.Size()))
}

// checkLayout checks that every page is either free or in the tree just once, that every key and value lies within its
// page, and that the keys are in order. It keeps one byte for each page, and reads no value that is not a bucket.
func checkLayout(file io.ReaderAt, size uint64) error {
	meta, err := newestMeta(file)
	if err != nil {
		return err
	}
	if meta.pages < 2 || meta.pages > size/meta.pageSize {
		return errors.New("part of it is missing")
	}
	c := &pageChecker{file: file, pageSize: meta.pageSize, claimed: make([]bool, meta.pages)}
	for id := range uint64(2) {
		p, err := c.open(id, 0)
		if err != nil {
			return err
		}
		if p.kind != metaPage || p.size != c.pageSize {
			return p.damaged("is not a meta page")
		}
	}
	if err := c.checkTree(meta.root, 0, keyRange{}); err != nil {
		return err
	}
	if meta.freeList == noFreeList { // bbolt then takes every other page to be free.
		return nil
	}
	if err := c.checkFreeList(meta.freeList); err != nil {
		return err
	}
	if lost := slices.Index(c.claimed, false); lost >= 0 {
		return fmt.Errorf("page %d is neither used nor free", lost)
	}
	return nil
}

// A boltMeta is what one of the two meta pages says of a transaction.
type boltMeta struct {
	pageSize, pages uint64
	root, freeList  uint64 // page ids
	transaction     uint64
}

// newestMeta chooses as bbolt does: the later of the two, unless that is not whole.
func newestMeta(file io.ReaderAt) (boltMeta, error) {
	first, firstIsWhole := readMeta(file, 0)
	if firstIsWhole {
		second, secondIsWhole := readMeta(file, first.pageSize)
		if !secondIsWhole || second.transaction <= first.transaction {
			return first, nil
		}
		if second.pageSize != first.pageSize {
			return boltMeta{}, errors.New("its meta pages disagree on the size of a page")
		}
		return second, nil
	}
	for pageSize := uint64(smallestPage); pageSize <= largestPage; pageSize *= 2 {
		second, isWhole := readMeta(file, pageSize)
		if isWhole && second.pageSize == pageSize {
			return second, nil
		}
	}
	return boltMeta{}, errors.New("neither of its meta pages is whole")
}

func readMeta(file io.ReaderAt, offset uint64) (meta boltMeta, isWhole bool) {
	var data [metaPageSize]byte
	if _, err := file.ReadAt(data[:], int64(offset)); err != nil {
		return boltMeta{}, false
	}
	fields := data[pageHeaderSize:]
	hash := fnv.New64a()
	hash.Write(fields[:56])
	if boltOrder.Uint32(fields) != boltMagic || boltOrder.Uint32(fields[4:]) != boltVersion || boltOrder.Uint64(fields[56:]) != hash.Sum64() {
		return boltMeta{}, false
	}
	meta = boltMeta{
		pageSize:    uint64(boltOrder.Uint32(fields[8:])),
		root:        boltOrder.Uint64(fields[16:]),
		freeList:    boltOrder.Uint64(fields[32:]),
		pages:       boltOrder.Uint64(fields[40:]),
		transaction: boltOrder.Uint64(fields[48:]),
	}
	return meta, meta.pageSize >= smallestPage && meta.pageSize <= largestPage
}

// A rawPage is a page with those that it runs on to, or the page of an inline bucket.
type rawPage struct {
	id          uint64 // of an inline bucket, that of the page that holds it
	kind        uint16
	count       uint64
	start, size uint64 // in the file, in bytes
	head        []byte // its first bytes, which have been read
}

func newRawPage(id, start, size uint64, head []byte) rawPage {
	return rawPage{
		id: id, start: start, size: size, head: head,
		kind:  boltOrder.Uint16(head[8:]),
		count: uint64(boltOrder.Uint16(head[10:])),
	}
}

func (p *rawPage) damaged(what string) error { return fmt.Errorf("page %d %s", p.id, what) }

type pageChecker struct {
	file     io.ReaderAt
	pageSize uint64
	claimed  []bool              // by page id
	heads    [deepestPage][]byte // a buffer for each depth, since a page's keys are needed while its children are checked
}

// claim notes that some pages have an owner. It is what ends a cycle.
func (c *pageChecker) claim(first, count uint64) error {
	pages := uint64(len(c.claimed))
	if first >= pages || count > pages-first {
		return fmt.Errorf("page %d runs past the end", first)
	}
	for id := first; id < first+count; id++ {
		if c.claimed[id] {
			return fmt.Errorf("page %d is used twice", id)
		}
		c.claimed[id] = true
	}
	return nil
}

// open claims a page. What it returns is valid until the next call for that depth.
func (c *pageChecker) open(id uint64, depth int) (rawPage, error) {
	if depth >= deepestPage {
		return rawPage{}, fmt.Errorf("page %d lies too deep", id)
	}
	if err := c.claim(id, 1); err != nil {
		return rawPage{}, err
	}
	if c.heads[depth] == nil {
		c.heads[depth] = make([]byte, c.pageSize)
	}
	head := c.heads[depth]
	if _, err := c.file.ReadAt(head, int64(id*c.pageSize)); err != nil {
		return rawPage{}, fmt.Errorf("reading page %d: %w", id, err)
	}
	further := uint64(boltOrder.Uint32(head[12:]))
	p := newRawPage(id, id*c.pageSize, (1+further)*c.pageSize, head)
	if boltOrder.Uint64(head) != id {
		return rawPage{}, p.damaged("has another page's number")
	}
	if further == 0 {
		return p, nil
	}
	return p, c.claim(id+1, further)
}

// read returns some bytes of a page.
func (c *pageChecker) read(p *rawPage, offset, size uint64) ([]byte, error) {
	if offset+size > p.size {
		return nil, p.damaged("has more than fits in it")
	}
	if offset+size <= uint64(len(p.head)) {
		return p.head[offset : offset+size], nil
	}
	data := make([]byte, size)
	if _, err := c.file.ReadAt(data, int64(p.start+offset)); err != nil {
		return nil, fmt.Errorf("reading page %d: %w", p.id, err)
	}
	return data, nil
}

// A pageEntry is an element of a branch or a leaf.
type pageEntry struct {
	key                    []byte
	child                  uint64 // in a branch
	isBucket               bool   // in a leaf
	valueOffset, valueSize uint64 // in a leaf
}

func (c *pageChecker) entry(p *rawPage, index uint64) (pageEntry, error) {
	at := pageHeaderSize + index*pageElementSize
	element, err := c.read(p, at, pageElementSize)
	if err != nil {
		return pageEntry{}, err
	}
	var e pageEntry
	if p.kind == branchPage {
		e.child = boltOrder.Uint64(element[8:])
	} else {
		e.isBucket = boltOrder.Uint32(element)&bucketFlag != 0
		e.valueSize = uint64(boltOrder.Uint32(element[12:]))
		element = element[4:] // The offset and the key's size now lie where a branch has them.
	}
	keyOffset := at + uint64(boltOrder.Uint32(element))
	keySize := uint64(boltOrder.Uint32(element[4:]))
	e.valueOffset = keyOffset + keySize
	if keySize == 0 || keySize > bolt.MaxKeySize {
		return pageEntry{}, p.damaged("has a key that was never written")
	}
	if keyOffset < pageHeaderSize+p.count*pageElementSize || e.valueOffset+e.valueSize > p.size {
		return pageEntry{}, p.damaged("has an entry that lies outside it")
	}
	e.key, err = c.read(p, keyOffset, keySize)
	return e, err
}

// A keyRange is what a branch says of a child: its first key, and a key that all of its own are below. Nil says nothing.
type keyRange struct{ first, limit []byte }

// checkKeys checks that a page's entries lie within it, and are in order.
func (c *pageChecker) checkKeys(p *rawPage, keys keyRange) error {
	if p.count == 0 && (p.kind == branchPage || keys.first != nil) {
		return p.damaged("is empty")
	}
	var previous []byte
	for i := range p.count {
		e, err := c.entry(p, i)
		if err != nil {
			return err
		}
		if i == 0 && keys.first != nil && !bytes.Equal(e.key, keys.first) {
			return p.damaged("does not start with the key that leads to it")
		}
		if bytes.Compare(e.key, previous) <= 0 {
			return p.damaged("has keys out of order")
		}
		previous = e.key
	}
	if keys.limit != nil && bytes.Compare(previous, keys.limit) >= 0 {
		return p.damaged("has a key that belongs to a later page")
	}
	return nil
}

// checkTree checks a page and everything below it.
func (c *pageChecker) checkTree(id uint64, depth int, keys keyRange) error {
	p, err := c.open(id, depth)
	if err != nil {
		return err
	}
	if p.kind != branchPage && p.kind != leafPage {
		return p.damaged("is neither a branch nor a leaf")
	}
	if err := c.checkKeys(&p, keys); err != nil {
		return err
	}
	for i := range p.count {
		e, err := c.entry(&p, i)
		if err != nil {
			return err
		}
		switch {
		case p.kind == branchPage:
			childKeys := keyRange{first: e.key, limit: keys.limit}
			if i+1 < p.count {
				next, err := c.entry(&p, i+1)
				if err != nil {
					return err
				}
				childKeys.limit = next.key
			}
			err = c.checkTree(e.child, depth+1, childKeys)
		case e.isBucket:
			err = c.checkBucket(&p, e, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *pageChecker) checkBucket(parent *rawPage, e pageEntry, depth int) error {
	if e.valueSize < bucketHeaderSize || e.valueSize > c.pageSize {
		return parent.damaged("has a bucket of an impossible size")
	}
	value, err := c.read(parent, e.valueOffset, e.valueSize)
	if err != nil {
		return err
	}
	if root := boltOrder.Uint64(value); root != 0 {
		return c.checkTree(root, depth, keyRange{})
	}

	content := value[bucketHeaderSize:]
	if len(content) < pageHeaderSize {
		return parent.damaged("has an inline bucket that is cut short")
	}
	inline := newRawPage(parent.id, parent.start+e.valueOffset+bucketHeaderSize, uint64(len(content)), content)
	if inline.kind != leafPage {
		return parent.damaged("has an inline bucket that is not a leaf")
	}
	for i := range inline.count {
		inner, err := c.entry(&inline, i)
		if err != nil {
			return err
		}
		if inner.isBucket {
			return parent.damaged("has a bucket within an inline bucket")
		}
	}
	return c.checkKeys(&inline, keyRange{})
}

// checkFreeList claims the list's own pages, and those that it names.
func (c *pageChecker) checkFreeList(id uint64) error {
	p, err := c.open(id, 0)
	if err != nil {
		return err
	}
	if p.kind != freeListPage {
		return p.damaged("is not the free list")
	}
	count := p.count
	offset := uint64(pageHeaderSize)
	if count == longFreeList {
		count = boltOrder.Uint64(p.head[offset:])
		offset += pageIDSize
	}
	if count > (p.size-offset)/pageIDSize {
		return p.damaged("has more than fits in it")
	}
	for count > 0 {
		batch := min(count, c.pageSize/pageIDSize)
		ids, err := c.read(&p, offset, batch*pageIDSize)
		if err != nil {
			return err
		}
		for free := range slices.Chunk(ids, pageIDSize) {
			if err := c.claim(boltOrder.Uint64(free), 1); err != nil {
				return fmt.Errorf("in the free list: %w", err)
			}
		}
		count -= batch
		offset += batch * pageIDSize
	}
	return nil
}
