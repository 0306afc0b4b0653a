package config

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"labeltide/kernels"
	"labeltide/kernels/devicepool"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/method"
)

// BERT says how a feed's encoder runs. The batch and the rate are those of Chuang et al.
type BERT struct {
	MaxTokens      int     `toml:"max_tokens"`
	Prefix         *string `toml:"prefix"` // in place of the model's own
	Precision      string  `toml:"precision"`
	Layers         Scalar  `toml:"layers"` // the top ones that are fine-tuned: "all", or 0 for the head alone
	Batch          int     `toml:"batch"`
	Rate           float64 `toml:"rate"`
	TrainPrecision string  `toml:"train_precision"`

	// These are for an encoder that has a classification head.
	LabelMap   map[string]string `toml:"label_map"` // the feed's name for some of its labels, or "" to leave one out
	IgnoreHead bool              `toml:"ignore_head"`
}

// A Scalar may be written as a number or as a string.
type Scalar string

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Scalar) UnmarshalText(text []byte) error {
	*s = Scalar(text)
	return nil
}

// TrainedLayers returns a number, or bert.All.
func (b *BERT) TrainedLayers() (int, error) {
	n, err := strconv.ParseUint(string(b.Layers), 0, 16)
	if b.Layers == "all" {
		return bert.All, nil
	} else if err != nil {
		return 0, errors.New(`must be "all", a number of top layers, or 0 for the head alone`)
	}
	return int(n), nil
}

// PrecisionOn resolves the setting for inference or for training.
func (b *BERT) PrecisionOn(device kernels.Device, training bool) kernels.Precision {
	name := b.Precision
	if training {
		name = b.TrainPrecision
	}
	if i := slices.Index(kernels.Precisions, name); i >= 0 {
		return kernels.Precision(i)
	}
	return device.Fastest(training)
}

// MaxStep is the most records in a step. A span of time that has more ends early.
const MaxStep = 100_000

// StepByCaller is the Step of a run on files that ends the steps itself.
const StepByCaller Scalar = "\x00"

// Steps returns the settings of self-training.
func (f *Feed) Steps() (method.StepSettings, error) {
	s := method.StepSettings{Buffer: f.Buffer, Epochs: f.Epochs}
	records, _ := strconv.ParseInt(string(f.Step), 0, 32)
	span, _ := time.ParseDuration(string(f.Step))
	switch {
	case f.Step == StepByCaller:
	case records >= 1 && records <= MaxStep:
		s.Records = int(records)
	case span >= time.Second:
		s.Records, s.Span = MaxStep, int64(span)
	default:
		return s, errors.New(`must be a number of records up to 100000, or a span of time such as "24h"`)
	}
	return s, nil
}

// StepsBySpan reports whether the feed's method ends its steps by the records' times.
func (f *Feed) StepsBySpan() bool {
	steps, _ := f.Steps()
	return steps.Span > 0 && (f.Traits().TrainsModel || f.Traits().Prompts)
}

// UsesEncoder reports whether the feed's method has any use for the encoder.
func (f *Feed) UsesEncoder() bool {
	traits := f.Traits()
	return f.Encoder != "" && (traits.TakesTeachers || traits.TrainsModel && f.Model == "bert" || traits.EmbedsExamples)
}

// DropUnused takes out the models that the feed's method has no use for.
func (f *Feed) DropUnused() {
	if !f.UsesLLM() {
		f.LLM = ""
	}
	if !f.Traits().TrainsModel {
		f.Model = "ngram"
	}
	if !f.UsesEncoder() {
		f.Encoder = ""
	}
}

func (f *Feed) checkModels(check *checker) {
	check.that(slices.Contains(method.Models(), f.Model), "model", "must be one of %v", method.Models())
	check.that(f.Model == "ngram" || f.Traits().TrainsModel, "model", "is chosen only for bst, cst, ast, source-only and supervised")
	check.that(f.Model != "bert" || f.Encoder != "", "encoder", "is needed for the model bert: name a folder, or a model such as intfloat/e5-small-v2")
	check.that(f.Encoder == "" || f.UsesEncoder(), "encoder", "is used only by the methods auto and oie, and by the model bert")
	f.checkLLM(check)
	check.that(f.TeacherShare >= 0 && f.TeacherShare <= 1, "teacher_share", "must be from 0 to 1")
	check.that(f.TeacherDeadline == nil || f.TeacherDeadline.Duration > 0 && f.TeacherDeadline.Duration <= time.Minute, "teacher_deadline", `must be a duration up to "1m"`)
	check.works("device", devicepool.CheckName(cmp.Or(f.Device, "auto")))
	check.that(f.GPUMemory == nil || f.GPUMemory.N >= 16<<20, "gpu_memory", `must be a size of at least "16MiB", such as "4GiB"`)
	_, err := f.Steps()
	check.works("step", err)
	check.that(f.Buffer >= 0, "buffer", "must not be negative")
	check.that(f.Epochs >= 0 && f.Epochs <= 100, "epochs", "must be from 0 to 100")

	b := &f.BERT
	_, err = b.TrainedLayers()
	check.works("bert.layers", err)
	check.that(len(b.LabelMap) == 0 || f.Encoder != "" && f.Traits().TakesTeachers, "bert.label_map", "is for a classifier that teaches the method auto")
	check.that(b.MaxTokens >= 16 && b.MaxTokens <= 4096, "bert.max_tokens", "must be from 16 to 4096")
	check.that(b.Prefix == nil || len(*b.Prefix) <= 200, "bert.prefix", "must be at most 200 bytes")
	check.that(b.Batch >= 1 && b.Batch <= 4096, "bert.batch", "must be from 1 to 4096")
	check.that(b.Rate > 0 && b.Rate <= 0.01, "bert.rate", "must be above 0, up to 0.01")
	check.that(b.Precision == "auto" || slices.Contains(kernels.Precisions, b.Precision), "bert.precision", "must be auto, f32, bf16, f16 or int8")
	check.that(slices.Contains([]string{"auto", "f32", "bf16"}, b.TrainPrecision), "bert.train_precision", "must be auto, f32 or bf16")
}
