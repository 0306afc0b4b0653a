// Package config is the one source of settings and their defaults. docs/configuration.md is its reference.
package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn/method"
)

// DefaultFeed is the name of the only feed when none is configured.
const DefaultFeed = "default"

// Config is a daemon's settings.
type Config struct {
	State  string `toml:"state"`  // the folder for models, labels, the token and the embedded server's streams
	Listen string `toml:"listen"` // HTTP
	Device string `toml:"device"`

	// The certificate of HTTP and the embedded server. Listening beyond loopback needs one, or NoTLS.
	TLSCert string `toml:"tls_cert"`
	TLSKey  string `toml:"tls_key"`
	NoTLS   bool   `toml:"no_tls"`

	DiskBudget *Bytes `toml:"disk_budget"` // for the whole state folder

	NATS  NATS             `toml:"nats"`
	Feeds map[string]*Feed `toml:"feeds"`
}

// NATS configures the embedded server, or with a URL the user's.
type NATS struct {
	Listen    string   `toml:"listen"`
	SyncEvery Duration `toml:"sync_every"` // 0 syncs every write
	jetstream.Remote
}

// Feed is one feed's settings.
type Feed struct {
	Name string `toml:"-"`

	From         string                     `toml:"from"` // a model file to start from
	Method       string                     `toml:"method"`
	Model        string                     `toml:"model"` // the one that a self-training method trains
	Labels       []string                   `toml:"labels"`
	Labelled     Paths                      `toml:"labelled"` // files of texts with true labels
	HeldOut      Paths                      `toml:"held_out"` // like Labelled, but only to measure accuracy
	SeedWords    map[string][]string        `toml:"seed_words"`
	Descriptions map[string]string          `toml:"descriptions"` // a sentence for each label, for teachers
	Seed         uint64                     `toml:"seed"`
	Frozen       bool                       `toml:"frozen"`
	SentiStream  method.SentiStreamSettings `toml:"sentistream"`

	MultiLabel  bool  `toml:"multi_label"`  // a text may have any number of labels
	AllowNone   bool  `toml:"allow_none"`   // the labels do not cover every text
	NewSubjects *bool `toml:"new_subjects"` // report groups of new texts; by default as AllowNone

	Encoding      string        `toml:"encoding"` // of text files that are not Unicode
	LabelledInput LabelledInput `toml:"labelled_input"`

	Device    string `toml:"device"`     // in place of the daemon's
	GPUMemory *Bytes `toml:"gpu_memory"` // the most that its models take

	Encoder         string    `toml:"encoder"` // a folder, or a name on the hub
	BERT            BERT      `toml:"bert"`
	LLM             string    `toml:"llm"` // a GGUF file, or a server's URL
	Prompt          Prompt    `toml:"prompt"`
	LLMShare        *float64  `toml:"llm_share"` // in place of TeacherShare, for the LLM
	TeacherShare    float64   `toml:"teacher_share"`
	TeacherDeadline *Duration `toml:"teacher_deadline"` // from a message's arrival; the student answers what would take longer

	Step   Scalar `toml:"step"`   // of self-training: a number of records, or a span of time
	Buffer int    `toml:"buffer"` // 0 is the method's own length
	Epochs int    `toml:"epochs"` // 0 is the model's own number

	MinConfidence float32 `toml:"min_confidence"` // below it, a result has no label
	MinPrecision  float32 `toml:"min_precision"`  // the share of the labels in results that must be right, or 0
	Explain       bool    `toml:"explain"`        // every result, not only those that ask
	AskShare      float64 `toml:"ask_share"`      // of records, that are offered for labelling

	Lead            int      `toml:"lead"`         // records by which serving may run ahead of the learner
	Overload        uint64   `toml:"overload"`     // the backlog, in messages, beyond which the learner samples
	LabelWindow     int      `toml:"label_window"` // the recent records that a label can name by id
	CheckpointEvery Duration `toml:"checkpoint_every"`
	KeepTexts       Duration `toml:"keep_texts"` // the longest, true labels and unanswered input aside

	Input    Input    `toml:"input"`
	Output   Output   `toml:"output"`
	Results  Results  `toml:"results"`
	Subjects Subjects `toml:"subjects"`
	Webhook  Webhook  `toml:"webhook"`

	// Shadow has the settings in which a candidate differs, under ShadowKeys. See Candidate.
	Shadow     *Feed    `toml:"shadow"`
	ShadowKeys []string `toml:"-"`
	// Promoted are the settings here that come from a promotion, and not from the config. See WithPromoted.
	Promoted Changes `toml:"-"`
}

// Input says where a feed's texts are, and in what shape.
type Input struct {
	Subjects []string `toml:"subjects"`
	Stream   string   `toml:"stream"`
	Start    any      `toml:"start"`     // "all", "new" or a time
	MaxBytes Bytes    `toml:"max_bytes"` // of a stream that labeltide makes
	Format   string   `toml:"format"`
	IDHeader string   `toml:"id_header"`
	record.Shape
}

// LabelToken in an output subject stands for the result's label.
const LabelToken = "{label}"

// Output says where a feed's results go.
type Output struct {
	Subject  string   `toml:"subject"`
	MaxAge   Duration `toml:"max_age"` // of a stream that labeltide makes
	MaxBytes Bytes    `toml:"max_bytes"`
}

// Results says whether a feed keeps its recent results with their texts, to be searched.
type Results struct {
	Keep     bool  `toml:"keep"`
	MaxBytes Bytes `toml:"max_bytes"`
}

// Subjects are a feed's other subjects.
type Subjects struct {
	Labels   string `toml:"labels"`
	Ask      string `toml:"ask"`
	Dead     string `toml:"dead"`
	Events   string `toml:"events"`
	Classify string `toml:"classify"`
}

// Default returns the settings without a file.
func Default() *Config {
	return &Config{
		State: DefaultState(), Listen: "127.0.0.1:8347", Device: "auto", NATS: NATS{Listen: "127.0.0.1:4222"},
		Feeds: map[string]*Feed{DefaultFeed: NewFeed(DefaultFeed)},
	}
}

// DefaultState is $LABELTIDE_STATE, the folder that systemd gives a service, or else the user's own.
func DefaultState() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv("LABELTIDE_STATE"), os.Getenv("STATE_DIRECTORY"),
		filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "labeltide"))
}

// ServiceState is the state folder of the systemd service that the packages install.
const ServiceState = "/var/lib/labeltide"

// NewFeed returns a feed's defaults.
func NewFeed(name string) *Feed {
	return &Feed{
		Name: name, Method: method.Default, Model: "ngram", Seed: 1, AskShare: 0.01, SentiStream: method.SentiStreamDefaults,
		TeacherShare: 0.1, Step: "1000",
		BERT:   BERT{MaxTokens: 256, Layers: "all", Batch: 32, Rate: 2e-5, Precision: "auto", TrainPrecision: "auto"},
		Prompt: Prompt{Examples: 1, MaxBytes: 1500, Context: 4096, Timeout: Duration{2 * time.Minute}},
		Lead:   4096, Overload: 1_000_000, LabelWindow: 100_000, CheckpointEvery: Duration{time.Minute}, KeepTexts: Duration{30 * 24 * time.Hour},
		Input:   Input{Start: "all", MaxBytes: Bytes{1 << 30}, Format: record.FormatAuto, Shape: record.DefaultShape()},
		Output:  Output{Subject: "labeltide.out." + name, MaxAge: Duration{7 * 24 * time.Hour}, MaxBytes: Bytes{1 << 30}},
		Results: Results{Keep: true, MaxBytes: Bytes{512 << 20}},
		Subjects: Subjects{
			Labels: "labeltide.labels." + name, Ask: "labeltide.ask." + name, Dead: "labeltide.dead." + name,
			Events: "labeltide.events." + name, Classify: "labeltide.classify." + name,
		},
		Webhook: Webhook{Timeout: Duration{10 * time.Second}},
	}
}

// InputSubjects is empty for a feed that reads the whole of a named stream.
func (f *Feed) InputSubjects() []string {
	if len(f.Input.Subjects) == 0 && f.Input.Stream == "" {
		return []string{"labeltide.in." + f.Name}
	}
	return f.Input.Subjects
}

// A Duration is written like "90s" or "168h".
type Duration struct{ time.Duration }

// UnmarshalText leaves a bad value negative, for Check to report with its key.
func (d *Duration) UnmarshalText(text []byte) error {
	var err error
	if d.Duration, err = time.ParseDuration(string(text)); err != nil {
		d.Duration = -1
	}
	return nil
}

// Bytes is a size, written like "512MiB".
type Bytes struct{ N int64 }

// UnmarshalText leaves a bad value zero, for Check to report with its key.
func (b *Bytes) UnmarshalText(text []byte) error {
	n, _ := humanize.ParseBytes(string(text))
	b.N = int64(n)
	return nil
}

func (b Bytes) String() string { return humanize.IBytes(uint64(b.N)) }

// StartsNew reports whether a new feed skips what its stream already holds.
func (in *Input) StartsNew() bool { return in.Start == "new" }

// StartTime returns the time that a new feed starts at, if it has one.
func (in *Input) StartTime() (t time.Time, ok bool) {
	if t, ok = in.Start.(time.Time); ok {
		return t, true
	}
	t, err := time.Parse(time.RFC3339, fmt.Sprint(in.Start))
	if err != nil {
		t, err = time.Parse(time.DateOnly, fmt.Sprint(in.Start))
	}
	return t, err == nil
}
