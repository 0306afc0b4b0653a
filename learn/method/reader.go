package method

import (
	"slices"
	"sync"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/han"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

// A wordReader is word vectors that learn, with the copy of them that a HAN reads.
type wordReader struct {
	device     kernels.Device
	classes    int
	words      *word2vec.Model
	vectors    *word2vec.Vectors
	table      kernels.Tensor // the vectors, on the device
	stream     kernels.Stream
	workspaces *sync.Pool
}

type workspace struct {
	stream  kernels.Stream
	batch   han.Batch
	excerpt text.Doc
	probs   []float32
}

func newWordReader(classes int, device kernels.Device) *wordReader {
	return &wordReader{
		device: device, classes: classes, words: word2vec.New(word2vec.Defaults), stream: device.NewStream(kernels.Use{Training: true}),
		workspaces: &sync.Pool{New: func() any { return &workspace{stream: device.NewStream(kernels.Use{})} }},
	}
}

func (r *wordReader) config() han.Config {
	return han.Config{Input: word2vec.Defaults.Dim, Hidden: han.Hidden, Classes: r.classes}
}

// passesOver is many while a few texts are all that the vectors have. A vocabulary that has seen plenty gains nothing from
// hearing the same texts again and again.
func passesOver(words *word2vec.Model, texts int) int {
	return max(1, 20*2000/max(2000, texts, words.Len()))
}

func (r *wordReader) copyVectors() {
	const gain = 3 // It brings the elements of a unit vector near the size that the HAN's initial weights expect.
	r.vectors = r.words.Vectors()
	r.table = r.device.NewTensor(r.vectors.Len(), r.vectors.Dim)
	r.stream.Write(r.table, r.vectors.Data)
	r.stream.Blend(r.table, gain, r.table, 0)
	r.stream.Wait()
}

// A hanReader is an immutable HAN with its vectors.
type hanReader struct {
	net        *han.Net
	vectors    *word2vec.Vectors
	table      kernels.Tensor
	workspaces *sync.Pool
}

func (r *hanReader) predict(batch []learn.Prediction, scoresOf func(*learn.Prediction) []float32) {
	w := r.workspaces.Get().(*workspace)
	defer r.workspaces.Put(w)
	kernels.Shrinking(func() { r.predictIn(w, batch, scoresOf) })
}

func (r *hanReader) predictIn(w *workspace, batch []learn.Prediction, scoresOf func(*learn.Prediction) []float32) {
	for len(batch) > 0 {
		w.batch.Reset()
		for w.batch.Len() < len(batch) && w.batch.Words() < r.net.BatchWords() {
			w.excerpt = han.Excerpt(w.excerpt[:0], batch[w.batch.Len()].Doc)
			w.batch.Add(w.excerpt, r.vectors)
		}
		n, classes := w.batch.Len(), r.net.Classes
		w.probs = slices.Grow(w.probs[:0], n*classes)[:n*classes]
		r.net.Predict(w.stream, w.probs, r.table, &w.batch)
		for i := range n {
			copy(scoresOf(&batch[i]), w.probs[i*classes:])
		}
		batch = batch[n:]
	}
}
