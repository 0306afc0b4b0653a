package bert

import (
	"slices"

	"labeltide/kernels"
)

// encodeBackward adds to grad, given the gradient of the top layer's output.
func (p *pass) encodeBackward(grad *net, dy kernels.Tensor) {
	d := flow{normed: dy}
	if p.family().isModern {
		d.residual = p.zeroed(p.Scratch(dy.Rows, dy.Cols))
	}
	if p.trained < 0 && !p.distanceBias.IsZero() {
		p.ddistanceBias = p.zeroed(p.Scratch(p.distanceBias.Rows, p.Heads))
	}
	for i, t := range slices.Backward(p.tapes) {
		i += max(0, p.trained)
		d = p.backward(p.layers[i], grad.layers[i], t, d, i > p.trained)
	}
	if p.trained < 0 {
		p.embedBackward(grad.embeddings, d)
	}
}

func (p *pass) embedBackward(grad *embeddings, d flow) {
	dx := d.normed
	if !d.residual.IsZero() {
		p.Blend(dx, 1, d.residual, 1)
	}
	p.dropInPlace(dx, p.embeddedDrop)
	p.NormBackward(dx, grad.norm, p.embedded, p.embeddings.norm)
	p.GatherBackward(grad.words, dx, p.ids)
	if !grad.positions.IsZero() {
		p.GatherBackward(grad.positions, dx, p.positions)
	}
	if !grad.segments.IsZero() {
		p.GatherBackward(grad.segments, dx, p.segments)
	}
	if !grad.distanceBias.IsZero() {
		p.GatherBackward(grad.distanceBias, p.ddistanceBias, bucketByDistance)
	}
}

// backward adds to grad, and returns the gradient of the layer's input if that is wanted. It reuses the memory of each
// activation for a gradient once it has served.
func (p *pass) backward(l, grad *layer, t *tape, d flow, wanted bool) flow {
	dfed := p.addNormBackward(d, t.fedSum, l.fed, grad.fed, t.fed)
	dactive := p.zeroed(p.spare(&p.dactive, t.active))
	p.LinearBackward(dactive, grad.down.w, grad.down.b, dfed, t.active, l.down.w)
	p.LinearBackward(d.normed, grad.up.w, grad.up.b, p.activateBackward(dactive, t), t.mid, l.up.w)

	dattended := p.addNormBackward(d, t.attendedSum, l.attended, grad.attended, t.attended)
	dcontext := p.zeroed(t.mid)
	p.LinearBackward(dcontext, grad.out.w, grad.out.b, dattended, t.context, l.out.w)
	if dcontext.Rows < t.x.Rows {
		dcontext = p.spread(dcontext)
		d = flow{normed: p.spread(d.normed), residual: p.spread(d.residual)}
	}
	dqkv := p.spare(&p.dqkv, t.qkv)
	p.SelfAttentionBackward(dqkv, p.ddistanceBias, dcontext, t.qkv, p.attention(l, t), p.seqs)
	p.rotate(l, dqkv, -1)
	if !wanted {
		d = flow{}
	}
	p.LinearBackward(d.normed, grad.qkv.w, grad.qkv.b, dqkv, t.x, l.qkv.w)
	return d
}

// addNormBackward takes the gradients of a half layer's output to those that go round it, in place. It returns the gradient
// of the half's last product, in the memory of sum.
func (p *pass) addNormBackward(d flow, sum kernels.Tensor, norm, dnorm kernels.Norm, drop kernels.Drop) kernels.Tensor {
	p.NormBackward(d.normed, dnorm, sum, norm)
	dsum := d.normed
	if !d.residual.IsZero() {
		p.Blend(d.residual, 1, d.normed, 1)
		p.Zero(d.normed)
		dsum = d.residual
	}
	p.Dropout(sum, dsum, drop)
	return sum
}

func (p *pass) activateBackward(dactive kernels.Tensor, t *tape) (dinner kernels.Tensor) {
	if !p.family().isModern {
		p.GELUBackward(dactive, t.inner)
		return dactive
	}
	dinner = p.spare(&p.dinner, t.inner)
	p.GatedGELUBackward(dinner, dactive, t.inner)
	return dinner
}

// spare returns a tensor like another, which the layers share.
func (p *pass) spare(kept *kernels.Tensor, like kernels.Tensor) kernels.Tensor {
	if kept.Rows != like.Rows {
		*kept = p.Narrow(like.Rows, like.Cols)
	}
	return *kept
}

// spread takes the gradient of each text's first token to one for all tokens. The zero Tensor stays.
func (p *pass) spread(dfirsts kernels.Tensor) kernels.Tensor {
	if dfirsts.IsZero() {
		return dfirsts
	}
	all := p.zeroed(p.Scratch(len(p.ids), dfirsts.Cols))
	p.GatherBackward(all, dfirsts, p.firsts())
	return all
}
