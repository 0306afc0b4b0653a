package bert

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
	"labeltide/learn/tokenizer/wordpiece"
)

type fixture struct {
	Config   Config
	Texts    []Tokens
	Classes  []int32
	Schedule Schedule
	Tensors  map[string][]float32

	*Encoder
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func onEachDevice(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	devicetest.Each(t, func(t *testing.T, device kernels.Device) {
		file := must(os.Open("testdata/pytorch.json.gz"))
		defer file.Close()
		var f fixture
		if err := json.NewDecoder(must(gzip.NewReader(file))).Decode(&f); err != nil {
			t.Fatal(err)
		}
		f.Encoder = must(NewEncoder(&Pretrained{
			Config: f.Config, Tokenizer: must(wordpiece.New(wordpiece.Config{Pieces: []string{"?"}, Unknown: "?"})),
			Weights: func(name string, _, _ int) ([]float32, error) { return f.Tensors["start."+name], nil },
		}, device, kernels.F32))
		test(t, &f)
	})
}

// start has PyTorch's classifier in place of zeros.
func (f *fixture) start(layers int) *Tuned {
	tuned := must(f.Untuned(layers, 3))
	tuned.SetClassifier(f.Tensors["start.classifier.weight"], f.Tensors["start.classifier.bias"])
	return tuned
}

func (f *fixture) mustMatch(t *testing.T, tuned *Tuned, kind string, tolerance float64, wanted func(name string) bool) {
	t.Helper()
	matched := 0
	_, err := f.Export(tuned, func(name string, _, _ int, values []float32) {
		if wanted(name) {
			devicetest.MustBeClose(t, kind+name, values, f.Tensors[kind+name], tolerance)
			matched++
		}
	})
	if err != nil || matched == 0 {
		t.Fatal(matched, err)
	}
}

func TestOutputsMatchPyTorch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		devicetest.MustBeClose(t, "mean", slices.Concat(f.Embed(f.Texts)...), f.Tensors["mean"], 5e-6)
		f.Pooling = First
		devicetest.MustBeClose(t, "[CLS]", slices.Concat(f.Embed(f.Texts)...), f.Tensors["first"], 5e-6)
		for _, layers := range []int{All, 0, 1, 99} {
			probs := must(f.Classifier(f.start(layers))).Predict(f.Texts)
			devicetest.MustBeClose(t, "probabilities", slices.Concat(probs...), f.Tensors["probs"], 1e-5)
		}
	})
}

func TestGradientsMatchPyTorch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		for layers, frozen := range map[int][]string{All: nil, 2: {"embeddings"}, 1: {"embeddings", "encoder.layer.0"}, 0: {"e"}} {
			for _, passTokens := range []int{1000, 30} {
				trainer := must(f.NewTrainer(f.start(layers), f.Schedule, nil))
				trainer.passTokens = passTokens
				trainer.gradients(f.Texts, f.Classes)
				f.mustMatch(t, trainer.read(trainer.grad), "gradient.", 1e-5, func(name string) bool {
					return !slices.ContainsFunc(frozen, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
				})
			}
		}
	})
}

func TestTenStepsMatchPyTorch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		trainer := must(f.NewTrainer(f.start(All), f.Schedule, nil))
		for range f.Schedule.Steps {
			trainer.Step(f.Texts, f.Classes)
		}
		// A key's bias has no effect. Its gradient is rounding noise, which Adam scales up to whole steps.
		f.mustMatch(t, trainer.Tuned(), "trained.", 1e-4, func(name string) bool { return !strings.HasSuffix(name, "key.bias") })
	})
}

// PyTorch's masks are not ours, and it has no head on the mean, so these are checked by moving each part along its own gradient.
func TestGradientsWithDropoutMatchFiniteDifferences(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		f.net.HiddenDropout, f.net.AttentionDropout = 0.2, 0.2
		start := f.start(All)
		f.net.onMean = true
		trainer := must(f.NewTrainer(start, f.Schedule, rand.New(rand.NewPCG(1, 1))))
		trainer.gradients(f.Texts, f.Classes)
		loss := func() (sum float64) {
			defer trainer.stream.Reset()
			p := trainer.net.newPass(trainer.stream, newBatch(f.Texts), All, rand.New(rand.NewPCG(1, 1)))
			_, pooled := p.features()
			p.dropInPlace(pooled, p.drop(p.HiddenDropout))
			probs := make([]float32, 3*len(f.Texts))
			p.Read(probs, p.classify(pooled))
			for i, class := range f.Classes {
				sum -= math.Log(float64(probs[3*i+int(class)])) / float64(len(f.Texts))
			}
			return sum
		}
		for i, p := range trainer.net.parts(All) {
			const step = 0.01
			gradient, values := trainer.grad.parts(All)[i].all, make([]float32, p.all.Cols)
			trainer.stream.Read(values, gradient)
			norm := float32(math.Sqrt(float64(kernels.Dot(values, values))))
			trainer.stream.Blend(p.all, 1, gradient, step/norm)
			above := loss()
			trainer.stream.Blend(p.all, 1, gradient, -2*step/norm)
			slope := (above - loss()) / (2 * step)
			trainer.stream.Blend(p.all, 1, gradient, step/norm)
			if !(math.Abs(slope/float64(norm)-1) < 0.01) {
				t.Errorf("part %d: the loss has the slope %g, and the gradient says %g", i, slope, norm)
			}
		}
	})
}
