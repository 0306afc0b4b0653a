package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"labeltide/daemon/modelfile"
	"labeltide/learn/method"
)

// portable points to the settings that shape a feed's answers, which a model file carries. It has no address and, but for the
// encoder, no path: a file from elsewhere must not say where texts go, or what is read.
type portable struct {
	Method        *string                     `toml:"method"`
	Model         *string                     `toml:"model"`
	Seed          *uint64                     `toml:"seed"`
	Encoder       *string                     `toml:"encoder"`
	TeacherShare  *float64                    `toml:"teacher_share"`
	Step          *Scalar                     `toml:"step"`
	Buffer        *int                        `toml:"buffer"`
	Epochs        *int                        `toml:"epochs"`
	MinConfidence *float32                    `toml:"min_confidence"`
	MinPrecision  *float32                    `toml:"min_precision"`
	MultiLabel    *bool                       `toml:"multi_label"`
	AllowNone     *bool                       `toml:"allow_none"`
	SentiStream   *method.SentiStreamSettings `toml:"sentistream"`
	BERT          *BERT                       `toml:"bert"`
	Prompt        portablePrompt              `toml:"prompt"`
}

type portablePrompt struct {
	Task     *string `toml:"task"`
	Examples *int    `toml:"examples"`
	MaxBytes *int    `toml:"max_bytes"`
}

func (f *Feed) portable() *portable {
	return &portable{
		Method: &f.Method, Model: &f.Model, Seed: &f.Seed, Encoder: &f.Encoder, TeacherShare: &f.TeacherShare,
		Step: &f.Step, Buffer: &f.Buffer, Epochs: &f.Epochs, MinConfidence: &f.MinConfidence, SentiStream: &f.SentiStream, BERT: &f.BERT,
		MinPrecision: &f.MinPrecision, MultiLabel: &f.MultiLabel, AllowNone: &f.AllowNone,
		Prompt: portablePrompt{Task: &f.Prompt.Task, Examples: &f.Prompt.Examples, MaxBytes: &f.Prompt.MaxBytes},
	}
}

// Portable returns those settings as TOML.
func (f *Feed) Portable() (string, error) {
	copied := *f
	copied.Encoder = f.absoluteEncoder()
	data, err := toml.Marshal(copied.portable())
	return string(data), err
}

// startFromFiles has each feed start from the model file that its namesake among some others names.
func (c *Config) startFromFiles(named map[string]*Feed) error {
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if path := named[name].From; path != "" && c.Feeds[name] != nil {
			if err := c.Feeds[name].startFrom(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// startFrom makes the settings of a model file the feed's, for its config and flags to be laid over.
func (f *Feed) startFrom(path string) error {
	about, err := modelfile.ReadAbout(path)
	if err != nil {
		return err
	}
	if err := toml.Unmarshal([]byte(about.Config), f.portable()); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	traits := f.Traits()
	f.Frozen = traits.FilesOnly || !about.HasTexts && !traits.LearnsWithoutTexts
	return nil
}
