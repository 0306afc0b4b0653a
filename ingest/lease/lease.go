package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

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
	claim    Claim     // as last read or written
	revision uint64    // of that claim
	noticed  time.Time // when this daemon first saw that revision
}

// Lease finds or makes the key-value bucket and the object store of a name.
func (c *Conn) Lease(ctx context.Context, bucket string) (*Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	kv, err := c.js.KeyValue(ctx, bucket)
	if errors.Is(err, natsjs.ErrBucketNotFound) {
		kv, err = c.js.CreateKeyValue(ctx, natsjs.KeyValueConfig{Bucket: bucket, Replicas: c.replicas})
	}
	if err != nil {
		return nil, err
	}
	objects, err := c.js.ObjectStore(ctx, bucket)
	if errors.Is(err, natsjs.ErrBucketNotFound) {
		objects, err = c.js.CreateObjectStore(ctx, natsjs.ObjectStoreConfig{Bucket: bucket, Replicas: c.replicas})
	}
	if err != nil {
		return nil, err
	}
	if _, err := c.replicateBucket(ctx, "KV_"+bucket); err != nil {
		return nil, err
	}
	objectStream, err := c.replicateBucket(ctx, "OBJ_"+bucket)
	if err != nil {
		return nil, err
	}
	return &Lease{me: newHolder(), kv: kv, objects: objects, stream: objectStream, bucket: bucket}, nil
}

// newHolder returns a claim with a name that no other daemon has, nor this one after a restart.
func newHolder() Claim {
	host, _ := os.Hostname() // It is only shown to people.
	return Claim{Holder: nuid.Next(), Host: fmt.Sprintf("%s (process %d)", host, os.Getpid())}
}

// replicateBucket returns the stream behind a bucket, and gives it the configured number of replicas if it has another.
func (c *Conn) replicateBucket(ctx context.Context, streamName string) (natsjs.Stream, error) {
	stream, err := c.js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	config := stream.CachedInfo().Config
	if c.replicas > 0 && config.Replicas != c.replicas {
		config.Replicas = c.replicas
		_, err = c.js.UpdateStream(ctx, config)
	}
	return stream, err
}

// Look reads the claim, and reports whether the lease may be taken.
func (l *Lease) Look(ctx context.Context) (claim Claim, free bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err = l.read(ctx)
	if err != nil {
		l.noticed = time.Now() // The holder could probably not renew it either.
	}
	free = l.claim.Holder == "" || l.isMine() || l.hasExpired()
	return l.claim, free, err
}

// Take succeeds only if the claim is still the one that Look returned.
func (l *Lease) Take(ctx context.Context) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	claim := l.me
	claim.Objects = l.claim.Objects
	err := l.write(ctx, claim)
	return err == nil
}

// Renew keeps the lease. It writes the claim unchanged, which moves its revision.
func (l *Lease) Renew(ctx context.Context) error { return l.amend(ctx, func(*Claim) {}) }

// Release lets another daemon take over at once.
func (l *Lease) Release(ctx context.Context) error {
	return l.amend(ctx, func(c *Claim) { c.Holder = "" })
}

// amend changes the holder's claim. It tries twice, since a write whose reply was lost has moved the revision too.
func (l *Lease) amend(ctx context.Context, change func(*Claim)) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range 2 {
		if !l.isMine() {
			return ErrLeaseLost
		}
		claim := l.claim
		change(&claim)
		err = l.write(ctx, claim)
		if err == nil {
			return nil
		}
		if readErr := l.read(ctx); readErr != nil {
			return err
		}
	}
	if !l.isMine() {
		return ErrLeaseLost
	}
	return err
}

// The methods below need l.mu.

func (l *Lease) isMine() bool { return l.claim.Holder == l.me.Holder }

func (l *Lease) hasExpired() bool { return time.Since(l.noticed) > LeaseTime }

func (l *Lease) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, LeaseTime/2)
	defer cancel()
	entry, err := l.kv.Get(ctx, leaseKey)
	if errors.Is(err, natsjs.ErrKeyNotFound) {
		l.claim = Claim{}
		l.revision = 0
		return nil
	}
	if err != nil {
		return err
	}
	// A replica may lag for a moment, so an older revision is believed only once the lease has expired.
	isLagging := entry.Revision() < l.revision && !l.hasExpired()
	if entry.Revision() == l.revision || isLagging {
		return nil
	}
	var claim Claim
	if err := json.Unmarshal(entry.Value(), &claim); err != nil {
		return fmt.Errorf("the key %s in the bucket %s is not labeltide's: %w", leaseKey, l.bucket, err)
	}
	l.notice(claim, entry.Revision())
	return nil
}

func (l *Lease) write(ctx context.Context, claim Claim) error {
	ctx, cancel := context.WithTimeout(ctx, LeaseTime/2)
	defer cancel()
	value, _ := json.Marshal(claim) // It has only strings.
	revision, err := l.kv.Update(ctx, leaseKey, value, l.revision)
	if err != nil {
		return err
	}
	l.notice(claim, revision)
	return nil
}

func (l *Lease) notice(claim Claim, revision uint64) {
	l.claim = claim
	l.revision = revision
	l.noticed = time.Now()
}
