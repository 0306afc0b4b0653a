package bert

import (
	"math/rand/v2"

	"labeltide/kernels"
)

// A net is the parts of an encoder, or their gradients. In training, the lowest ones may be frozen.
type net struct {
	*Config
	embeddings *embeddings
	layers     []*layer
	head       *head
	onMean     bool // the head reads the tokens' mean, not [CLS]
	lowest     int  // the first layer that is not the pretrained encoder's, or -1 for the embeddings
}

// A batch is texts packed without padding.
type batch struct {
	ids, positions, segments []int32
	starts                   []int32 // of each text, and the end
	texts                    []Tokens
}

func newBatch(texts []Tokens) *batch {
	b := &batch{starts: []int32{0}, texts: texts}
	for _, t := range texts {
		b.ids = append(b.ids, t.IDs...)
		for i := range t.IDs {
			segment := int32(0)
			if t.Second > 0 && i >= t.Second {
				segment = 1
			}
			b.positions = append(b.positions, int32(i))
			b.segments = append(b.segments, segment)
		}
		b.starts = append(b.starts, int32(len(b.ids)))
	}
	return b
}

func (b *batch) firsts() []int32 { return b.starts[:len(b.starts)-1] }

// A pass takes a batch of N tokens through a net. H is the hidden size.
type pass struct {
	kernels.Stream
	*net
	*batch
	seqs kernels.Sequences
	// Layers from this one on are being trained: they keep their activations, and have dropout. -1 is the embeddings.
	trained int
	rng     *rand.Rand

	embedded     kernels.Tensor // (N, H), before the norm
	embeddedDrop kernels.Drop
	tapes        []*tape // of the trained layers
	dinner, dqkv kernels.Tensor
	meanTape     meanTape
}

// A tape holds a layer's activations. In the top layer of a net that reads [CLS] only, the rows from context on are those.
type tape struct {
	x, qkv, allContext        kernels.Tensor // (N, H), (N, 3H), (N, H)
	context, attendedSum, mid kernels.Tensor // (rows, H)
	inner, active             kernels.Tensor // (rows, Inner)
	fedSum, y                 kernels.Tensor // (rows, H)
	attention, attended, fed  kernels.Drop
}

func (n *net) newPass(s kernels.Stream, b *batch, trained int, rng *rand.Rand) *pass {
	return &pass{Stream: s, net: n, batch: b, seqs: s.Sequences(b.starts), trained: trained, rng: rng}
}

func (p *pass) drop(rate float32) kernels.Drop {
	if p.rng == nil {
		return kernels.Drop{}
	}
	return kernels.Drop{Rate: rate, Seed: p.rng.Uint32()}
}

func (p *pass) dropInPlace(x kernels.Tensor, drop kernels.Drop) {
	if drop.Rate > 0 {
		p.Dropout(x, x, drop)
	}
}

func (p *pass) gathered(table kernels.Tensor, ids []int32) kernels.Tensor {
	y := p.Scratch(len(ids), table.Cols)
	p.Gather(y, table, ids)
	return y
}

func (p *pass) zeroed(t kernels.Tensor) kernels.Tensor {
	p.Zero(t)
	return t
}

func (p *pass) embed() kernels.Tensor {
	e := p.embeddings
	p.embedded = p.gathered(e.words, p.ids)
	x := p.gathered(e.positions, p.positions)
	p.Blend(x, 1, p.gathered(e.segments, p.segments), 1)
	p.AddNorm(x, p.embedded, x, e.norm)
	if p.trained < 0 {
		p.embeddedDrop = p.drop(p.HiddenDropout)
		p.dropInPlace(x, p.embeddedDrop)
	}
	return x
}

// encode returns the top layer's output: for every token, or for each text's first.
func (p *pass) encode(firstOnly bool) (x kernels.Tensor) {
	from := 0
	if p.texts[0].stem == nil {
		x = p.embed()
	} else {
		x = p.Scratch(len(p.ids), p.Hidden)
		from = p.lowest
		for i, t := range p.texts {
			p.Write(x.View(int(p.starts[i])*p.Hidden, 1, len(t.stem)), t.stem)
		}
	}
	if firstOnly && from == len(p.layers) {
		return p.gathered(x, p.firsts())
	}
	var shared *tape // Frozen layers work in one place, which stays in the cache.
	for i := from; i < len(p.layers); i++ {
		rows, t := x.Rows, shared
		if firstOnly && i == len(p.layers)-1 {
			rows = p.seqs.Len()
			t = nil
		}
		if i >= p.trained {
			t = p.newTape(rows, true)
			p.tapes = append(p.tapes, t)
		} else if t == nil {
			t = p.newTape(rows, false)
			shared = t
		}
		x = p.forward(p.layers[i], t, x)
	}
	return x
}

func (p *pass) newTape(rows int, kept bool) *tape {
	n := len(p.ids)
	h := p.Hidden
	t := &tape{qkv: p.Narrow(n, 3*h), attendedSum: p.Scratch(rows, h), mid: p.Scratch(rows, h), inner: p.Narrow(rows, p.Inner)}
	if rows == n {
		t.allContext = p.Narrow(n, h)
	} else {
		t.allContext = p.Scratch(n, h)
	}
	t.active = t.inner
	t.fedSum = t.attendedSum
	t.y = t.mid
	if kept {
		t.active = p.Narrow(rows, p.Inner)
		t.fedSum = p.Scratch(rows, h)
		t.y = p.Scratch(rows, h)
		t.attention = p.drop(p.AttentionDropout)
		t.attended = p.drop(p.HiddenDropout)
		t.fed = p.drop(p.HiddenDropout)
	}
	return t
}

func (p *pass) forward(l *layer, t *tape, x kernels.Tensor) kernels.Tensor {
	p.Linear(t.qkv, x, l.qkv.w, l.qkv.b)
	p.SelfAttention(t.allContext, t.qkv, p.Heads, t.attention, p.seqs)
	t.x = x
	t.context = t.allContext
	if t.mid.Rows < x.Rows {
		t.context = p.gathered(t.allContext, p.firsts())
		x = p.gathered(x, p.firsts())
	}
	p.Linear(t.attendedSum, t.context, l.out.w, l.out.b)
	p.dropInPlace(t.attendedSum, t.attended)
	p.AddNorm(t.mid, t.attendedSum, x, l.attended)

	p.Linear(t.inner, t.mid, l.up.w, l.up.b)
	p.GELU(t.active, t.inner)
	p.Linear(t.fedSum, t.active, l.down.w, l.down.b)
	p.dropInPlace(t.fedSum, t.fed)
	p.AddNorm(t.y, t.fedSum, t.mid, l.fed)
	return t.y
}

// backward adds to grad, and returns the gradient of the layer's input if that is wanted. It reuses the memory of each
// activation for a gradient once it has served.
func (p *pass) backward(l, grad *layer, t *tape, dy kernels.Tensor, wanted bool) (dx kernels.Tensor) {
	// Each sum's gradient goes on to the residual as it is, and to the product through its dropout.
	throughNorm := func(sum kernels.Tensor, norm, dnorm kernels.Norm, drop kernels.Drop) kernels.Tensor {
		p.NormBackward(dy, dnorm, sum, norm)
		p.Dropout(sum, dy, drop)
		return sum
	}
	dfed := throughNorm(t.fedSum, l.fed, grad.fed, t.fed)
	dinner := p.zeroed(p.spare(&p.dinner, t.inner))
	p.LinearBackward(dinner, grad.down.w, grad.down.b, dfed, t.active, l.down.w)
	p.GELUBackward(dinner, t.inner)
	p.LinearBackward(dy, grad.up.w, grad.up.b, dinner, t.mid, l.up.w)

	dattended := throughNorm(t.attendedSum, l.attended, grad.attended, t.attended)
	dcontext := p.zeroed(t.mid)
	p.LinearBackward(dcontext, grad.out.w, grad.out.b, dattended, t.context, l.out.w)
	if dy.Rows < t.x.Rows {
		dcontext = p.spread(dcontext)
		dy = p.spread(dy)
	}
	dqkv := p.spare(&p.dqkv, t.qkv)
	p.SelfAttentionBackward(dqkv, dcontext, t.qkv, p.Heads, t.attention, p.seqs)
	if wanted {
		dx = dy
	}
	p.LinearBackward(dx, grad.qkv.w, grad.qkv.b, dqkv, t.x, l.qkv.w)
	return dx
}

// spare returns a tensor like another, which the layers share.
func (p *pass) spare(kept *kernels.Tensor, like kernels.Tensor) kernels.Tensor {
	if kept.Rows != like.Rows {
		*kept = p.Narrow(like.Rows, like.Cols)
	}
	return *kept
}

// spread takes the gradient of each text's first token to one for all tokens.
func (p *pass) spread(dfirsts kernels.Tensor) kernels.Tensor {
	all := p.zeroed(p.Scratch(len(p.ids), dfirsts.Cols))
	p.GatherBackward(all, dfirsts, p.firsts())
	return all
}
