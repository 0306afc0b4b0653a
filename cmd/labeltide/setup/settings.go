// Package setup turns the flags that commands share into a config, the files to read and the place to write to.
package setup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"labeltide/daemon/config"
	"labeltide/learn/method"
)

// Settings lay the flags that were given over the config file, or over the defaults.
type Settings struct {
	Cmd       *cobra.Command
	File      string // the config
	Feed      string // its name, or empty for the only one
	Overrides []func(*config.Config) error
}

// NewSettings adds --config to a command.
func NewSettings(cmd *cobra.Command) *Settings {
	s := &Settings{Cmd: cmd}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVarP(&s.File, "config", "c", "", "TOML `file` of settings and feeds")
	return s
}

// Option adds a flag for a field of the config, with that field's default.
func Option[T any](s *Settings, define func(*T, string, T, string), name string, field func(*config.Config) *T, usage string) {
	value := new(T)
	define(value, name, *field(config.Default()), usage)
	s.Overrides = append(s.Overrides, func(c *config.Config) error {
		if s.Cmd.Flags().Changed(name) {
			*field(c) = *value
		}
		return nil
	})
}

// FeedOption adds a flag for a field of the feed that --feed names.
func FeedOption[T any](s *Settings, define func(*T, string, T, string), name string, field func(*config.Feed) *T, usage string) {
	value := new(T)
	define(value, name, *field(config.NewFeed(config.DefaultFeed)), usage)
	s.OnFeed(name, func(feed *config.Feed) error {
		*field(feed) = *value
		return nil
	})
}

// OnFeed changes the chosen feed if a flag is given.
func (s *Settings) OnFeed(flag string, apply func(*config.Feed) error) {
	s.Overrides = append(s.Overrides, func(c *config.Config) error {
		if !s.Cmd.Flags().Changed(flag) {
			return nil
		}
		feed, err := s.ChosenFeed(c)
		if err == nil {
			err = apply(feed)
		}
		if err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		return nil
	})
}

// ChosenFeed is the one that --feed names, or the only one.
func (s *Settings) ChosenFeed(c *config.Config) (*config.Feed, error) {
	if names := c.FeedNames(); s.Feed == "" && len(names) == 1 {
		return c.Feeds[names[0]], nil
	} else if c.Feeds[s.Feed] == nil {
		return nil, fmt.Errorf("choose one of the feeds %v with --feed", names)
	}
	return c.Feeds[s.Feed], nil
}

// Load returns the config. An error about a key names its flag, if that was given.
func (s *Settings) Load() (*config.Config, error) {
	c, err := config.Load(s.File, s.Overrides...)
	if wrong, is := err.(*config.KeyError); is { //nolint:errorlint // one that is wrapped is about a line of the file
		if flag := s.flagOf(wrong.Key); flag != "" {
			return c, fmt.Errorf("--%s: %s", flag, wrong.Cause)
		}
	}
	return c, err
}

// flagOf returns the command's flag for a key of the config, or "". A flag is named as its key is, but may leave out the
// key's table or end in -field.
func (s *Settings) flagOf(key string) string {
	parts := strings.Split(strings.ReplaceAll(key, "_", "-"), ".")
	if parts[0] == "feeds" && len(parts) > 2 {
		parts = parts[2:]
	}
	whole := strings.Replace(strings.Join(parts, "-"), "labelled-input-", "labelled-", 1)
	last := parts[len(parts)-1]
	for _, name := range []string{whole, whole + "-field", last, last + "-field"} {
		if s.Flags().Changed(name) {
			return name
		}
	}
	if s.File == "" && s.Flags().Lookup(whole) != nil { // It is needed, and was left out.
		return whole
	}
	return ""
}

// Flags are the command's.
func (s *Settings) Flags() *pflag.FlagSet { return s.Cmd.Flags() }

// AddState adds --state.
func (s *Settings) AddState() {
	Option(s, s.Flags().StringVar, "state", func(c *config.Config) *string { return &c.State }, "state `folder`")
}

// AddFeed adds the flags that serve, classify and eval share.
func (s *Settings) AddFeed() {
	type feed = config.Feed
	flags := s.Flags()
	flags.StringVar(&s.Feed, "feed", "", "the feed that the flags below apply to, if the config has several")
	FeedOption(s, flags.StringVar, "method", func(f *feed) *string { return &f.Method }, strings.Join(method.Names(), ", "))
	FeedOption(s, flags.StringVar, "model", func(f *feed) *string { return &f.Model }, "what a self-training method trains: "+strings.Join(method.Models(), ", "))
	FeedOption(s, flags.StringVar, "encoder", func(f *feed) *string { return &f.Encoder }, "the `folder`, or name on the hub, of an encoder, a classifier or a static model")
	FeedOption(s, flags.StringVar, "llm", func(f *feed) *string { return &f.LLM }, "a GGUF `file`, or the URL of a server with OpenAI's API: auto's teacher, or oie's model")
	FeedOption(s, flags.StringVar, "task", func(f *feed) *string { return &f.Prompt.Task }, "the `question` that the LLM is asked about each text")
	FeedOption(s, flags.StringVar, "template", func(f *feed) *string { return &f.Prompt.Template }, "`file` with the template of its prompt")
	FeedOption(s, flags.Float64Var, "teacher-share", func(f *feed) *float64 { return &f.TeacherShare }, "the most of the texts that a teacher sees")
	llmShare := flags.Float64("llm-share", 0, "the same for the LLM alone (default: --teacher-share)")
	s.OnFeed("llm-share", func(f *feed) error {
		f.LLMShare = llmShare
		return nil
	})
	s.addLabelled()
	s.addHeadFlags()
	s.addShapeFlags()
	FeedOption(s, flags.StringVar, "from", func(f *feed) *string { return &f.From }, "start from this model `file`, with its settings")
	FeedOption(s, flags.StringSliceVar, "labels", func(f *feed) *[]string { return &f.Labels },
		"the label set, as `a,b,c` (default: that of --labelled, or positive,negative)")
	descriptions := flags.StringArray("describe", nil, "what a label means, for teachers, as `label=sentence`; may be repeated")
	s.OnFeed("describe", func(f *feed) error {
		f.Descriptions = map[string]string{}
		for _, description := range *descriptions {
			if description == "" { // The feed would otherwise keep those that it had.
				continue
			}
			label, sentence, ok := strings.Cut(description, "=")
			if !ok {
				return fmt.Errorf("%q is not of the form label=sentence", description)
			}
			f.Descriptions[label] = sentence
		}
		return nil
	})
	seeds := flags.StringArray("seed-words", nil, "words that stand for a label, as `label=word,word`; may be repeated")
	s.OnFeed("seed-words", func(f *feed) error {
		f.SeedWords = map[string][]string{}
		for _, seed := range *seeds {
			if seed == "" { // The feed would otherwise keep those that it had.
				continue
			}
			label, words, ok := strings.Cut(seed, "=")
			if !ok {
				return fmt.Errorf("%q is not of the form label=word,word", seed)
			}
			f.SeedWords[label] = append(f.SeedWords[label], strings.Split(words, ",")...)
		}
		return nil
	})
	FeedOption(s, flags.BoolVar, "frozen", func(f *feed) *bool { return &f.Frozen }, "do not adapt")
	FeedOption(s, flags.Float32Var, "min-confidence", func(f *feed) *float32 { return &f.MinConfidence }, "give no label below this confidence")
	FeedOption(s, flags.BoolVar, "explain", func(f *feed) *bool { return &f.Explain }, "list the words behind each result")
	FeedOption(s, flags.Uint64Var, "seed", func(f *feed) *uint64 { return &f.Seed }, "random seed")
	Option(s, flags.StringVar, "device", func(c *config.Config) *string { return &c.Device }, "auto, cpu, cuda or cuda:N")
	FeedOption(s, flags.StringVar, "step", func(f *feed) *string { return (*string)(&f.Step) }, "self-training: the records in a step, or a span such as 24h")
	FeedOption(s, flags.IntVar, "buffer", func(f *feed) *int { return &f.Buffer }, "self-training: the buffer's length (default: the true labels' for bst, 20000 for cst)")
	FeedOption(s, flags.IntVar, "epochs", func(f *feed) *int { return &f.Epochs }, "self-training: the epochs of a step (default: the model's own)")
	FeedOption(s, flags.StringVar, "layers", func(f *feed) *string { return (*string)(&f.BERT.Layers) }, "bert: fine-tune all layers, the top `N`, or with 0 the head alone")
	FeedOption(s, flags.Float64Var, "rate", func(f *feed) *float64 { return &f.BERT.Rate }, "bert: the learning rate")
	FeedOption(s, flags.IntVar, "max-tokens", func(f *feed) *int { return &f.BERT.MaxTokens }, "bert: the tokens that are read of a text")
	FeedOption(s, flags.StringVar, "precision", func(f *feed) *string { return &f.BERT.Precision }, "bert: auto, f32, bf16, f16 or int8, for inference")
	FeedOption(s, flags.BoolVar, "lexicon-update", func(f *feed) *bool { return &f.SentiStream.LexiconUpdate },
		"sentistream: grow the lexicon; turn off with =false")
	FeedOption(s, flags.BoolVar, "dynamic-threshold", func(f *feed) *bool { return &f.SentiStream.DynamicThreshold },
		"sentistream: adapt each label's threshold; turn off with =false")
	FeedOption(s, flags.Float32Var, "similarity", func(f *feed) *float32 { return &f.SentiStream.Similarity },
		"sentistream: the cosine that a word needs to join the lexicon")
	FeedOption(s, flags.Float32Var, "threshold", func(f *feed) *float32 { return &f.SentiStream.Threshold },
		"sentistream: the most confidence that a pseudo-label needs")
}

// addLabelled adds the flags that name the labelled files, and say how they differ from the input.
func (s *Settings) addLabelled() {
	type feed = config.Feed
	flags := s.Flags()
	paths := flags.StringArray("labelled", nil, "`file` of texts with true labels to start from; may be repeated")
	s.OnFeed("labelled", func(f *feed) error {
		f.Labelled = slices.DeleteFunc(slices.Clone(*paths), func(path string) bool { return path == "" })
		return nil
	})
	FeedOption(s, flags.StringSliceVar, "labelled-text-field", func(f *feed) *[]string { return &f.LabelledInput.Text }, "the `fields` that make up their text")
	FeedOption(s, flags.StringVar, "labelled-label-field", func(f *feed) *string { return &f.LabelledInput.Label }, "their label's `field`")
	FeedOption(s, flags.StringVar, "labelled-target-field", func(f *feed) *string { return &f.LabelledInput.Target }, "their target's `field`")
	FeedOption(s, flags.StringVar, "labelled-encoding", func(f *feed) *string { return &f.LabelledInput.Encoding }, "their encoding's `name`")
	FeedOption(s, flags.StringVar, "labelled-sheet", func(f *feed) *string { return &f.LabelledInput.Sheet }, "the `name` of their sheet")
	for _, name := range []string{"text-field", "label-field", "target-field", "encoding", "sheet"} {
		s.OnFeed("labelled-"+name, func(f *feed) error {
			if len(f.Labelled) == 0 {
				return errors.New("cannot apply without --labelled")
			}
			return nil
		})
	}
}

// AddLabelCells adds the flags that say how a file's cells hold labels.
func (s *Settings) AddLabelCells() {
	type feed = config.Feed
	flags := s.Flags()
	FeedOption(s, flags.StringVar, "label-separator", func(f *feed) *string { return &f.Input.LabelSeparator }, "the `sign` between the labels in one cell")
	FeedOption(s, flags.StringSliceVar, "label-columns", func(f *feed) *[]string { return &f.Input.LabelColumns },
		"the `columns` that each say yes or no to the label that they are named after")
	FeedOption(s, flags.StringVar, "none-label", func(f *feed) *string { return &f.Input.NoneLabel }, "the `name` that stands for having none of the labels")
}

// addShapeFlags adds the flags that say how many labels a text may get.
func (s *Settings) addShapeFlags() {
	type feed = config.Feed
	flags := s.Flags()
	FeedOption(s, flags.BoolVar, "multi-label", func(f *feed) *bool { return &f.MultiLabel }, "a text may have any number of labels")
	FeedOption(s, flags.BoolVar, "allow-none", func(f *feed) *bool { return &f.AllowNone }, "give no label to a text that is unlike all that was taught")
	FeedOption(s, flags.Float32Var, "min-precision", func(f *feed) *float32 { return &f.MinPrecision },
		"give only as many labels as can be right in this `share`, such as 0.95")
	finds := flags.Bool("new-subjects", false, "report groups of texts on a new subject (default: as --allow-none)")
	s.OnFeed("new-subjects", func(f *feed) error {
		f.NewSubjects = finds
		return nil
	})
}

// addHeadFlags adds those for an encoder that is a classifier.
func (s *Settings) addHeadFlags() {
	flags := s.Flags()
	pairs := flags.StringArray("label-map", nil, "a classifier's label and the feed's name for it, as `theirs=ours`; theirs= leaves one out; may be repeated")
	s.OnFeed("label-map", func(f *config.Feed) error {
		f.BERT.LabelMap = map[string]string{}
		for _, pair := range *pairs {
			theirs, ours, isPair := strings.Cut(pair, "=")
			if !isPair || strings.Contains(ours, "=") {
				return fmt.Errorf("%q is not of the form theirs=ours: give the flag once for each label", pair)
			}
			f.BERT.LabelMap[theirs] = ours
		}
		return nil
	})
	FeedOption(s, flags.BoolVar, "ignore-head", func(f *config.Feed) *bool { return &f.BERT.IgnoreHead }, "use a classifier as a plain encoder")
}
