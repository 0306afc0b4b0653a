package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"labeltide/kernels/cuda"
	"labeltide/learn"
)

// metrics counts what happens, and reads what is so from the feeds when it is scraped.
type metrics struct {
	registry *prometheus.Registry
	daemon   *daemon

	records, trueLabels, requests, skipped, gaps, training, events, teacherTexts, teacherSeconds *prometheus.CounterVec
	latency, checkpoints                                                                         *prometheus.HistogramVec
}

func newMetrics(d *daemon) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), daemon: d}
	m.registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(m.registry).NewCounterVec(
			prometheus.CounterOpts{Namespace: "labeltide", Name: name, Help: help}, append([]string{"feed"}, labels...))
	}
	histogram := func(name, help string, smallest float64, labels ...string) *prometheus.HistogramVec {
		return promauto.With(m.registry).NewHistogramVec(prometheus.HistogramOpts{
			Namespace: "labeltide", Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(smallest, 2.5, 14),
		}, append([]string{"feed"}, labels...))
	}
	m.records = counter("records_total", "Records from the input stream.", "label", "outcome")
	m.trueLabels = counter("true_labels_total", "Records from the labels subject.", "outcome")
	m.requests = counter("request_records_total", "Records classified by request and reply.")
	m.skipped = counter("learner_skipped_records_total", "Records not learned from, because of overload or freezing.")
	m.gaps = counter("gap_messages_total", "Messages that left the input stream before the feed had finished with them.")
	m.events = counter("events_total", "Events, as on the events subject.", "event")
	m.training = counter("training_seconds_total", "Time that the learner spent learning.")
	m.teacherTexts = counter("teacher_texts_total", "Texts that went to a teacher.", "teacher")
	m.teacherSeconds = counter("teacher_seconds_total", "Time spent waiting for a teacher.", "teacher")
	m.latency = histogram("message_latency_seconds", "From a message being stored, or a request arriving, to its results being stored or sent.", 1e-4, "path")
	m.checkpoints = histogram("checkpoint_duration_seconds", "Time to encode and store a checkpoint.", 1e-3)
	return m
}

// forget drops the series of a feed that is gone.
func (m *metrics) forget(name string) {
	for _, vector := range []interface{ DeletePartialMatch(prometheus.Labels) int }{
		m.records, m.trueLabels, m.requests, m.skipped, m.gaps, m.training, m.events, m.teacherTexts, m.teacherSeconds, m.latency, m.checkpoints,
	} {
		vector.DeletePartialMatch(prometheus.Labels{"feed": name})
	}
}

type feedMetrics struct {
	records, events, teacherTexts, teacherSeconds *prometheus.CounterVec
	labels                                        []string
	byClass                                       []prometheus.Counter // by class+1; for the serving loop only

	dead, abstained, trueLabels, deadLabels, requests, skipped, gaps, training prometheus.Counter
	streamLatency, requestLatency, checkpoints                                 prometheus.Observer
}

func (m *metrics) feed(name string) *feedMetrics {
	return &feedMetrics{
		records: m.records.MustCurryWith(prometheus.Labels{"feed": name}), dead: m.records.WithLabelValues(name, "", "dead"),
		events: m.events.MustCurryWith(prometheus.Labels{"feed": name}), abstained: m.records.WithLabelValues(name, "", "abstained"),
		trueLabels: m.trueLabels.WithLabelValues(name, "stored"), deadLabels: m.trueLabels.WithLabelValues(name, "dead"),
		requests: m.requests.WithLabelValues(name), skipped: m.skipped.WithLabelValues(name),
		gaps: m.gaps.WithLabelValues(name), training: m.training.WithLabelValues(name),
		streamLatency: m.latency.WithLabelValues(name, "stream"), requestLatency: m.latency.WithLabelValues(name, "request"),
		checkpoints:  m.checkpoints.WithLabelValues(name),
		teacherTexts: m.teacherTexts.MustCurryWith(prometheus.Labels{"feed": name}), teacherSeconds: m.teacherSeconds.MustCurryWith(prometheus.Labels{"feed": name}),
	}
}

// register makes each label's series exist from the start, so that its first increase shows in a rate.
func (m *feedMetrics) register(labels []string) {
	for _, kind := range []string{"drift", "surge", "rollback", "promotion", "gap"} {
		m.events.WithLabelValues(kind)
	}
	m.labels, m.byClass = labels, []prometheus.Counter{m.records.WithLabelValues("", "empty")}
	for _, label := range labels {
		m.byClass = append(m.byClass, m.records.WithLabelValues(label, "labelled"))
	}
}

func (m *feedMetrics) count(model *model, predictions []learn.Prediction) {
	if !slices.Equal(m.labels, model.Labels) {
		m.register(model.Labels)
	}
	for i := range predictions {
		if p := &predictions[i]; answer(model.feed, p) == p.Class {
			m.byClass[p.Class+1].Inc()
		} else {
			m.abstained.Inc()
		}
	}
}

// Describe sends nothing, which makes the collector an unchecked one: its series follow the feeds' methods.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

const stalledHelp = "Time since a loop that has work last made progress."

const fallbackHelp = "The feed would have taken a GPU, and runs on the CPU. `labeltide status` says more."

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	send := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("labeltide_"+name, help, nil, labels), kind, value)
	}
	send(prometheus.GaugeValue, "build_info", "The running version.", 1, prometheus.Labels{"version": Version})
	if free, size, err := diskRoom(m.daemon.State); err == nil {
		send(prometheus.GaugeValue, "state_disk_free_bytes", "Room on the disk of the state folder.", float64(free), nil)
		send(prometheus.GaugeValue, "state_disk_size_bytes", "The size of that disk.", float64(size), nil)
	}
	send(prometheus.CounterValue, "reload_failures_total", "Reloads that left the old config running.", float64(m.daemon.failedReloads.Load()), nil)
	for _, f := range m.daemon.feeds() {
		s := f.status(ctx)
		gauge := func(name, help string, value float64, pair ...string) {
			labels := prometheus.Labels{"feed": s.Name}
			if pair != nil {
				labels[pair[0]] = pair[1]
			}
			send(prometheus.GaugeValue, name, help, value, labels)
		}
		gauge("device_info", "The device in use.", 1, "device", s.Device)
		if why := f.kit.whyCPU; errors.Is(why, cuda.ErrNoDriver) {
			gauge("cpu_fallback_info", fallbackHelp, 1, "reason", "no_driver")
		} else if why != nil {
			gauge("cpu_fallback_info", fallbackHelp, 1, "reason", "gpu_unusable")
		}
		if s.Learner == "" {
			gauge("learner_info", "This daemon is the feed's learner.", 1)
		}
		gauge("problems", "Things that keep the feed from working; /readyz lists them.", float64(len(s.Problems)))
		gauge("learner_lag_records", "Records with a result that the learner has yet to take.", float64(s.LearnerLag))
		gauge("snapshot_id", "The snapshot that serves.", float64(s.Snapshot))
		gauge("drift_mmd", "The squared MMD between the last window of records and the reference.", s.Drift)
		if s.LLM != nil {
			gauge("llm_device_info", "Where the LLM really runs.", 1, "device", s.LLM.Device)
			send(prometheus.CounterValue, "llm_restarts_total", "Times that llama.cpp's process was started again.", float64(s.LLM.Restarts), prometheus.Labels{"feed": s.Name})
		}
		for _, t := range s.Teachers {
			gauge("teacher_share_ratio", "The share of recent records that a teacher saw.", t.Share, "teacher", t.Name)
		}
		if s.Accuracy != nil {
			gauge("live_accuracy_ratio", "The share of recent true labels that the model had right before it learned them.", *s.Accuracy)
		}
		if s.FrozenAccuracy != nil {
			gauge("frozen_accuracy_ratio", "The same for the model as it would be without adapting.", *s.FrozenAccuracy)
		}
		gauge("stalled_seconds", stalledHelp, f.serving.silence().Seconds(), "loop", "serving")
		gauge("stalled_seconds", stalledHelp, f.learning.silence().Seconds(), "loop", "learning")
		if s.Backlog != nil {
			gauge("consumer_lag_messages", "Input messages without a result.", float64(*s.Backlog))
		}
		if !s.Checkpoint.IsZero() {
			gauge("checkpoint_age_seconds", "Time since the newest checkpoint. An idle feed takes none.", time.Since(s.Checkpoint).Seconds())
		}

		model := f.model.Load()
		stats, feed := model.Stats, prometheus.Labels{"feed": s.Name}
		send(prometheus.CounterValue, "pseudo_labels_offered_total", "Records considered for a pseudo-label.", float64(stats.Offered), feed)
		send(prometheus.CounterValue, "pseudo_labels_accepted_total", "Pseudo-labels accepted.", float64(stats.Accepted), feed)
		gauge("vocabulary_words", "Words that have a vector.", float64(stats.Vocabulary))
		for class, size := range stats.Lexicon {
			gauge("lexicon_words", "Words in the lexicon.", float64(size), "label", model.Labels[class])
		}
		for class, bar := range stats.Thresholds {
			gauge("pseudo_label_threshold_ratio", "The confidence that a pseudo-label needs.", float64(bar), "label", model.Labels[class])
		}
		for voter, weight := range stats.Weights {
			gauge("merge_weight_ratio", "A voter's weight in the merge.", float64(weight), "voter", voter)
		}
		for buffer, size := range stats.Buffers {
			gauge("buffer_texts", "Texts in a training buffer.", float64(size), "buffer", buffer)
		}
	}
}
