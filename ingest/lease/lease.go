// Package lease lets one of several daemons be a feed's learner, and publish objects to the others.
package lease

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

	"labeltide/ingest/jetstream"
)

const (
	// RenewEvery is how often the holder of a lease shows that it lives.
	RenewEvery = 500 * time.Millisecond
	// Duration is how long the others wait for that. Each measures it on its own clock.
	Duration = 3 * time.Second

	leaseKey = "learner"
)

// ErrLost says that another daemon has taken over.
var ErrLost = errors.New("another daemon has become the learner")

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
	conn    *jetstream.Conn
	kv      natsjs.KeyValue
	objects natsjs.ObjectStore
	stream  natsjs.Stream // of the objects
	bucket  string

	mu       sync.Mutex
	claim    Claim     // as last read or written
	revision uint64    // of that claim
	noticed  time.Time // when this daemon first saw that revision
}

// Open finds or makes the lease of a name. stateDir is this daemon's folder, by which an operator can address it.
func Open(ctx context.Context, c *jetstream.Conn, bucket, stateDir string) (*Lease, error) {
	if err := makeKeyValue(ctx, c, bucket); err != nil {
		return nil, err
	}
	if err := makeObjectStore(ctx, c, bucket); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, jetstream.RequestTimeout)
	defer cancel()
	kv, err := c.JetStream().KeyValue(ctx, bucket)
	if err != nil {
		return nil, err
	}
	objects, err := c.JetStream().ObjectStore(ctx, bucket)
	if err != nil {
		return nil, err
	}
	if _, err := replicateBucket(ctx, c, "KV_"+bucket); err != nil {
		return nil, err
	}
	objectStream, err := replicateBucket(ctx, c, "OBJ_"+bucket)
	if err != nil {
		return nil, err
	}
	return &Lease{me: newHolder(stateDir), conn: c, kv: kv, objects: objects, stream: objectStream, bucket: bucket}, nil
}

// newHolder returns a claim with a name that no other daemon has, nor this one after a restart.
func newHolder(stateDir string) Claim {
	host, _ := os.Hostname() // It is only shown to people.
	return Claim{Holder: nuid.Next(), Host: fmt.Sprintf("%s (process %d, --state %s)", host, os.Getpid(), stateDir)}
}

// replicateBucket returns the stream behind a bucket, and gives it the configured number of replicas if it has another.
func replicateBucket(ctx context.Context, c *jetstream.Conn, streamName string) (natsjs.Stream, error) {
	stream, err := c.JetStream().Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	config := stream.CachedInfo().Config
	if c.Replicas() > 0 && config.Replicas != c.Replicas() {
		config.Replicas = c.Replicas()
		_, err = c.JetStream().UpdateStream(ctx, config)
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
			return ErrLost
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
		return ErrLost
	}
	return err
}

// The methods below need l.mu.

func (l *Lease) isMine() bool { return l.claim.Holder == l.me.Holder }

func (l *Lease) hasExpired() bool { return time.Since(l.noticed) > Duration }

func (l *Lease) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Duration/2)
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
	ctx, cancel := context.WithTimeout(ctx, Duration/2)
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
