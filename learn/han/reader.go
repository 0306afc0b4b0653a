package han

import (
	"slices"
	"sync"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

// Words is word vectors that learn, with the copy of them that a network reads.
type Words struct {
	Model   *word2vec.Model
	Vectors *word2vec.Vectors // as of the last Refresh
	Table   kernels.Tensor    // the same, on the device

	device     kernels.Device
	stream     kernels.Stream
	workspaces *sync.Pool
}

type workspace struct {
	stream  kernels.Stream
	batch   Batch
	excerpt text.Doc
	probs   []float32
}

// NewWords returns an empty vocabulary.
func NewWords(device kernels.Device) *Words {
	return &Words{
		Model:      word2vec.New(word2vec.Defaults),
		device:     device,
		stream:     device.NewStream(kernels.Use{Training: true}),
		workspaces: &sync.Pool{New: func() any { return &workspace{stream: device.NewStream(kernels.Use{})} }},
	}
}

// Config returns the sizes of a network on these vectors.
func (w *Words) Config(classes int) Config {
	return Config{Input: w.Model.Dim, Hidden: Hidden, Classes: classes}
}

// Refresh copies the model's vectors, after it has changed.
func (w *Words) Refresh() {
	const gain = 3 // It brings the elements of a unit vector near the size that the network's initial weights expect.
	w.Vectors = w.Model.Vectors()
	w.Table = w.device.NewTensor(w.Vectors.Len(), w.Vectors.Dim)
	w.stream.Write(w.Table, w.Vectors.Data)
	w.stream.Blend(w.Table, gain, w.Table, 0)
	w.stream.Wait()
}

// Reader pairs a network with the present vectors.
func (w *Words) Reader(net *Net) *Reader { return &Reader{net, w.Vectors, w.Table, w.workspaces} }

// A Reader is a network with its vectors. It is immutable, and safe for concurrent use.
type Reader struct {
	net        *Net
	vectors    *word2vec.Vectors
	table      kernels.Tensor
	workspaces *sync.Pool
}

// Predict writes each text's class probabilities to where scoresOf says.
func (r *Reader) Predict(batch []learn.Prediction, scoresOf func(*learn.Prediction) []float32) {
	w := r.workspaces.Get().(*workspace)
	defer r.workspaces.Put(w)
	kernels.Shrinking(func() { r.predictIn(w, batch, scoresOf) })
}

func (r *Reader) predictIn(w *workspace, batch []learn.Prediction, scoresOf func(*learn.Prediction) []float32) {
	classes := r.net.Classes
	for len(batch) > 0 {
		w.batch.Reset()
		for w.batch.Len() < len(batch) && w.batch.Words() < r.net.BatchWords() {
			w.excerpt = Excerpt(w.excerpt[:0], batch[w.batch.Len()].Doc)
			w.batch.Add(w.excerpt, r.vectors)
		}
		n := w.batch.Len()
		w.probs = slices.Grow(w.probs[:0], n*classes)[:n*classes]
		r.net.Predict(w.stream, w.probs, r.table, &w.batch)
		for i := range n {
			copy(scoresOf(&batch[i]), w.probs[i*classes:])
		}
		batch = batch[n:]
	}
}
