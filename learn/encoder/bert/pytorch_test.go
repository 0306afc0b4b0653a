package bert

import (
	"compress/gzip"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/devicetest"
	"labeltide/learn/tokenizer"
)

type fixture struct {
	File     json.RawMessage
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
	file := must(os.Open("testdata/pytorch.json.gz"))
	defer file.Close()
	var fixtures map[string]fixture
	if err := json.NewDecoder(must(gzip.NewReader(file))).Decode(&fixtures); err != nil {
		t.Fatal(err)
	}
	devicetest.Each(t, func(t *testing.T, device kernels.Device) {
		for family, f := range fixtures {
			model := &Pretrained{Config: must(ParseConfig(f.File)), Tokenizer: must(tokenizer.New(tokenizer.BERTFile([]string{"[UNK]"})))}
			model.Weights = func(name string, _, _ int) ([]float32, error) {
				return f.Tensors["start."+model.family().fullName(name)], nil
			}
			f.Encoder = must(NewEncoder(model, device, kernels.F32))
			t.Run(family, func(t *testing.T) { test(t, &f) })
		}
	})
}

// start has PyTorch's classifier in place of zeros.
func (f *fixture) start(layers int) *Tuned {
	tuned := must(f.Untuned(layers, 3))
	name := "start." + f.family().names.classifier
	f.SetClassifier(tuned, f.Tensors[name+".weight"], f.Tensors[name+".bias"])
	return tuned
}

// mustMatch compares the weights that fine-tuning changes, and with all layers that they are just PyTorch's.
func (f *fixture) mustMatch(t *testing.T, tuned *Tuned, kind string, tolerance float64) {
	t.Helper()
	_, weights, err := f.Export(tuned)
	if err != nil {
		t.Fatal(err)
	}
	theirs := 0
	for name := range f.Tensors {
		if strings.HasPrefix(name, kind) {
			theirs++
		}
	}
	if len(weights) != theirs {
		t.Fatalf("%d weights, want %d", len(weights), theirs)
	}
	for _, frozen := range f.net.parts(-1)[:f.lowest(tuned.Layers)+1] {
		for range frozen.pieces {
			weights = weights[1:]
		}
	}
	for _, w := range weights {
		// A key's bias has no effect. Its gradient is rounding noise, which Adam scales up to whole steps.
		if !keyBias.MatchString(w.Name) {
			devicetest.MustBeClose(t, kind+w.Name, w.Values, f.Tensors[kind+w.Name], tolerance)
		}
	}
}

var keyBias = regexp.MustCompile(`\.(key|k|k_lin)\.bias$`)

func TestOutputsMatchPyTorch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		devicetest.MustBeClose(t, "mean", slices.Concat(f.Embed(f.Texts)...), f.Tensors["mean"], 5e-6)
		var means, logits []float32
		for _, row := range must(f.OwnClassifier()).EmbedAndJudge(f.Texts) {
			means = append(means, row[:f.Hidden]...)
			logits = append(logits, row[f.Hidden:]...)
		}
		devicetest.MustBeClose(t, "the mean beside the logits", means, f.Tensors["mean"], 5e-6)
		devicetest.MustBeClose(t, "logits", logits, f.Tensors["logits"], 1e-5)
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
		for _, layers := range []int{All, 2, 1, 0} {
			for _, passTokens := range []int{1000, 30} {
				trainer := must(f.NewTrainer(f.start(layers), f.Schedule, nil))
				trainer.passTokens = passTokens
				trainer.gradients(f.Texts, softmaxLoss(f.Classes))
				f.mustMatch(t, trainer.read(trainer.grad), "gradient.", 1e-5)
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
		f.mustMatch(t, trainer.Tuned(), "trained.", 1e-4)
	})
}

// PyTorch's masks are not ours, and it has no head on the mean, so these are checked by moving each part along its own gradient.
func TestGradientsWithDropoutMatchFiniteDifferences(t *testing.T) {
	onEachDevice(t, func(t *testing.T, f *fixture) {
		f.net.HiddenDropout, f.net.AttentionDropout = 0.2, 0.2
		start := f.start(All)
		f.Pooling = Mean
		f.net.readout = f.readout()
		trainer := must(f.NewTrainer(start, f.Schedule, rand.New(rand.NewPCG(1, 1))))
		trainer.gradients(f.Texts, softmaxLoss(f.Classes))
		loss := func() (sum float64) {
			defer trainer.stream.Reset()
			p := trainer.net.newPass(trainer.stream, f.Texts, All, rand.New(rand.NewPCG(1, 1)))
			pooled := p.features(p.readOut())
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
