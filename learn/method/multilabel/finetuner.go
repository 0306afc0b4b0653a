package multilabel

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/logistic"
	"labeltide/learn/method/base"
	"labeltide/learn/text"
)

// A fineTuner trains an encoder on the true labels, with a sigmoid for each label. It is the method source-only with the model bert.
type fineTuner struct {
	params   Params
	settings base.Settings
	env      base.Env
	untuned  *bert.Tuned
	plain    *bert.Classifier // of the pretrained weights

	truth   base.Truth
	state   tunerState
	weights learn.Weights // nil until there is a model
	model   learn.Model
}

const tunerPart = "fine-tuning"

type tunerState struct {
	Thresholds []float32     `cbor:"Thresholds"`
	Trials     []learn.Trial `cbor:"Trials"`
	Tried      int           `cbor:"Tried"`
}

// untrained is a model that gives no label.
type untrained struct {
	base.NoVoters
	classes int
}

func (untrained) Predict(batch []learn.Prediction) {
	for i := range batch {
		batch[i].Undecided = learn.NoEvidence
	}
}

func (u untrained) Thresholds() []float32 { return slices.Repeat([]float32{1}, u.classes) }

// NewFineTuner returns the method that trains the encoder itself.
func NewFineTuner(settings base.Settings, env base.Env) (learn.Method, error) {
	classes := len(settings.Labels)
	t := &fineTuner{params: DefaultParams(), settings: settings, env: env, model: untrained{classes: classes}}
	t.truth = base.NewTruth(&base.Settings{Identity: base.Identity{Labels: settings.Labels}}, env, math.MaxInt32) // It needs no embeddings.
	t.truth.NoteFit()
	head, err := env.Encoder.Untuned(0, classes)
	if err != nil {
		return nil, err
	}
	if t.plain, err = env.Encoder.Classifier(head); err != nil {
		return nil, err
	}
	t.untuned, err = env.Encoder.Untuned(settings.BERT.Layers, classes)
	return t, err
}

func (t *fineTuner) tokens(examples []*example) (texts []bert.Tokens) {
	for _, e := range examples {
		text, target := e.source.Parts()
		texts = append(texts, t.env.Encoder.Tokenize(text, target, t.settings.BERT.MaxTokens, bert.KeepStart))
	}
	return texts
}

// train starts from the pretrained weights, and keeps the epoch with the least held-out loss. If it is interrupted, the old model
// stays, and the next step makes up for this one.
func (t *fineTuner) train() {
	examples, odds := trueExamples(&t.params, &t.truth, seeds{})
	if len(examples) < 2 {
		t.truth.NoteFit()
		t.state = tunerState{}
		_ = t.serve(nil) // Without weights it cannot fail.
		return
	}
	job := &fitting{params: &t.params, odds: odds, rng: rand.New(rand.NewPCG(t.settings.Seed, uint64(len(examples))))}
	job.rng.Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
	held := examples[:len(examples)/t.params.FineTuning.HeldOneIn]
	training := examples[len(held):]
	start := t.fitHead(job, training)
	if start == nil {
		return
	}
	best := start.Values
	least := t.judge(start, held)
	for tuned := range t.epochs(start, training, job.rng) {
		if loss := t.judge(tuned, held); loss <= least {
			best = tuned.Values
			least = loss
		}
	}
	if t.env.Stopped() {
		return
	}
	t.judge(t.tuned(best), held)
	identity := stack{Weights: []float32{encoderSource: 1, sourceCount - 1: 0}, Bias: make([]float32, len(odds))}
	tried := triedStack{&identity, held, false}
	thresholds := fitThresholds(&t.params.Stack, len(odds), tried.scores())
	t.state = tunerState{Thresholds: thresholds, Trials: tried.trials(thresholds), Tried: len(held)}
	t.truth.NoteFit()
	if err := t.serve(best); err != nil {
		panic(err) // It made these weights itself.
	}
}

// fitHead fits the classifier on the frozen encoder, or returns nil if it is interrupted. From a random one, a few steps would
// mostly disturb the layers below it.
func (t *fineTuner) fitHead(job *fitting, training []*example) *bert.Tuned {
	for chunk := range slices.Chunk(training, base.EmbedChunk) {
		if t.env.Stopped() {
			return nil
		}
		for i, features := range t.plain.Features(t.tokens(chunk)) {
			chunk[i].embedding = slices.Clone(features)
		}
	}
	head := job.fitEncoder(training, ownHead{})
	for class, odds := range job.odds {
		head.Bias[class] += odds
	}
	start := t.tuned(slices.Clone(t.untuned.Values))
	t.env.Encoder.SetClassifier(start, head.Weights, head.Bias)
	return start
}

// epochs yields the weights after each, unless only the head is trained.
func (t *fineTuner) epochs(start *bert.Tuned, training []*example, rng *rand.Rand) iter.Seq[*bert.Tuned] {
	return func(yield func(*bert.Tuned) bool) {
		if start.Layers == 0 {
			return
		}
		tuning := t.settings.FineTuning
		epochs := cmp.Or(t.settings.Steps.Epochs, t.params.FineTuning.Epochs)
		trainer, err := t.env.Encoder.NewTrainer(start, tuning.Schedule(epochs*((len(training)+tuning.Batch-1)/tuning.Batch)), rng)
		if err != nil {
			panic(err) // The encoder made these weights itself.
		}
		for range epochs {
			rng.Shuffle(len(training), func(i, j int) { training[i], training[j] = training[j], training[i] })
			for batch := range slices.Chunk(training, tuning.Batch) {
				if t.env.Stopped() {
					return
				}
				var targets, weights []float32
				for _, e := range batch {
					targets = append(targets, e.targets...)
					weights = append(weights, e.weights...)
				}
				trainer.StepEach(t.tokens(batch), targets, weights)
			}
			if !yield(t.tuned(trainer.Tuned().Values)) {
				return
			}
		}
	}
}

// judge leaves some examples their logits under some weights, and returns their loss.
func (t *fineTuner) judge(tuned *bert.Tuned, held []*example) (loss float64) {
	classifier, err := t.env.Encoder.Classifier(tuned)
	if err != nil {
		panic(err) // It made these weights itself.
	}
	for i, logits := range classifier.Logits(t.tokens(held)) {
		e := held[i]
		copy(sourceOf(e.inputs, encoderSource), logits)
		for class, z := range logits {
			loss += float64(e.weights[class]) * logistic.Loss(z, e.targets[class])
		}
	}
	return loss
}

func (t *fineTuner) tuned(weights []float32) *bert.Tuned {
	return &bert.Tuned{Layers: t.untuned.Layers, Classes: t.untuned.Classes, Values: weights, IsMultiLabel: true}
}

func (t *fineTuner) serve(weights learn.Weights) error {
	t.weights = nil
	t.model = untrained{classes: t.untuned.Classes}
	if len(weights) == 0 {
		return nil
	}
	model, err := base.NewFineTuned(t.env, t.tuned(weights), t.settings.BERT.MaxTokens)
	if err != nil {
		return err
	}
	model.LeastScores = t.state.Thresholds
	t.weights = weights
	t.model = model
	return nil
}

func (t *fineTuner) Model() learn.Model { return t.model }

func (*fineTuner) Damping() learn.Damping { return nil }

func (*fineTuner) Sharpness() float32 { return 1 }

func (t *fineTuner) Teach(examples []learn.Example) {
	t.truth.Add(examples)
	if t.truth.IsFitDue(t.params.FineTuning.FitOneIn, t.params.FineTuning.FitGrowth) {
		t.train()
	}
}

func (t *fineTuner) Reteach(truth []learn.Example) {
	if t.truth.Replace(truth) || t.truth.Unfitted > 0 {
		t.train()
	}
}

// Inherit takes nothing over, since all that it knows is from the true labels.
func (t *fineTuner) Inherit(_ *learn.Heritage, truth []learn.Example) error {
	t.Reteach(truth)
	return nil
}

func (t *fineTuner) NextStep() learn.StepLimits { return t.settings.Steps.Limits() }

// Step learns the true labels that have waited.
func (t *fineTuner) Step([]learn.Prediction) []learn.Event {
	if t.truth.Unfitted > 0 {
		t.train()
	}
	return nil
}

func (*fineTuner) Age() {}

func (t *fineTuner) Forget(forms []learn.Example) { t.truth.Forget(text.Fingerprint(forms[0].Text)) }

// ShedTexts implements learn.TextShedder.
func (t *fineTuner) ShedTexts() { t.truth.Shed() }

func (t *fineTuner) Stats() learn.Stats {
	return learn.Stats{Buffers: map[string]int{"true": len(t.truth.Examples)}}
}

// Trials implements learn.Validator.
func (t *fineTuner) Trials() ([]learn.Trial, int) { return t.state.Trials, t.state.Tried }

// AsTried implements learn.Validator.
func (*fineTuner) AsTried() func(*learn.Prediction, int) float32 { return learn.OwnConfidence }

func (t *fineTuner) Save() map[string]any {
	return map[string]any{tunerPart: &t.state, truthPart: &t.truth.Judged, learn.WeightsPart: t.weights}
}

func (t *fineTuner) Load(decode learn.Decoder) error {
	var weights learn.Weights
	t.state = tunerState{}
	if err := errors.Join(decode(tunerPart, &t.state), decode(learn.WeightsPart, &weights), t.truth.Load(decode, truthPart)); err != nil {
		return err
	}
	return t.serve(weights)
}
