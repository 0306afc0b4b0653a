package han

import (
	"compress/gzip"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/devicetest"
	"labeltide/learn/text"
)

type fixture struct {
	Config                                      Config
	Texts                                       [][][]int32
	Classes                                     []int32
	Vectors, Weights, Probs, Gradients, Trained []float32
	Steps                                       int

	trainer *Trainer
	table   kernels.Tensor
	batch   Batch
}

func onEachDevice(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	devicetest.Each(t, func(t *testing.T, device kernels.Device) {
		file, err := os.Open("testdata/pytorch.json.gz")
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		unzipped, err := gzip.NewReader(file)
		if err != nil {
			t.Fatal(err)
		}
		var f fixture
		if err := json.NewDecoder(unzipped).Decode(&f); err != nil {
			t.Fatal(err)
		}
		f.trainer = NewTrainer(device, f.Config, rand.New(rand.NewPCG(1, 1)))
		f.table = device.NewTensor(len(f.Vectors)/f.Config.Input, f.Config.Input)
		f.trainer.stream.Write(f.table, f.Vectors)
		f.trainer.stream.Write(f.trainer.net.all, f.Weights)
		f.trainer.stream.Wait()
		for _, sentences := range f.Texts {
			f.batch.AddSentences(sentences)
		}
		test(t, &f)
	})
}

func (f *fixture) predict(batch *Batch) []float32 {
	probs := make([]float32, batch.Len()*f.Config.Classes)
	f.trainer.net.Predict(f.trainer.stream, probs, f.table, batch)
	return probs
}

func TestMatchesPyTorch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		devicetest.MustBeClose(t, "probabilities", f.predict(&f.batch), f.Probs, 2e-6)
		for step := range f.Steps {
			f.trainer.Step(f.table, &f.batch, f.Classes)
			if step == 0 {
				devicetest.MustBeClose(t, "gradients", f.trainer.read(f.trainer.shards[0].grad.all), f.Gradients, 1e-6)
			}
		}
		devicetest.MustBeClose(t, "trained weights", f.trainer.State().Weights, f.Trained, 1e-4)
	})
}

// Each tensor of weights moves along its own gradient, so that the slope stands well above float32's noise.
func TestGradientsMatchFiniteDifferences(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		for i := range f.Weights {
			f.Weights[i] *= 3 // At their initial size, attention hardly matters.
		}
		f.trainer.stream.Write(f.trainer.net.all, f.Weights)
		f.trainer.stream.Wait()
		f.trainer.Step(f.table, &f.batch, f.Classes)
		gradients, from := f.trainer.read(f.trainer.shards[0].grad.all), 0
		f.trainer.net.each(func(_ *kernels.Tensor, rows, cols, _ int) {
			gradient, length := gradients[from:][:rows*cols], 0.0
			for _, g := range gradient {
				length = math.Hypot(length, float64(g))
			}
			loss := func(distance float64) (sum float64) {
				moved := slices.Clone(f.Weights)
				for i, g := range gradient {
					moved[from+i] += g * float32(distance/length)
				}
				f.trainer.stream.Write(f.trainer.net.all, moved)
				probs := f.predict(&f.batch)
				for i, class := range f.Classes {
					sum -= math.Log(float64(probs[i*f.Config.Classes+int(class)]))
				}
				return sum / float64(len(f.Classes))
			}
			const h = 0.02
			if slope := (loss(h) - loss(-h)) / (2 * h); !(math.Abs(slope-length) <= 0.01*length) {
				t.Errorf("the %d×%d weights at %d: slope %g, gradient %g", rows, cols, from, slope, length)
			}
			from += rows * cols
		})
	})
}

func TestShardsGiveTheGradientOfTheWholeBatch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		const copies = 21 // They have the mean loss of one, and do not divide evenly.
		var large Batch
		for _, sentences := range slices.Repeat(f.Texts, copies) {
			large.AddSentences(sentences)
		}
		f.trainer.Step(f.table, &large, slices.Repeat(f.Classes, copies))
		if len(f.trainer.shards) < 2 && kernels.IsHost(f.trainer.device) {
			t.Fatal("the batch was not cut")
		}
		devicetest.MustBeClose(t, "gradients", f.trainer.read(f.trainer.shards[0].grad.all), f.Gradients, 1e-6)
	})
}

func TestATextIsNotAffectedByItsBatch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		var alone []float32
		for _, sentences := range f.Texts {
			var batch Batch
			batch.AddSentences(sentences)
			alone = append(alone, f.predict(&batch)...)
		}
		devicetest.MustBeClose(t, "probabilities", alone, f.predict(&f.batch), 0)
	})
}

func TestExcerptKeepsBothEnds(t *testing.T) {
	doc := text.Append(nil, "The start "+strings.Repeat("middle ", 1000)+"the end")
	excerpt := Excerpt(nil, doc)
	if len(excerpt) != textWords || excerpt[0] != doc[1]|text.Opens || excerpt[len(excerpt)-1] != doc[len(doc)-1] {
		t.Errorf("%d words, from %x to %x", len(excerpt), excerpt[0], excerpt[len(excerpt)-1])
	}
}
