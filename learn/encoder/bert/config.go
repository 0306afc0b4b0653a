package bert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// Config holds an encoder's sizes, under the names that BERT's config.json has for them.
type Config struct {
	Type             string  `json:"model_type"` // empty for BERT
	Vocabulary       int     `json:"vocab_size"`
	Hidden           int     `json:"hidden_size"`
	Layers           int     `json:"num_hidden_layers"`
	Heads            int     `json:"num_attention_heads"`
	Inner            int     `json:"intermediate_size"`
	Positions        int     `json:"max_position_embeddings"`
	Segments         int     `json:"type_vocab_size"`
	Padding          int     `json:"pad_token_id"`
	Epsilon          float32 `json:"layer_norm_eps"`
	HiddenDropout    float32 `json:"hidden_dropout_prob"`
	AttentionDropout float32 `json:"attention_probs_dropout_prob"`

	// Labels are those of its classification head, by class, if it has one.
	Labels       []string `json:"-"`
	IsMultiLabel bool     `json:"-"`

	modern   modernConfig
	settings map[string]any // the whole file, for export
}

// modernConfig is what only ModernBERT has.
type modernConfig struct {
	Window      int      `json:"local_attention"` // its whole width
	GlobalEvery int      `json:"global_attn_every_n_layers"`
	LayerTypes  []string `json:"layer_types"` // in place of that
	GlobalTheta float64  `json:"global_rope_theta"`
	LocalTheta  float64  `json:"local_rope_theta"`
	Rope        map[string]struct {
		Theta float64 `json:"rope_theta"`
		Type  string  `json:"rope_type"`
	} `json:"rope_parameters"` // by layer type, in place of those two

	AttentionBias  bool   `json:"attention_bias"`
	FeedBias       bool   `json:"mlp_bias"`
	NormBias       bool   `json:"norm_bias"`
	HeadBias       bool   `json:"classifier_bias"`
	HeadPooling    string `json:"classifier_pooling"`
	HeadActivation string `json:"classifier_activation"`
}

const localLayer, globalLayer = "sliding_attention", "full_attention"

// distanceBuckets is the number of distances between two tokens that MPNet tells apart.
const distanceBuckets = 32

// ErrDamagedConfig is what ParseConfig wraps for a file that is not the JSON that it should be.
var ErrDamagedConfig = errors.New("config.json is damaged")

// ParseConfig reads a config.json, or says what in it is not supported.
func ParseConfig(data []byte) (Config, error) {
	var settings map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // An export has to spell 2.0 as it was, or transformers refuses it.
	if err := decoder.Decode(&settings); err != nil {
		return Config{}, fmt.Errorf("%w: %w", ErrDamagedConfig, err)
	}
	modelType, _ := settings["model_type"].(string)
	f := families[cmp.Or(modelType, "bert")]
	if f == nil {
		return Config{}, fmt.Errorf("it is a %.40q model, and these are supported: %s", modelType, strings.Join(Families(), ", "))
	}

	file := configFile{Activation: "gelu", Position: "absolute"}
	file.Config = Config{Positions: 512, Segments: 2, Epsilon: 1e-12, HiddenDropout: 0.1, AttentionDropout: 0.1, settings: settings}
	file.modernConfig = modernConfig{Window: 128, GlobalEvery: 3, GlobalTheta: 160_000, LocalTheta: 10_000, HeadActivation: "gelu"}
	if f.skipsPadding {
		file.Padding = 1
	}
	if err := json.Unmarshal(f.inBERTsNames(settings), &file); err != nil {
		return Config{}, fmt.Errorf("%w: %w", ErrDamagedConfig, err)
	}
	c := &file.Config
	if !f.hasSegments {
		c.Segments = 0
	}
	if f.isModern {
		c.modern = file.modernConfig
	}
	if err := file.check(); err != nil {
		return Config{}, err
	}
	return *c, file.readHead()
}

// inBERTsNames returns some settings as JSON.
func (f *family) inBERTsNames(settings map[string]any) []byte {
	renamed := maps.Clone(settings)
	for ours, theirs := range f.keys {
		if value, isSet := settings[theirs]; isSet {
			renamed[ours] = value
		}
	}
	data, _ := json.Marshal(renamed) // It came from JSON.
	return data
}

// A configFile has the settings that are only checked, too.
type configFile struct {
	Config
	modernConfig
	Activation    string            `json:"hidden_act"`
	Position      string            `json:"position_embedding_type"`
	IsDecoder     bool              `json:"is_decoder"`
	Architectures []string          `json:"architectures"`
	LabelNames    map[string]string `json:"id2label"`
	Problem       string            `json:"problem_type"`
}

func (file *configFile) check() error {
	c := &file.Config
	switch {
	case file.Activation != "gelu" || file.HeadActivation != "gelu":
		return fmt.Errorf("its activations are %.40q and %.40q, and only gelu is supported", file.Activation, file.HeadActivation)
	case file.IsDecoder:
		return errors.New("it is a decoder, which is not supported")
	case file.Position != "absolute" && !c.family().isModern:
		return fmt.Errorf("its positions are %.40q, which is not supported", file.Position)
	case !c.hasPossibleSizes():
		return fmt.Errorf("config.json lacks a size, or has one that no encoder has: %d layers of width %d with %d heads, an inner width of %d, "+
			"%d tokens and %d positions", c.Layers, c.Hidden, c.Heads, c.Inner, c.Vocabulary, c.Positions)
	}
	for _, rope := range c.modern.Rope {
		if cmp.Or(rope.Type, "default") != "default" {
			return fmt.Errorf("its rotary positions are scaled by %.40q, which is not supported", rope.Type)
		}
	}
	return nil
}

func (c *Config) hasPossibleSizes() bool {
	const widestHead = 128
	within := func(n, least, most int) bool { return n >= least && n <= most }
	isShare := func(x float32) bool { return x >= 0 && x < 1 }
	hasSizes := within(c.Vocabulary, 4, 1<<21) && within(c.Hidden, 1, 1<<13) && within(c.Layers, 1, 128) && within(c.Inner, 1, 1<<15) &&
		within(c.Positions, 16, 1<<16) && c.firstPosition() >= 0 && c.MostTokens() >= 16 &&
		(within(c.Segments, 1, 64) || !c.family().hasSegments)
	hasHeads := within(c.Heads, 1, c.Hidden) && c.Hidden%c.Heads == 0 && c.Hidden/c.Heads <= widestHead
	if !hasSizes || !hasHeads || c.Epsilon < 0 || !isShare(c.HiddenDropout) || !isShare(c.AttentionDropout) {
		return false
	}
	m := &c.modern
	return !c.family().isModern || c.Hidden/c.Heads%2 == 0 && within(m.Window, 2, 1<<16) && m.GlobalEvery >= 1 &&
		(m.LayerTypes == nil || len(m.LayerTypes) == c.Layers) && min(m.theta(true), m.theta(false)) >= 1
}

const classifierSuffix, multiLabelProblem = "ForSequenceClassification", "multi_label_classification"

// readHead sets the labels. A head with one output gives a number and not a label, so it counts as none.
func (file *configFile) readHead() error {
	isClassifier := len(file.Architectures) > 0 && strings.HasSuffix(file.Architectures[0], classifierSuffix)
	if !isClassifier || file.Problem == "regression" || len(file.LabelNames) == 1 {
		return nil
	}
	if file.LabelNames == nil { // transformers leaves its default out.
		file.LabelNames = map[string]string{"0": "LABEL_0", "1": "LABEL_1"}
	}
	file.IsMultiLabel = file.Problem == multiLabelProblem
	for class := range len(file.LabelNames) {
		name, found := file.LabelNames[strconv.Itoa(class)]
		if !found {
			return fmt.Errorf("%w: id2label has no class %d", ErrDamagedConfig, class)
		}
		file.Labels = append(file.Labels, name)
	}
	return nil
}

// ClassifierFile returns the config.json of a classifier with these sizes and labels.
func (c *Config) ClassifierFile() ([]byte, error) {
	f := c.family()
	settings := maps.Clone(c.settings)
	if settings == nil { // It was not read from a file.
		sizes, err := json.Marshal(c)
		if err := errors.Join(err, json.Unmarshal(sizes, &settings)); err != nil {
			return nil, err
		}
	}
	for _, outdated := range []string{"_name_or_path", "_num_labels", "num_labels", "problem_type", "finetuning_task", "torch_dtype", "dtype"} {
		delete(settings, outdated)
	}
	names := map[string]string{}
	classes := map[string]int{}
	for class, label := range c.Labels {
		names[strconv.Itoa(class)] = label
		classes[label] = class
	}
	settings["model_type"] = cmp.Or(c.Type, "bert")
	settings["architectures"] = []string{f.class + classifierSuffix}
	settings["id2label"] = names
	settings["label2id"] = classes
	settings[cmp.Or(f.keys["num_hidden_layers"], "num_hidden_layers")] = c.Layers
	if f.isModern {
		settings["classifier_pooling"] = c.modern.HeadPooling
	}
	if c.IsMultiLabel {
		settings["problem_type"] = multiLabelProblem
	}
	return json.MarshalIndent(settings, "", " ")
}

func (c *Config) family() *family { return families[cmp.Or(c.Type, "bert")] }

// WeightPrefix is what a file may have before the names of the encoder's weights.
func (c *Config) WeightPrefix() string { return c.family().prefix }

// firstPosition is the row of the position embeddings that a text's first token takes.
func (c *Config) firstPosition() int {
	if c.family().skipsPadding {
		return c.Padding + 1
	}
	return 0
}

// MostTokens is the longest text that it has positions for.
func (c *Config) MostTokens() int { return c.Positions - c.firstPosition() }

// Variant describes the settings beyond BERT's that change its results. It is empty for BERT.
func (c *Config) Variant() string {
	if c.family() == families["bert"] {
		return ""
	}
	variant := fmt.Sprintf("%s from %d", c.Type, c.firstPosition())
	for layer := range c.Layers {
		if c.family().isModern {
			variant += fmt.Sprintf(" %d:%g", c.window(layer), c.modern.theta(c.window(layer) > 0))
		}
	}
	return variant
}

// window is how far a layer's queries see to either side, or 0 for no limit.
func (c *Config) window(layer int) int {
	m := &c.modern
	if !c.family().isModern {
		return 0
	}
	isLocal := layer%m.GlobalEvery != 0
	if m.LayerTypes != nil {
		isLocal = m.LayerTypes[layer] == localLayer
	}
	if isLocal {
		return m.Window / 2
	}
	return 0
}

// theta is the base of the rotary angles, in local layers or in the others.
func (m *modernConfig) theta(isLocal bool) float64 {
	if isLocal {
		return cmp.Or(m.Rope[localLayer].Theta, m.LocalTheta)
	}
	return cmp.Or(m.Rope[globalLayer].Theta, m.GlobalTheta)
}
