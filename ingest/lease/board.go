package lease

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/jetstream"
)

// A Board is a small value beside a lease, in its bucket, that any of the daemons may change.
type Board struct {
	Conn        *jetstream.Conn
	Bucket, Key string
}

// Update replaces the value, which is empty at first. It calls change again if another daemon has come in between.
func (b Board) Update(ctx context.Context, change func(old []byte) ([]byte, error)) error {
	const longestPause = 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, 2*jetstream.RequestTimeout)
	defer cancel()
	kv, err := b.Conn.JetStream().KeyValue(ctx, b.Bucket)
	if err != nil {
		return err
	}
	for {
		if err := b.tryUpdate(ctx, kv, change); !errors.Is(err, natsjs.ErrKeyExists) {
			return err
		}
		time.Sleep(rand.N(longestPause)) // The two would otherwise meet again.
	}
}

func (b Board) tryUpdate(ctx context.Context, kv natsjs.KeyValue, change func([]byte) ([]byte, error)) error {
	var value []byte
	var revision uint64
	entry, err := kv.Get(ctx, b.Key)
	if err == nil {
		value = entry.Value()
		revision = entry.Revision()
	} else if !errors.Is(err, natsjs.ErrKeyNotFound) {
		return err
	}
	if value, err = change(value); err != nil {
		return err
	}
	_, err = kv.Update(ctx, b.Key, value, revision)
	return err
}
