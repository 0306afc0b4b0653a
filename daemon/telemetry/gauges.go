package telemetry

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/handoff"
	"labeltide/kernels/cuda"
)

// A Source is the daemon, as the gauges see it.
type Source interface {
	Read(ctx context.Context) Reading
}

// A Reading is a daemon at one moment.
type Reading struct {
	Version            string
	DiskFree, DiskSize int64 // 0 if they are not known
	FailedReloads      uint64
	Feeds              []FeedReading
	Unconfigured       []wire.Unconfigured
}

// A FeedReading is a feed at one moment.
type FeedReading struct {
	wire.FeedStatus
	Model    *handoff.Snapshot // nil if the feed could not be loaded
	Fallback error             // why it is on the CPU, if it would have taken a GPU
	Silences map[string]time.Duration
}

// gauges is an unchecked collector, since its series follow the feeds' methods.
type gauges struct{ source Source }

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	reading := g.source.Read(ctx)
	daemon := series{out: out}
	daemon.with("version", reading.Version).gauge("build_info", "The running version.", 1)
	if reading.DiskSize > 0 {
		daemon.gauge("state_disk_free_bytes", "Room on the disk of the state folder.", float64(reading.DiskFree))
		daemon.gauge("state_disk_size_bytes", "The size of that disk.", float64(reading.DiskSize))
	}
	daemon.counter("reload_failures_total", "Reloads that left the old config running.", float64(reading.FailedReloads))
	for _, feed := range reading.Unconfigured {
		daemon.with("feed", feed.Name).gauge("unconfigured_waiting_messages",
			"Input that waits for a feed which has state, and which the config does not name.", float64(feed.Waiting))
	}
	for i := range reading.Feeds {
		f := &reading.Feeds[i]
		feed := daemon.with("feed", f.Name)
		feed.gauge("problems", "Things that keep the feed from working; /readyz lists them.", float64(len(f.Problems)))
		if f.Webhook != nil {
			feed.gauge("webhook_waiting_events", "Events that the webhook's receiver has yet to accept.", float64(f.Webhook.Waiting))
		}
		if f.Model != nil {
			feed.devices(f)
			feed.progress(f)
			feed.model(f.Model)
		}
	}
}

// A series sends values under some labels.
type series struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (s series) with(name, value string) series {
	return series{s.out, append([]string{name}, s.names...), append([]string{value}, s.values...)}
}

func (s series) send(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("labeltide_"+name, help, s.names, nil), kind, value, s.values...)
}

func (s series) gauge(name, help string, value float64) {
	s.send(prometheus.GaugeValue, name, help, value)
}

func (s series) counter(name, help string, value float64) {
	s.send(prometheus.CounterValue, name, help, value)
}

func (s series) devices(f *FeedReading) {
	s.with("device", f.Device).gauge("device_info", "The device in use.", 1)
	if f.Fallback != nil {
		reason := "gpu_unusable"
		if errors.Is(f.Fallback, cuda.ErrNoDriver) {
			reason = "no_driver"
		}
		s.with("reason", reason).gauge("cpu_fallback_info", "The feed would have taken a GPU, and runs on the CPU. `labeltide status` says more.", 1)
	}
	if f.LLM != nil {
		s.with("device", f.LLM.Device).gauge("llm_device_info", "Where the LLM really runs.", 1)
		s.counter("llm_restarts_total", "Times that llama.cpp's process was started again.", float64(f.LLM.Restarts))
	}
	for _, t := range f.Teachers {
		s.with("teacher", t.Name).gauge("teacher_share_ratio", "The share of recent records that a teacher saw.", t.Share)
	}
}

func (s series) progress(f *FeedReading) {
	if f.Learner == "" {
		s.gauge("learner_info", "This daemon is the feed's learner.", 1)
	}
	s.gauge("learner_lag_records", "Records with a result that the learner has yet to take.", float64(f.LearnerLag))
	s.gauge("snapshot_id", "The snapshot that serves.", float64(f.Snapshot))
	s.gauge("drift_mmd", "The squared MMD between the last window of records and the reference.", f.Drift)
	if f.Accuracy != nil {
		s.gauge("live_accuracy_ratio", "The share that the feed had right of its latest random sample, or else of its held-out file.", *f.Accuracy)
		s.gauge("live_accuracy_low_ratio", "The lower end of its 95% interval.", f.AccuracyInterval.Low)
		s.gauge("live_accuracy_high_ratio", "The upper end of its 95% interval.", f.AccuracyInterval.High)
		s.gauge("live_accuracy_labels", "The true labels that it rests on.", float64(f.AccuracyInterval.Count))
	}
	if f.FrozenAccuracy != nil {
		s.gauge("frozen_accuracy_ratio", "The live accuracy of the model as it would be without adapting.", *f.FrozenAccuracy)
	}
	for loop, silence := range f.Silences {
		s.with("loop", loop).gauge("stalled_seconds", "Time since a loop that has work last made progress.", silence.Seconds())
	}
	if f.Backlog != nil {
		s.gauge("consumer_lag_messages", "Input messages without a result.", float64(*f.Backlog))
	}
	if !f.Checkpoint.IsZero() {
		s.gauge("checkpoint_age_seconds", "Time since the newest checkpoint. An idle feed takes none.", time.Since(f.Checkpoint).Seconds())
	}
}

func (s series) model(model *handoff.Snapshot) {
	stats := model.Stats
	s.counter("pseudo_labels_offered_total", "Records considered for a pseudo-label.", float64(stats.Offered))
	s.counter("pseudo_labels_accepted_total", "Pseudo-labels accepted.", float64(stats.Accepted))
	s.gauge("vocabulary_words", "Words that have a vector.", float64(stats.Vocabulary))
	s.gauge("open_subjects", "New subjects that wait to be named or dismissed.", float64(len(model.Subjects)))
	if held := model.Held; held != nil {
		s.gauge("precision_threshold_ratio", "The confidence that an answer needs to meet min_precision.", float64(min(1, held.Threshold)))
		s.gauge("precision_answered_ratio", "The share of recent answers that meet min_precision.", float64(held.Answered))
	}
	for class, label := range model.PublicLabels {
		if label == handoff.UnprovenLabel {
			continue
		}
		if class < len(stats.Lexicon) {
			s.with("label", label).gauge("lexicon_words", "Words in the lexicon.", float64(stats.Lexicon[class]))
		}
		if model.IsMultiLabel() {
			s.with("label", label).gauge("label_threshold_ratio", "The score at which a label is given.", float64(model.Thresholds[class]))
		}
		if class < len(stats.Thresholds) {
			s.with("label", label).gauge("pseudo_label_threshold_ratio", "The confidence that a pseudo-label needs.", float64(stats.Thresholds[class]))
		}
	}
	for voter, weight := range stats.Weights {
		s.with("voter", voter).gauge("merge_weight_ratio", "A voter's weight in the merge.", float64(weight))
	}
	for buffer, size := range stats.Buffers {
		s.with("buffer", buffer).gauge("buffer_texts", "Texts in a training buffer.", float64(size))
	}
}
