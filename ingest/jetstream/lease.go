package jetstream

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	// RenewEvery is how often the holder of a lease shows that it lives.
	RenewEvery = 500 * time.Millisecond
	// LeaseTime is how long the others wait for that. Each measures it on its own clock.
	LeaseTime = 3 * time.Second

	leaseKey = "learner"
)

// ErrLeaseLost says that another daemon has taken over.
var ErrLeaseLost = errors.New("another daemon has become the learner")

// A Claim is the value of a lease's key. One key names both the holder and what it has published, and is only ever
// updated against its revision, so a daemon that has lost the lease can change neither.
type Claim struct {
	Holder  string            `json:"holder"` // empty if it has let go
	Host    string            `json:"host"`
	Objects map[string]string `json:"objects"` // names in the object store, by role
}

// A Lease is one daemon's view of a feed's.
type Lease struct {
	me      Claim
	kv      natsjs.KeyValue
	objects natsjs.ObjectStore
	stream  natsjs.Stream // of the objects
	bucket  string

	mu       sync.Mutex
	claim    Claim
	revision uint64
	noticed  time.Time
}

// Lease finds or makes the key-value bucket and the object store of a name.
func (c *Conn) Lease(ctx context.Context, bucket string) (l *Lease, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	host, _ := os.Hostname()
	l = &Lease{me: Claim{Holder: nuid.Next(), Host: fmt.Sprintf("%s (process %d)", host, os.Getpid())}, bucket: bucket}
	if l.kv, err = c.js.KeyValue(ctx, bucket); errors.Is(err, natsjs.ErrBucketNotFound) {
		l.kv, err = c.js.CreateKeyValue(ctx, natsjs.KeyValueConfig{Bucket: bucket, Replicas: c.replicas})
	}
	if err != nil {
		return nil, err
	}
	if l.objects, err = c.js.ObjectStore(ctx, bucket); errors.Is(err, natsjs.ErrBucketNotFound) {
		l.objects, err = c.js.CreateObjectStore(ctx, natsjs.ObjectStoreConfig{Bucket: bucket, Replicas: c.replicas})
	}
	for _, prefix := range []string{"KV_", "OBJ_"} {
		if err == nil {
			l.stream, err = c.js.Stream(ctx, prefix+bucket)
		}
		if err == nil && c.replicas > 0 && l.stream.CachedInfo().Config.Replicas != c.replicas {
			config := l.stream.CachedInfo().Config
			config.Replicas = c.replicas
			_, err = c.js.UpdateStream(ctx, config)
		}
	}
	return l, err
}

// Look reads the claim, and reports whether the lease may be taken.
func (l *Lease) Look(ctx context.Context) (claim Claim, free bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err = l.read(ctx); err != nil {
		l.noticed = time.Now() // The holder could probably not renew it either.
	}
	return l.claim, l.claim.Holder == "" || l.claim.Holder == l.me.Holder || time.Since(l.noticed) > LeaseTime, err
}

func (l *Lease) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, LeaseTime/2)
	defer cancel()
	entry, err := l.kv.Get(ctx, leaseKey)
	switch {
	case errors.Is(err, natsjs.ErrKeyNotFound):
		l.claim, l.revision = Claim{}, 0
	case err != nil:
		return err
	case entry.Revision() > l.revision || entry.Revision() < l.revision && time.Since(l.noticed) > LeaseTime: // A replica may lag for a moment.
		var claim Claim
		if err := json.Unmarshal(entry.Value(), &claim); err != nil {
			return fmt.Errorf("the key %s in the bucket %s is not labeltide's: %w", leaseKey, l.bucket, err)
		}
		l.claim, l.revision, l.noticed = claim, entry.Revision(), time.Now()
	}
	return nil
}

func (l *Lease) write(ctx context.Context, claim Claim) error {
	ctx, cancel := context.WithTimeout(ctx, LeaseTime/2)
	defer cancel()
	value, _ := json.Marshal(claim) // It has only strings.
	revision, err := l.kv.Update(ctx, leaseKey, value, l.revision)
	if err == nil {
		l.claim, l.revision, l.noticed = claim, revision, time.Now()
	}
	return err
}

// Take succeeds only if the claim is still the one that Look returned.
func (l *Lease) Take(ctx context.Context) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(ctx, Claim{l.me.Holder, l.me.Host, l.claim.Objects}) == nil
}

// amend changes the holder's claim.
func (l *Lease) amend(ctx context.Context, change func(*Claim)) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range 2 { // A write whose reply was lost has moved the revision too.
		claim := l.claim
		if claim.Holder != l.me.Holder {
			break
		}
		change(&claim)
		if err = l.write(ctx, claim); err == nil || l.read(ctx) != nil {
			return err
		}
	}
	if l.claim.Holder != l.me.Holder {
		return ErrLeaseLost
	}
	return err
}

// Renew keeps the lease.
func (l *Lease) Renew(ctx context.Context) error { return l.amend(ctx, func(*Claim) {}) }

// Release lets another daemon take over at once.
func (l *Lease) Release(ctx context.Context) error {
	return l.amend(ctx, func(c *Claim) { c.Holder = "" })
}

var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<18))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

// transferTime bounds an upload or download of one object.
func transferTime(bytes int) time.Duration {
	const slowest = 5 << 20 // bytes a second
	return requestTimeout/2 + time.Duration(bytes/slowest)*time.Second
}

// Publish replaces the objects of some roles, all at once. The object store has no compare-and-set, so they are uploaded
// under new names, and count from the moment that the claim names them. One goroutine at a time publishes.
func (l *Lease) Publish(ctx context.Context, contents map[string][]byte) error {
	names := map[string]string{}
	l.mu.Lock()
	maps.Copy(names, l.claim.Objects)
	l.mu.Unlock()
	for role, content := range contents {
		prefix := fmt.Sprintf("%s.%x.", role, sha256.Sum256(content))
		if strings.HasPrefix(names[role], prefix) {
			continue
		}
		names[role] = prefix + nuid.Next()
		uploading, cancel := context.WithTimeout(ctx, transferTime(len(content)))
		_, err := l.objects.PutBytes(uploading, names[role], packer.EncodeAll(content, nil))
		if cancel(); err != nil {
			return fmt.Errorf("uploading to the object store %s: %w", l.bucket, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Whatever a successor uploads comes after the commit, so it is not in this list.
	old, _ := l.objects.List(ctx, natsjs.ListObjectsShowDeleted()) // The next time makes up for a failure.
	if err := l.amend(ctx, func(c *Claim) { c.Objects = names }); err != nil {
		return err
	}
	for _, object := range old {
		if !slices.Contains(slices.Collect(maps.Values(names)), object.Name) {
			// Deleting it the usual way would leave a marker for every name.
			_ = l.stream.Purge(ctx, natsjs.WithPurgeSubject("$O."+l.bucket+".C."+object.NUID))
			_ = l.stream.Purge(ctx, natsjs.WithPurgeSubject("$O."+l.bucket+".M."+base64.URLEncoding.EncodeToString([]byte(object.Name))))
		}
	}
	return nil
}

// Download returns an object that a claim names.
func (l *Lease) Download(ctx context.Context, name string) ([]byte, error) {
	asking, cancel := context.WithTimeout(ctx, transferTime(0))
	defer cancel()
	info, err := l.objects.GetInfo(asking, name)
	if err != nil {
		return nil, err
	}
	ctx, cancel = context.WithTimeout(ctx, transferTime(int(info.Size)))
	defer cancel()
	packed, err := l.objects.GetBytes(ctx, name)
	if err != nil {
		return nil, err
	}
	return unpacker.DecodeAll(packed, nil)
}
