package bert

import (
	"fmt"

	"labeltide/kernels"
)

type embeddings struct {
	part
	words               kernels.Tensor
	positions, segments kernels.Tensor // in the families that have them
	distanceBias        kernels.Tensor // the same: (buckets, Heads)
	norm                kernels.Norm
}

func newEmbeddings(c *Config) *embeddings {
	names := &c.family().names
	e := &embeddings{}
	l := layout{Config: c}
	l.table(&e.words, c.Vocabulary, c.Hidden, names.words)
	if names.positions != "" {
		l.table(&e.positions, c.Positions, c.Hidden, names.positions)
	}
	if c.Segments > 0 {
		l.table(&e.segments, c.Segments, c.Hidden, names.segments)
	}
	if names.distanceBias != "" {
		l.table(&e.distanceBias, distanceBuckets, c.Heads, names.distanceBias)
	}
	l.norm(&e.norm, names.embeddingNorm)
	e.part = l.part()
	return e
}

type layer struct {
	part
	qkv, out, up, down linear
	attended, fed      kernels.Norm // after the attention, and after the feed-forward part
	window             int
}

func newLayer(c *Config, i int) *layer {
	f := c.family()
	in := func(layer int, module string) string { return fmt.Sprintf(f.names.layer, layer) + module }
	var qkv []string
	for _, module := range f.names.qkv {
		qkv = append(qkv, in(i, module))
	}
	fedNorm := in(i, f.names.fedNorm)
	if f.isModern {
		fedNorm = in(i+1, f.names.fedNorm)
	}
	if f.isModern && i == c.Layers-1 {
		fedNorm = f.names.finalNorm
	}

	y := &layer{window: c.window(i)}
	l := layout{Config: c}
	l.linear(&y.qkv, c.Hidden, 3*c.Hidden, c.modern.AttentionBias, qkv...)
	l.linear(&y.out, c.Hidden, c.Hidden, c.modern.AttentionBias, in(i, f.names.out))
	l.norm(&y.attended, in(i, f.names.attendedNorm))
	l.linear(&y.up, c.Hidden, c.upWidth(), c.modern.FeedBias, in(i, f.names.up))
	l.linear(&y.down, c.Inner, c.Hidden, c.modern.FeedBias, in(i, f.names.down))
	l.norm(&y.fed, fedNorm)
	y.part = l.part()
	return y
}

// upWidth is that of the feed-forward part before its activation.
func (c *Config) upWidth() int {
	if c.family().isModern {
		return 2 * c.Inner
	}
	return c.Inner
}

// A head is that of the family's model for sequence classification in transformers.
type head struct {
	part
	dense, classifier linear
	norm              kernels.Norm // only after a GELU
}

func newHead(c *Config, classes int) *head {
	names := &c.family().names
	h := &head{}
	l := layout{Config: c}
	l.linear(&h.dense, c.Hidden, c.Hidden, c.modern.HeadBias, names.dense)
	if names.denseNorm != "" {
		l.norm(&h.norm, names.denseNorm)
	}
	l.linear(&h.classifier, c.Hidden, classes, true, names.classifier)
	h.part = l.part()
	return h
}
