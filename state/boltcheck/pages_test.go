package boltcheck

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// A boltFile is a bbolt file with small pages, so that few keys make a deep tree.
type boltFile struct {
	testing.TB
	db *bolt.DB
}

func newBoltFile(tb testing.TB) *boltFile {
	tb.Helper()
	db, err := bolt.Open(filepath.Join(tb.TempDir(), "db"), 0o600, &bolt.Options{PageSize: smallestPage, NoSync: true, NoGrowSync: true})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { db.Close() })
	return &boltFile{tb, db}
}

// change runs a transaction on a bucket within the bucket "outer".
func (f *boltFile) change(name string, do func(*bolt.Bucket) error) {
	f.Helper()
	err := f.db.Update(func(tx *bolt.Tx) error {
		outer, err := tx.CreateBucketIfNotExists([]byte("outer"))
		if err != nil {
			return err
		}
		bucket, err := outer.CreateBucketIfNotExists([]byte(name))
		if err != nil {
			return err
		}
		return do(bucket)
	})
	if err != nil {
		f.Fatal(err)
	}
}

func (f *boltFile) fill(name string, keys, valueSize int) {
	f.Helper()
	f.change(name, func(bucket *bolt.Bucket) (err error) {
		for i := range keys {
			err = errors.Join(err, bucket.Put(fmt.Appendf(nil, "%s%03d", name, i), make([]byte, valueSize)))
		}
		return err
	})
}

func (f *boltFile) content() []byte {
	f.Helper()
	data, err := os.ReadFile(f.db.Path())
	if err != nil {
		f.Fatal(err)
	}
	return data
}

// everyKindOfPage returns a file with a branch, an inline bucket, a value that runs over pages, and free pages.
func everyKindOfPage(tb testing.TB) []byte {
	f := newBoltFile(tb)
	f.fill("tree", 40, 30)
	f.fill("large", 1, 2*smallestPage)
	f.fill("inline", 2, 5)
	return f.content()
}

func checkBytes(data []byte) error { return checkLayout(bytes.NewReader(data), uint64(len(data))) }

func TestWhatBboltWritesPassesTheCheck(t *testing.T) {
	f := newBoltFile(t)
	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 300 {
		deletions := []float64{0.1, 0.5, 1}[round/20%3]
		f.change(fmt.Sprint(rng.IntN(3)), func(bucket *bolt.Bucket) (err error) {
			for range rng.IntN(400) {
				n := rng.IntN(400)
				key := fmt.Appendf(nil, "%d%s", n, strings.Repeat("k", n*n%300))
				if rng.Float64() < deletions {
					err = errors.Join(err, bucket.Delete(key))
				} else {
					err = errors.Join(err, bucket.Put(key, make([]byte, rng.IntN(1<<rng.IntN(13)))))
				}
			}
			return err
		})
		if err := File(f.db.Path()); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
	}
}

func TestEachKindOfDamageIsNamed(t *testing.T) {
	good := everyKindOfPage(t)
	meta, err := newestMeta(bytes.NewReader(good))
	if err != nil {
		t.Fatal(err)
	}
	// These are offsets in the file. The bucket "outer" holds "inline", "large" and "tree", in that order.
	page := func(idAt int) int { return int(boltOrder.Uint64(good[idAt:])) * smallestPage }
	element := func(page, i int) int { return page + pageHeaderSize + i*pageElementSize }
	key := func(element int) int { return element + int(boltOrder.Uint32(good[element+4:])) }
	value := func(element int) int { return key(element) + int(boltOrder.Uint32(good[element+8:])) }
	outer := page(value(element(int(meta.root)*smallestPage, 0)))
	inline := value(element(outer, 0)) + bucketHeaderSize
	large := page(value(element(outer, 1)))
	branch := page(value(element(outer, 2)))
	leaf := page(element(branch, 0) + 8)
	lastInLeaf := element(leaf, int(good[leaf+10])-1)
	freeList := int(meta.freeList) * smallestPage

	for name, c := range map[string]struct {
		at   int
		put  []byte
		want string
	}{
		"a page's number":          {leaf, []byte{200}, "another page's number"},
		"a page's kind":            {leaf + 8, []byte{freeListPage}, "neither a branch nor a leaf"},
		"a meta page's kind":       {8, []byte{leafPage}, "not a meta page"},
		"a count":                  {leaf + 10, []byte{0, 1}, "outside it"},
		"an empty branch":          {branch + 10, []byte{0}, "is empty"},
		"overflow past the end":    {large + 12, []byte{0, 0, 0, 1}, "past the end"},
		"too little overflow":      {large + 12, []byte{0}, "outside it"},
		"a cycle":                  {element(branch, 0) + 8, good[branch : branch+8], "used twice"},
		"a child past the end":     {element(branch, 0) + 8, bytes.Repeat([]byte{0xff}, 8), "past the end"},
		"a key's size":             {element(leaf, 1) + 8, []byte{0}, "never written"},
		"a first key":              {key(element(leaf, 0)), []byte("a"), "does not start with"},
		"the order of keys":        {key(element(leaf, 1)), []byte("a"), "out of order"},
		"a last key":               {key(lastInLeaf), []byte("z"), "a later page"},
		"a bucket's size":          {element(outer, 2) + 12, []byte{8}, "impossible size"},
		"a bucket's root":          {value(element(outer, 2)), []byte{0}, "cut short"},
		"a bucket becomes a value": {element(outer, 2), []byte{0}, "neither used nor free"},
		"an inline offset":         {element(inline, 1) + 4, []byte{60}, "outside it"},
		"an inline size":           {element(inline, 1) + 12, []byte{6}, "outside it"},
		"an inline kind":           {inline + 8, []byte{branchPage}, "not a leaf"},
		"an inline flag":           {element(inline, 0), []byte{bucketFlag}, "within an inline bucket"},
		"a used page is free":      {freeList + pageHeaderSize, good[leaf : leaf+8], "free list: page"},
		"a free page is lost":      {freeList + 10, []byte{0}, "neither used nor free"},
		"the free list's length":   {freeList + 10, []byte{0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0, 1}, "more than fits"},
	} {
		bad := bytes.Clone(good)
		copy(bad[c.at:], c.put)
		if err := checkBytes(bad); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
	if err := checkBytes(good[:meta.pages*smallestPage-1]); err == nil {
		t.Error("a file that is cut short passes")
	}
}

func TestEitherMetaPageIsEnough(t *testing.T) {
	good := everyKindOfPage(t)
	for _, torn := range [][]int{{0}, {1}, {0, 1}} {
		data := bytes.Clone(good)
		for _, id := range torn {
			data[id*smallestPage+metaPageSize-1]++
		}
		if err := checkBytes(data); (err == nil) != (len(torn) == 1) {
			t.Errorf("with pages %v torn: %v", torn, err)
		}
	}
}

type countingReader struct {
	io.ReaderAt
	bytes int
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.bytes += len(p)
	return r.ReaderAt.ReadAt(p, offset)
}

func TestTheCheckSkipsValuesAndReadsALongFreeList(t *testing.T) {
	f := newBoltFile(t)
	f.fill("value", 66, 1<<20)
	data := f.content()
	file := &countingReader{ReaderAt: bytes.NewReader(data)}
	if err := checkLayout(file, uint64(len(data))); err != nil || file.bytes > len(data)/100 {
		t.Errorf("read %d bytes of %d: %v", file.bytes, len(data), err)
	}
	f.fill("value", 66, 0)
	if stats := f.db.Stats(); stats.FreePageN+stats.PendingPageN < longFreeList {
		t.Fatal("the free list is short")
	}
	if err := File(f.db.Path()); err != nil {
		t.Error(err)
	}
}

// FuzzPages changes a good file. bbolt must be able to check, read and write whatever passes.
func FuzzPages(f *testing.F) {
	good := everyKindOfPage(f)
	f.Add([]byte{})
	f.Add([]byte{2, 10, 0, 1, 5, 20, 0, 9})
	path := filepath.Join(f.TempDir(), "changed")
	f.Fuzz(func(t *testing.T, changes []byte) {
		data := bytes.Clone(good)
		for ; len(changes) >= 4; changes = changes[4:] { // page, offset in two bytes, bits to flip
			at := int(changes[0])*smallestPage + int(boltOrder.Uint16(changes[1:]))%smallestPage
			data[at%len(data)] ^= changes[3]
		}
		if checkBytes(data) != nil {
			return
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		err = db.View(func(tx *bolt.Tx) (err error) {
			for problem := range tx.Check() {
				err = errors.Join(err, problem)
			}
			return err
		})
		err = errors.Join(err, db.Update(func(tx *bolt.Tx) error {
			return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error { return rewriteValues(bucket) })
		}))
		if err := errors.Join(err, File(db.Path())); err != nil {
			t.Fatal(err)
		}
	})
}

// rewriteValues makes every value below a bucket a byte longer.
func rewriteValues(bucket *bolt.Bucket) error {
	if bucket == nil {
		return nil
	}
	var keys [][]byte
	err := bucket.ForEach(func(key, _ []byte) error {
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	for _, key := range keys {
		if inner := bucket.Bucket(key); inner != nil {
			err = errors.Join(err, rewriteValues(inner))
		} else {
			err = errors.Join(err, bucket.Put(key, append(bytes.Clone(bucket.Get(key)), 0)))
		}
	}
	return err
}
