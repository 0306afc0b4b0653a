// Package bert runs and fine-tunes BERT and its relatives, of any size. They are one transformer, and family.go has the table of
// their differences.
package bert

import (
	"errors"
	"slices"

	"labeltide/kernels"
	"labeltide/learn/tokenizer"
)

// A Source returns a weight by its name and shape in transformers, without the family's prefix. A vector has one row.
type Source func(name string, rows, cols int) ([]float32, error)

// ErrNoWeight is what a Source wraps for a name that it lacks.
var ErrNoWeight = errors.New("no such weight")

// Pretrained is a model as it came.
type Pretrained struct {
	Config
	Weights   Source
	Tokenizer *tokenizer.Tokenizer
	Prefix    string // goes before every text
	Pooling   Pooling
	MaxTokens int
}

// A Pooling is how a model says that its tokens become one vector.
type Pooling int

// A plain BERT declares none. Its embedding is then the mean, and its classifier reads [CLS], as is the custom.
const (
	Undeclared Pooling = iota
	Mean
	First
)

// A param is one weight of a part. Several of Hugging Face's may stand side by side in it.
type param struct {
	tensor     *kernels.Tensor
	rows, cols int
	names      []string // none for a bias that the model lacks, which stays zero
	isVector   bool
	isLinear   bool // it is (In, Out) here, and (Out, In) there
}

// A part is weights, or their gradients, in one tensor. Those that decay come first.
type part struct {
	all     kernels.Tensor
	params  []param
	decayed int // elements
}

type linear struct{ w, b kernels.Tensor } // (In, Out), (1, Out)

// A layout lists a part's weights.
type layout struct {
	*Config
	matrices, vectors []param
}

func withSuffix(suffix string, modules ...string) (names []string) {
	for _, module := range modules {
		names = append(names, module+suffix)
	}
	return names
}

func (l *layout) table(t *kernels.Tensor, rows, cols int, module string) {
	l.matrices = append(l.matrices, param{tensor: t, rows: rows, cols: cols, names: withSuffix(".weight", module)})
}

// bias adds one that every family has, but ModernBERT only if its config says so.
func (l *layout) bias(t *kernels.Tensor, cols int, isInModern bool, modules ...string) {
	if l.family().isModern && !isInModern {
		modules = nil
	}
	l.vectors = append(l.vectors, param{tensor: t, rows: 1, cols: cols, names: withSuffix(".bias", modules...), isVector: true})
}

func (l *layout) linear(t *linear, in, out int, isBiasInModern bool, modules ...string) {
	l.matrices = append(l.matrices, param{tensor: &t.w, rows: in, cols: out, names: withSuffix(".weight", modules...), isLinear: true})
	l.bias(&t.b, out, isBiasInModern, modules...)
}

func (l *layout) norm(n *kernels.Norm, module string) {
	n.Epsilon = l.Epsilon
	l.vectors = append(l.vectors, param{tensor: &n.Gain, rows: 1, cols: l.Hidden, names: withSuffix(".weight", module), isVector: true})
	l.bias(&n.Bias, l.Hidden, l.modern.NormBias, module)
}

func (l *layout) part() part {
	return part{params: append(l.matrices, l.vectors...), decayed: size(l.matrices)}
}

func size(params []param) (n int) {
	for _, p := range params {
		n += p.rows * p.cols
	}
	return n
}

func sizeOfAll(parts []*part) (n int) {
	for _, p := range parts {
		n += size(p.params)
	}
	return n
}

// offsetOf is where one of the part's tensors starts among its values.
func (p *part) offsetOf(t *kernels.Tensor) int {
	i := slices.IndexFunc(p.params, func(w param) bool { return w.tensor == t })
	return size(p.params[:i])
}

// zeroLacking zeroes the biases that the model lacks.
func (p *part) zeroLacking(s kernels.Stream) {
	for _, w := range p.params {
		if w.names == nil {
			s.Zero(*w.tensor)
		}
	}
}

// allocate gives the part zeros.
func (p *part) allocate(device kernels.Device) {
	p.all = device.NewTensor(1, size(p.params))
	for i, w := range p.params {
		*w.tensor = p.all.View(size(p.params[:i]), w.rows, w.cols)
	}
}

// pack gives the part weights that serve for inference only.
func (p *part) pack(device kernels.Device, s kernels.Stream, precision kernels.Precision, values []float32) {
	for _, w := range p.params {
		*w.tensor = device.NewTensor(w.rows, w.cols)
		s.Write(*w.tensor, values)
		values = values[w.rows*w.cols:]
		if w.isLinear {
			s.Wait()
			*w.tensor = device.Pack(*w.tensor, precision)
		}
	}
	s.Wait()
}

// A piece is one of Hugging Face's weights. Its element (i, j) is at first + i·down + j·across among the part's values.
type piece struct {
	name                string
	rows, cols          int
	isVector            bool
	first, down, across int
}

func (p *part) pieces(yield func(piece) bool) {
	for i, w := range p.params {
		for n, name := range w.names {
			width := w.cols / len(w.names)
			c := piece{name: name, rows: w.rows, cols: width, isVector: w.isVector, first: size(p.params[:i]) + n*width, down: w.cols, across: 1}
			if w.isLinear {
				c.rows, c.cols = c.cols, c.rows
				c.down, c.across = c.across, c.down
			}
			if !yield(c) {
				return
			}
		}
	}
}

// read returns the part's values.
func (p *part) read(source Source) ([]float32, error) {
	values := make([]float32, size(p.params))
	for c := range p.pieces {
		theirs, err := source(c.name, c.rows, c.cols)
		if err != nil {
			return nil, err
		}
		move(values[c.first:], c.down, c.across, theirs, c.cols, 1, c.rows, c.cols)
	}
	return values, nil
}

// WordEmbeddings returns the input embedding of each token, (Vocabulary, Hidden).
func (m *Pretrained) WordEmbeddings() ([]float32, error) {
	return m.Weights(m.family().names.words+".weight", m.Vocabulary, m.Hidden)
}

// move copies a matrix between two layouts, in bands that keep both in the cache.
func move(dst []float32, dstDown, dstAcross int, src []float32, srcDown, srcAcross, rows, cols int) {
	if dstAcross == 1 && srcAcross == 1 {
		for i := range rows {
			copy(dst[i*dstDown:][:cols], src[i*srcDown:])
		}
		return
	}
	const band = 16
	for top := 0; top < rows; top += band {
		for j := range cols {
			for i := top; i < min(rows, top+band); i++ {
				dst[i*dstDown+j*dstAcross] = src[i*srcDown+j*srcAcross]
			}
		}
	}
}
