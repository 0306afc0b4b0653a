// Package base has what every method is made from, and the rules that all of them share.
package base

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/lexicon"
	"labeltide/learn/ngram"
	"labeltide/learn/prompt"
)

// Settings is all that a method is made from.
type Settings struct {
	Identity
	Tuning
}

// An Identity is the settings that say what a model is. After a change to them, a new model inherits from the old one.
type Identity struct {
	Method       string              `cbor:"Method"`
	Model        string              `cbor:"Model"`
	Labels       []string            `cbor:"Labels"`
	SeedWords    map[string][]string `cbor:"SeedWords"`    // by label; they replace that label's built-in ones
	Descriptions map[string]string   `cbor:"Descriptions"` // by label
	Formerly     map[string]string   `cbor:"Formerly"`     // a renamed label's first name, which says what built-in words it has
	Seed         uint64              `cbor:"Seed"`
	Encoder      string              `cbor:"Encoder"` // the digest of its files, or empty
	BERT         BERTSettings        `cbor:"BERT"`
	// HeadLabels has the label, or "", for each class of the head that the encoder came with, if that teaches.
	HeadLabels []string `cbor:"HeadLabels,omitempty"`
	LLM        string   `cbor:"LLM"`                  // what tells it from another, or empty
	MultiLabel bool     `cbor:"MultiLabel,omitempty"` // a text may have any number of labels
	AllowNone  bool     `cbor:"AllowNone,omitempty"`  // the labels do not cover every text
}

// Tuning is the settings that may change under a model.
type Tuning struct {
	SentiStream  SentiStreamSettings `cbor:"SentiStream"`
	Steps        StepSettings        `cbor:"Steps"`
	FineTuning   FineTuning          `cbor:"FineTuning"`
	TeacherShare float64             `cbor:"TeacherShare"`
	LLMShare     float64             `cbor:"LLMShare"`
	Prompt       prompt.Settings     `cbor:"Prompt"`
	Precision    float32             `cbor:"Precision,omitempty"`   // the share of the answers that must be right, or 0
	NewSubjects  bool                `cbor:"NewSubjects,omitempty"` // groups of new texts are reported
}

// BERTSettings say how much an encoder reads, and how much of it is fine-tuned.
type BERTSettings struct {
	MaxTokens int `cbor:"MaxTokens"` // 0 if it reads no text, and only lends its static vectors
	Layers    int `cbor:"Layers"`    // the top ones, or bert.All
}

// FineTuning holds the optimiser's settings.
type FineTuning struct {
	Batch     int               `cbor:"Batch"`
	Rate      float64           `cbor:"Rate"`
	Precision kernels.Precision `cbor:"Precision"`
}

// SentiStreamSettings are the switches of the SentiStream paper's ablation study (its table 7).
type SentiStreamSettings struct {
	LexiconUpdate    bool    `toml:"lexicon_update" cbor:"LexiconUpdate"`       // algorithm 1
	DynamicThreshold bool    `toml:"dynamic_threshold" cbor:"DynamicThreshold"` // algorithm 2; without it the bar is Threshold
	Similarity       float32 `toml:"similarity" cbor:"Similarity"`              // α of algorithm 1
	Threshold        float32 `toml:"threshold" cbor:"Threshold"`                // α+β of algorithm 2
}

// StepSettings are for the methods that learn from a buffer in steps.
type StepSettings struct {
	Records int   `cbor:"Records"` // in a step, at most. With 0, only the engine's owner ends one
	Span    int64 `cbor:"Span"`    // of a step, in nanoseconds, or 0
	Buffer  int   `cbor:"Buffer"`  // its length, or 0 for the method's own
	Epochs  int   `cbor:"Epochs"`  // or 0 for the model's own
}

// Limits says when a step ends.
func (s StepSettings) Limits() learn.StepLimits {
	if s.Records == 0 {
		return learn.StepLimits{Records: math.MaxInt, Bytes: math.MaxInt}
	}
	return learn.StepLimits{Records: s.Records, Span: s.Span, Bytes: 64 << 20}
}

// BufferOr is the buffer's length, given the method's own.
func (s StepSettings) BufferOr(own int) int { return cmp.Or(s.Buffer, own) }

// Seeds returns the seed words of each class.
func (s *Settings) Seeds() [][]string {
	seeds := make([][]string, len(s.Labels))
	for class, label := range s.Labels {
		seeds[class] = s.SeedWords[label]
		if seeds[class] == nil {
			seeds[class] = lexicon.Seeds(s.Meaning(label))
		}
	}
	return seeds
}

// Meaning is the name by which a label's built-in knowledge is looked up.
func (s *Settings) Meaning(label string) string { return learn.Fold(cmp.Or(s.Formerly[label], label)) }

// classOf returns the class with a meaning such as "positive", or learn.NoClass.
func (s *Settings) classOf(meaning string) int {
	return slices.IndexFunc(s.Labels, func(label string) bool { return s.Meaning(label) == meaning })
}

func (s *Settings) isSentiment() bool {
	return s.classOf("positive") != learn.NoClass && s.classOf("negative") != learn.NoClass
}

// Neutral returns the class "neutral" if it stands beside "positive" and "negative", and otherwise learn.NoClass.
func (s *Settings) Neutral() int {
	if !s.isSentiment() {
		return learn.NoClass
	}
	return s.classOf("neutral")
}

// HasPretrained reports whether there is an encoder or an LLM.
func (s *Settings) HasPretrained() bool { return s.Encoder != "" || s.LLM != "" }

// ReadsTexts reports whether there is an encoder that may embed texts, and does not only lend its static vectors.
func (s *Settings) ReadsTexts() bool { return s.Encoder != "" && s.BERT.MaxTokens > 0 }

// Worded marks the classes that have seed words, or a description and a pretrained model to read it.
func (s *Settings) Worded() []bool {
	worded := make([]bool, len(s.Labels))
	for class, seeds := range s.Seeds() {
		isDescribed := s.HasPretrained() && s.Descriptions[s.Labels[class]] != ""
		worded[class] = len(seeds) > 0 || isDescribed
	}
	return worded
}

// Polar returns the classes "negative" and "positive", if there are both.
func (s *Settings) Polar() (negative, positive int, isSentiment bool) {
	return s.classOf("negative"), s.classOf("positive"), s.isSentiment()
}

// Names returns what a pretrained model reads of each label: its description, or else its name.
func (s *Settings) Names() []string {
	names := make([]string, len(s.Labels))
	for class, label := range s.Labels {
		names[class] = cmp.Or(s.Descriptions[label], strings.ReplaceAll(s.Meaning(label), "_", " "))
	}
	return names
}

// SeedPrior is what the seed words tell an n-gram model. It leaves out the built-in words of sentiment, which a lexicon
// stands in for.
func (s *Settings) SeedPrior() *ngram.Prior {
	prior := ngram.NewPrior(ngram.NewSpace(len(s.Labels)))
	for class, seeds := range s.Seeds() {
		if s.SeedWords[s.Labels[class]] != nil || !s.isSentiment() {
			prior.AddSeeds(class, seeds)
		}
	}
	return prior
}

// Prior is what an n-gram model by itself knows before any label.
func (s *Settings) Prior() *ngram.Prior {
	prior := s.SeedPrior()
	if negative, positive, isSentiment := s.Polar(); isSentiment {
		prior.AddPolarity(positive, negative)
	}
	return prior
}

// Prompter asks an LLM for these settings' labels, and shows it some examples.
func (s *Settings) Prompter(llm prompt.LLM, examples []learn.Example) *prompt.Prompter {
	var labels []prompt.Label
	for _, name := range s.Labels {
		labels = append(labels, prompt.Label{Name: name, Description: s.Descriptions[name]})
	}
	return prompt.New(llm, s.Prompt, labels, examples)
}
