package lease

import (
	"context"
	"errors"

	"github.com/nats-io/nats-server/v2/server"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/jetstream"
)

// A lease lies in a key-value bucket, and its objects in an object store of the same name. Each is made only if there is none.

// makeKeyValue makes the bucket's stream itself, since the library would ask for a duplicate window that a server may not allow.
func makeKeyValue(ctx context.Context, c *jetstream.Conn, name string) error {
	if existing, err := c.Named(ctx, "KV_"+name); existing != nil || err != nil {
		return err
	}
	_, err := c.JetStream().CreateStream(ctx, natsjs.StreamConfig{
		Name:              "KV_" + name,
		Subjects:          []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1,
		MaxBytes:          1 << 20,
		Discard:           natsjs.DiscardNew,
		AllowRollup:       true,
		AllowDirect:       true,
		DenyDelete:        true,
		Replicas:          c.Replicas(),
	})
	return err
}

// makeObjectStore gives it no limit, unless the account requires one.
func makeObjectStore(ctx context.Context, c *jetstream.Conn, name string) error {
	const largest, smallest = 4 << 30, 1 << 20
	if existing, err := c.Named(ctx, "OBJ_"+name); existing != nil || err != nil {
		return err
	}
	config := natsjs.ObjectStoreConfig{Bucket: name, Replicas: c.Replicas()}
	_, err := c.JetStream().CreateObjectStore(ctx, config)
	if !jetstream.HasCode(err, server.JSStreamMaxBytesRequired) {
		return err
	}
	for config.MaxBytes = largest; config.MaxBytes >= smallest; config.MaxBytes /= 4 {
		if _, err = c.JetStream().CreateObjectStore(ctx, config); !jetstream.IsAboutSize(err) {
			return err
		}
	}
	return errors.Join(jetstream.ErrNoRoom, err)
}

// Delete removes the key-value bucket and the object store of a name, if there are any.
func Delete(ctx context.Context, c *jetstream.Conn, bucket string) error {
	for _, prefix := range []string{"KV_", "OBJ_"} {
		err := c.JetStream().DeleteStream(ctx, prefix+bucket)
		if err != nil && !errors.Is(err, natsjs.ErrStreamNotFound) {
			return err
		}
	}
	return nil
}
