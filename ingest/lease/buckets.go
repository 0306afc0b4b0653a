package jetstream

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// MakeBuckets makes the key-value bucket and the object store of a lease, if there are none, within the server's limits.
func (c *Conn) MakeBuckets(ctx context.Context, name string) error {
	if err := c.makeKeyValue(ctx, name); err != nil {
		return err
	}
	return c.makeObjectStore(ctx, name)
}

// makeKeyValue makes the bucket's stream itself, since the library would ask for a duplicate window that a server may not allow.
func (c *Conn) makeKeyValue(ctx context.Context, name string) error {
	if existing, err := c.Named(ctx, "KV_"+name); existing != nil || err != nil {
		return err
	}
	_, err := c.js.CreateStream(ctx, natsjs.StreamConfig{
		Name:              "KV_" + name,
		Subjects:          []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1,
		MaxBytes:          1 << 20,
		Discard:           natsjs.DiscardNew,
		AllowRollup:       true,
		AllowDirect:       true,
		DenyDelete:        true,
		Replicas:          c.replicas,
	})
	return err
}

// makeObjectStore gives it no limit, unless the account requires one.
func (c *Conn) makeObjectStore(ctx context.Context, name string) error {
	const largest, smallest = 4 << 30, 1 << 20
	if existing, err := c.Named(ctx, "OBJ_"+name); existing != nil || err != nil {
		return err
	}
	config := natsjs.ObjectStoreConfig{Bucket: name, Replicas: c.replicas}
	_, err := c.js.CreateObjectStore(ctx, config)
	if !isCode(err, server.JSStreamMaxBytesRequired) {
		return err
	}
	for config.MaxBytes = largest; config.MaxBytes >= smallest; config.MaxBytes /= 4 {
		if _, err = c.js.CreateObjectStore(ctx, config); !isAboutSize(err) {
			return err
		}
	}
	return errors.Join(ErrNoRoom, err)
}

// isAboutSize reports whether a smaller stream might be allowed.
func isAboutSize(err error) bool {
	return isCode(err, server.JSStorageResourcesExceededErr, server.JSAccountResourcesExceededErr,
		server.JSStreamMaxStreamBytesExceeded, server.JSInsufficientResourcesErr) ||
		isCode(err, server.JSClusterNoPeersErrF) && strings.Contains(err.Error(), "insufficient storage")
}
