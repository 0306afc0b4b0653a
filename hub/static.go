package hub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"labeltide/learn/encoder/bert"
	"labeltide/learn/static"
)

// Vectors returns an encoder's static vectors, from the client's assets if they are there. Otherwise it distils them and
// tries to leave them there. digest tells the encoder's files from any others.
func (c *Client) Vectors(ctx context.Context, encoder *bert.Encoder, digest string, log *slog.Logger) (*static.Vectors, error) {
	const quickWeights = 1 << 20 // With fewer input embeddings, distilling is about as quick as reading a file.
	stopped := func() bool { return ctx.Err() != nil }
	if c.Assets == "" || encoder.Vocabulary*encoder.Hidden < quickWeights {
		return static.Distil(encoder, stopped)
	}

	key := sha256.Sum256(fmt.Appendf(nil, "%d %s %s", static.Format, encoder.Precision, digest))
	path := filepath.Join(c.Assets, "labeltide", fmt.Sprintf("%x.vectors", key[:16]))
	if data, err := os.ReadFile(path); err == nil {
		if vectors, err := static.FromBytes(encoder, data); err == nil {
			return vectors, nil
		}
	}
	log.Info("distilling the encoder's vocabulary, which is done once", "file", path)
	vectors, err := static.Distil(encoder, stopped)
	if err != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	err = os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = writeFile(path, bytes.NewReader(vectors.Bytes()))
	}
	if err != nil {
		log.Warn("the encoder's vocabulary will be distilled again at the next start", "cause", err)
	}
	return vectors, nil
}
