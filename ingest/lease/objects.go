package lease

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"labeltide/ingest/jetstream"
)

// What the holder of a lease publishes for the other daemons.

// Making these fails only for invalid options.
var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<18))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

// transferTime bounds an upload or download of one object.
func transferTime(bytes int) time.Duration {
	const slowest = 5 << 20 // bytes a second
	return jetstream.RequestTimeout/2 + time.Duration(bytes/slowest)*time.Second
}

// Publish replaces the objects of some roles, all at once. The object store has no compare-and-set, so they are uploaded
// under new names, and count from the moment that the claim names them. One goroutine at a time publishes.
func (l *Lease) Publish(ctx context.Context, contents map[string][]byte) error {
	names := l.objectNames()
	for role, content := range contents {
		prefix := fmt.Sprintf("%s.%x.", role, sha256.Sum256(content))
		if strings.HasPrefix(names[role], prefix) { // It has not changed.
			continue
		}
		names[role] = prefix + nuid.Next()
		if err := l.upload(ctx, names[role], content); err != nil {
			return err
		}
	}
	return l.commit(ctx, names)
}

// objectNames returns a copy of the claim's.
func (l *Lease) objectNames() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	names := map[string]string{}
	maps.Copy(names, l.claim.Objects)
	return names
}

func (l *Lease) upload(ctx context.Context, name string, content []byte) error {
	ctx, cancel := context.WithTimeout(ctx, transferTime(len(content)))
	defer cancel()
	packed := packer.EncodeAll(content, nil)
	const usualChunk = 128 << 10
	meta := natsjs.ObjectMeta{Name: name, Opts: &natsjs.ObjectMetaOptions{ChunkSize: uint32(min(usualChunk, l.conn.MaxBody()))}}
	if _, err := l.objects.Put(ctx, meta, bytes.NewReader(packed)); err != nil {
		return fmt.Errorf("uploading to the object store %s: %w", l.bucket, err)
	}
	return nil
}

// commit puts names into the claim, and then removes all other objects.
func (l *Lease) commit(ctx context.Context, names map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, jetstream.RequestTimeout)
	defer cancel()
	// Whatever a successor uploads comes after the commit, so it is not in this list.
	stored, _ := l.objects.List(ctx, natsjs.ListObjectsShowDeleted()) // The next commit makes up for a failure.
	if err := l.amend(ctx, func(c *Claim) { c.Objects = names }); err != nil {
		return err
	}
	inUse := slices.Collect(maps.Values(names))
	for _, object := range stored {
		if !slices.Contains(inUse, object.Name) {
			l.removeObject(ctx, object)
		}
	}
	return nil
}

// removeObject purges an object's messages, since deleting it the usual way would leave a marker for every name.
func (l *Lease) removeObject(ctx context.Context, object *natsjs.ObjectInfo) {
	chunks := "$O." + l.bucket + ".C." + object.NUID
	metadata := "$O." + l.bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(object.Name))
	_ = l.stream.Purge(ctx, natsjs.WithPurgeSubject(chunks))
	_ = l.stream.Purge(ctx, natsjs.WithPurgeSubject(metadata))
}

// Download returns an object that a claim names.
func (l *Lease) Download(ctx context.Context, name string) ([]byte, error) {
	size, err := l.objectSize(ctx, name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTime(size))
	defer cancel()
	packed, err := l.objects.GetBytes(ctx, name)
	if err != nil {
		return nil, err
	}
	return unpacker.DecodeAll(packed, nil)
}

func (l *Lease) objectSize(ctx context.Context, name string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTime(0))
	defer cancel()
	info, err := l.objects.GetInfo(ctx, name)
	if err != nil {
		return 0, err
	}
	return int(info.Size), nil
}
