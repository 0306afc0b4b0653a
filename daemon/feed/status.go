package feed

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/recipe"
	"labeltide/daemon/telemetry"
	"labeltide/learn"
	"labeltide/learn/text"
	"labeltide/learn/watch"
)

// What a feed shows of itself. None of it waits for the learner.

// Name is the feed's.
func (f *Feed) Name() string { return f.parts.Config.Name }

// AllowsNone reports whether its labels do not cover every text.
func (f *Feed) AllowsNone() bool { return f.parts.Config.AllowNone }

// Model is the one that serves.
func (f *Feed) Model() *learn.Snapshot { return f.snapshot().Snapshot }

func (f *Feed) snapshot() *handoff.Snapshot { return f.parts.Link.Snapshot.Load() }

// Serves reports whether the serving loop has started, and works.
func (f *Feed) Serves() bool { return f.parts.Telemetry.Health.Serves() }

// HasStalled reports whether a loop has had work, and made no progress, for longer than a limit.
func (f *Feed) HasStalled(limit time.Duration) bool {
	for _, silence := range f.parts.Telemetry.Health.Silences() {
		if silence > limit {
			return true
		}
	}
	return false
}

// OtherLearner names the daemon that learns, unless that is this one.
func (f *Feed) OtherLearner() string {
	if delivery := f.delivery.Load(); delivery != nil {
		return (*delivery).OtherLearner()
	}
	return ""
}

// Streams is nil until the feed has attached.
func (f *Feed) Streams() *streams.Set { return f.parts.Streams.Get() }

// Problems lists what keeps the feed from working.
func (f *Feed) Problems() []string {
	problems := []string{}
	if set := f.Streams(); set != nil {
		if !set.Conn.IsConnected() {
			problems = append(problems, "NATS is away")
		} else if err := set.Conn.Denied(time.Now().Add(-time.Minute)); err != nil {
			problems = append(problems, err.Error())
		}
	}
	if llm := f.kit.LLMInfo(); llm != nil && llm.Problem != "" {
		problems = append(problems, llm.Problem)
	}
	return append(problems, f.parts.Telemetry.Health.Problems()...)
}

// Read is the feed's status, with what only metrics show.
func (f *Feed) Read(ctx context.Context) telemetry.FeedReading {
	config := f.parts.Config
	model := f.snapshot()
	s := wire.FeedStatus{
		Name:             config.Name,
		Method:           config.Method,
		Frozen:           model.Frozen,
		Learner:          f.OtherLearner(),
		Labels:           model.Labels,
		Keep:             config.Input.Keep,
		Output:           config.Output.Subject,
		KeepsResults:     config.Results.Keep,
		Problems:         f.Problems(),
		Device:           f.kit.Device.Name(),
		WhyCPU:           f.kit.Because(),
		Model:            f.kit.Settings().Model,
		Encoder:          f.kit.EncoderName(),
		LLM:              f.kit.LLMInfo(),
		Teachers:         f.parts.Server.Teachers(model),
		Webhook:          f.webhook.Status(),
		HasShadow:        f.parts.Learner.Shadow.Load() != nil,
		LearnerLag:       f.parts.Link.Queue.Weight(),
		Learned:          model.Progress.Records,
		TrueLabels:       model.Progress.TrueLabels,
		Drift:            model.Drift,
		DriftThreshold:   watch.DriftThreshold,
		Snapshot:         model.ID,
		Vocabulary:       model.Stats.Vocabulary,
		Checkpoint:       model.Saved,
		UnknownLanguages: model.UnknownLanguages,
		MultiLabel:       config.MultiLabel,
		AllowNone:        config.AllowNone,
		Precision:        (*wire.HeldPrecision)(model.Held),
		FindsSubjects:    config.FindsSubjects(),
		Subjects:         len(model.Subjects),
	}
	f.gauge.Describe(&s)
	for _, e := range model.Stats.Examples {
		s.Examples = append(s.Examples, wire.TrueLabel{Text: e.Text, Target: e.Target, Label: model.Labels[e.Class]})
	}
	if set := f.Streams(); set != nil {
		s.Stream = set.Input.Name
		s.Input = set.Input.Subjects()
		if backlog, err := set.Input.Backlog(ctx, f.parts.Streams.Consumer()); err == nil {
			s.Backlog = &backlog
		}
	}
	return telemetry.FeedReading{FeedStatus: s, Model: model, Fallback: f.kit.WhyCPU(), Silences: f.parts.Telemetry.Health.Silences()}
}

// Checkpoints lists those that are kept, newest first.
func (f *Feed) Checkpoints() []wire.Checkpoint {
	list := []wire.Checkpoint{}
	model := f.snapshot()
	for _, kept := range checkpoint.List(f.parts.Store) {
		described := kept.Describe(&model.Rollbacks)
		described.Serves = described.Time.Equal(model.Saved)
		list = append(list, described)
	}
	return list
}

// Journal returns the newest entries of the log or the events, oldest first.
func (f *Feed) Journal(ctx context.Context, name string, most int) ([]json.RawMessage, error) {
	if name == telemetry.Events {
		return f.parts.Lookback.View().LatestEvents(ctx, most)
	}
	return f.parts.Telemetry.Audit.Newest(name, most)
}

// History returns a span of time up to now, in at most so many equal periods.
func (f *Feed) History(span time.Duration, most int) []wire.Point {
	return f.parts.Telemetry.History.Last(span, most)
}

// Renamed has the present name of each label that was renamed or merged, by its earlier one.
func (f *Feed) Renamed() map[string]string {
	renamed := map[string]string{}
	relabels := f.snapshot().Relabels
	for i, relabel := range relabels {
		renamed[relabel.From] = recipe.NamesAfter([]string{relabel.To}, relabels[i+1:])[0]
	}
	maps.DeleteFunc(renamed, func(_, name string) bool { return name == "" })
	return renamed
}

// Lexicon lists the words that are pinned or banned, and those that the model goes by.
func (f *Feed) Lexicon() []wire.LexiconWord {
	model := f.snapshot()
	words := []wire.LexiconWord{}
	ruled := map[text.Token]bool{}
	for _, word := range slices.Sorted(maps.Keys(model.Edits.Rules)) {
		token, _ := learn.RuleWord(word)
		ruled[token] = true
		rule := wire.LexiconWord{Word: word, Label: model.Edits.Rules[word], Origin: "pinned"}
		if rule.Label == "" {
			rule.Origin = "banned"
		}
		words = append(words, rule)
	}
	for _, w := range model.Stats.Words {
		if token, _ := learn.RuleWord(w.Spelling); !ruled[token] {
			words = append(words, wire.LexiconWord{Word: w.Spelling, Label: model.Labels[w.Class], Origin: w.Origin})
		}
	}
	slices.SortStableFunc(words, func(a, b wire.LexiconWord) int { return cmp.Compare(a.Label, b.Label) })
	return words
}
