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
	readout    readout
	rotary     rotaryTables // in ModernBERT
	lowest     int          // the first layer that is not the pretrained encoder's, or -1 for the embeddings
}

// A batch is texts packed without padding.
type batch struct {
	ids, positions, segments []int32
	starts                   []int32 // of each text, and the end
	texts                    []Tokens
}

func newBatch(texts []Tokens, firstPosition int) *batch {
	b := &batch{starts: make([]int32, len(texts)+1), texts: texts}
	for i, t := range texts {
		b.starts[i+1] = b.starts[i] + int32(len(t.IDs))
	}
	tokens := b.starts[len(texts)]
	b.ids = make([]int32, tokens)
	b.positions = make([]int32, tokens)
	b.segments = make([]int32, tokens)
	for i, t := range texts {
		start := int(b.starts[i])
		copy(b.ids[start:], t.IDs)
		for j := range t.IDs {
			b.positions[start+j] = int32(firstPosition + j)
			if t.Second > 0 && j >= t.Second {
				b.segments[start+j] = 1
			}
		}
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
	headTape     headTape

	// Only some families have these, which are the same for many layers.
	distanceBias, ddistanceBias kernels.Tensor
	turns                       rotaryTables // (N, head size)

	dactive, dinner, dqkv kernels.Tensor // spare memory
}

// A flow is what goes from one half of a layer to the next, or its gradient. The next half reads normed, and adds its result to the
// residual. That is normed itself, and so the zero Tensor here, in all families but ModernBERT.
type flow struct{ normed, residual kernels.Tensor }

// carried is what the next half adds its result to.
func (f flow) carried() kernels.Tensor {
	if f.residual.IsZero() {
		return f.normed
	}
	return f.residual
}

// A tape holds a layer's activations. In the top layer of a net that reads [CLS] only, the rows from context on are those.
type tape struct {
	x, qkv, allContext        kernels.Tensor // (N, H), (N, 3H), (N, H)
	context, attendedSum, mid kernels.Tensor // (rows, H)
	inner, active             kernels.Tensor // (rows, Inner). The first is twice as wide with a gate. In inference they may be one
	fedSum, y                 kernels.Tensor // (rows, H)
	attention, attended, fed  kernels.Drop
	isKept                    bool // for the backward pass
}

func (n *net) newPass(s kernels.Stream, texts []Tokens, trained int, rng *rand.Rand) *pass {
	b := newBatch(texts, n.firstPosition())
	p := &pass{Stream: s, net: n, batch: b, seqs: s.Sequences(b.starts), trained: trained, rng: rng}
	if !n.embeddings.distanceBias.IsZero() {
		p.distanceBias = p.gathered(n.embeddings.distanceBias, bucketByDistance)
	}
	if n.family().isModern {
		p.turns = rotaryTables{global: p.gathered(n.rotary.global, b.positions), local: p.gathered(n.rotary.local, b.positions)}
	}
	return p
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
	p.embedded = p.newResidual(len(p.ids))
	p.Gather(p.embedded, e.words, p.ids)
	x := p.newResidual(len(p.ids))
	if e.positions.IsZero() {
		p.Zero(x)
	} else {
		p.Gather(x, e.positions, p.positions)
	}
	if !e.segments.IsZero() {
		p.AddGathered(x, e.segments, p.segments)
	}
	if p.trained >= 0 {
		p.AddNorm(x, p.embedded, x, e.norm)
		return x
	}
	p.DropAddNorm(x, p.embedded, x, e.norm, kernels.Drop{}) // Here dropout comes after the norm.
	p.embeddedDrop = p.drop(p.HiddenDropout)
	p.dropInPlace(x, p.embeddedDrop)
	return x
}

// start returns the input of the first layer that the pass has to run.
func (p *pass) start() (in flow, layer int) {
	if p.texts[0].stem == nil {
		return flow{normed: p.embed()}, 0
	}
	stems := p.Scratch(len(p.ids), p.Hidden)
	for i, t := range p.texts {
		p.Write(stems.View(int(p.starts[i])*p.Hidden, 1, len(t.stem)), t.stem)
	}
	if p.family().isModern {
		return flow{normed: p.normalised(stems, p.layers[p.lowest-1].fed), residual: stems}, p.lowest
	}
	return flow{normed: stems}, p.lowest
}

// encode returns the top layer's output: for every token, or for each text's first.
func (p *pass) encode(firstOnly bool) kernels.Tensor { return p.runLayers(firstOnly).normed }

func (p *pass) runLayers(firstOnly bool) flow {
	x, from := p.start()
	if firstOnly && from == len(p.layers) {
		return flow{normed: p.gathered(x.normed, p.firsts())}
	}
	var shared *tape // Frozen layers work in one place, which stays in the cache.
	for i := from; i < len(p.layers); i++ {
		rows, t := len(p.ids), shared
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

// newResidual returns rows for a layer's sums. They are Narrow, which halves the bytes that a GPU's norms move, except in
// ModernBERT, whose residual is never normalised and so grows too large.
func (p *pass) newResidual(rows int) kernels.Tensor {
	if p.family().isModern {
		return p.Scratch(rows, p.Hidden)
	}
	return p.Narrow(rows, p.Hidden)
}

func (p *pass) newTape(rows int, kept bool) *tape {
	n := len(p.ids)
	h := p.Hidden
	t := &tape{
		isKept: kept, qkv: p.Narrow(n, 3*h), allContext: p.Narrow(n, h),
		attendedSum: p.newResidual(rows), mid: p.Narrow(rows, h), active: p.Narrow(rows, p.Inner),
	}
	t.inner = t.active
	t.fedSum = t.attendedSum
	t.y = t.mid
	if kept || p.family().isModern {
		t.inner = p.Narrow(rows, p.upWidth())
		t.fedSum = p.newResidual(rows)
	}
	if kept {
		t.y = p.Narrow(rows, h)
		t.attention = p.drop(p.AttentionDropout)
		t.attended = p.drop(p.HiddenDropout)
		t.fed = p.drop(p.HiddenDropout)
	}
	return t
}

func (p *pass) forward(l *layer, t *tape, in flow) flow {
	t.x = in.normed
	p.Linear(t.qkv, t.x, l.qkv.w, l.qkv.b)
	p.rotate(l, t.qkv, 1)
	p.SelfAttention(t.allContext, t.qkv, p.attention(l, t), p.seqs)
	t.context = t.allContext
	carried := in.carried()
	if t.mid.Rows < t.x.Rows {
		t.context = p.gathered(t.allContext, p.firsts())
		carried = p.gathered(carried, p.firsts())
	}
	p.Linear(t.attendedSum, t.context, l.out.w, l.out.b)
	mid := p.addNorm(t, t.mid, t.attendedSum, carried, l.attended, t.attended)

	p.activate(l, t, mid.normed)
	p.Linear(t.fedSum, t.active, l.down.w, l.down.b)
	return p.addNorm(t, t.y, t.fedSum, mid.carried(), l.fed, t.fed)
}

func (p *pass) activate(l *layer, t *tape, x kernels.Tensor) {
	p.Linear(t.inner, x, l.up.w, l.up.b)
	if p.family().isModern {
		p.GatedGELU(t.active, t.inner)
	} else {
		p.GELU(t.active, t.inner)
	}
}

// addNorm ends a half of a layer, whose result is in sum.
func (p *pass) addNorm(t *tape, y, sum, carried kernels.Tensor, norm kernels.Norm, drop kernels.Drop) flow {
	if t.isKept {
		p.DropAddNorm(y, sum, carried, norm, drop)
	} else {
		p.AddNorm(y, sum, carried, norm)
	}
	if p.family().isModern {
		return flow{normed: y, residual: sum}
	}
	return flow{normed: y}
}

func (p *pass) attention(l *layer, t *tape) kernels.Attention {
	return kernels.Attention{Heads: p.Heads, Drop: t.attention, Bias: p.distanceBias, Window: l.window}
}

func (p *pass) rotate(l *layer, qkv kernels.Tensor, direction float32) {
	turns := p.turns.global
	if l.window > 0 {
		turns = p.turns.local
	}
	if !turns.IsZero() {
		p.Rotate(qkv, turns, direction)
	}
}
