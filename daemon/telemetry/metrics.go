package telemetry

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics counts what happens, and reads what is so from the daemon when it is scraped.
type Metrics struct {
	registry *prometheus.Registry
	vectors  []*prometheus.MetricVec

	records, trueLabels, requests, skipped *prometheus.CounterVec
	gaps, unread, training, events         *prometheus.CounterVec
	teacherTexts, teacherSeconds           *prometheus.CounterVec
	latency, checkpoints                   *prometheus.HistogramVec
}

// NewMetrics returns those of a daemon.
func NewMetrics(daemon Source) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(gauges{daemon}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.records = m.counter("records_total", "Records from the input stream.", "label", "outcome")
	m.trueLabels = m.counter("true_labels_total", "Records from the labels subject.", "outcome")
	m.requests = m.counter("request_records_total", "Records classified by request and reply.")
	m.skipped = m.counter("learner_skipped_records_total", "Records not learned from, because of overload or freezing.")
	m.gaps = m.counter("gap_messages_total", "Messages that left the input stream before the feed had finished with them.")
	m.unread = m.counter("unread_messages_total", "Results and dead letters that left their stream before a durable consumer had read them.")
	m.events = m.counter("events_total", "Events, as on the events subject.", "event")
	m.training = m.counter("training_seconds_total", "Time that the learner spent learning.")
	m.teacherTexts = m.counter("teacher_texts_total", "Texts that went to a teacher.", "teacher")
	m.teacherSeconds = m.counter("teacher_seconds_total", "Time spent waiting for a teacher.", "teacher")
	m.latency = m.histogram("message_latency_seconds",
		"From a message being stored, or a request arriving, to its results being stored or sent.", 1e-4, "path")
	m.checkpoints = m.histogram("checkpoint_duration_seconds", "Time to encode and store a checkpoint.", 1e-3)
	return m
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	options := prometheus.CounterOpts{Namespace: "labeltide", Name: name, Help: help}
	vector := promauto.With(m.registry).NewCounterVec(options, append([]string{"feed"}, labels...))
	m.vectors = append(m.vectors, vector.MetricVec)
	return vector
}

func (m *Metrics) histogram(name, help string, smallest float64, labels ...string) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Namespace: "labeltide", Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(smallest, 2.5, 14)}
	vector := promauto.With(m.registry).NewHistogramVec(options, append([]string{"feed"}, labels...))
	m.vectors = append(m.vectors, vector.MetricVec)
	return vector
}

// Handler serves them to Prometheus.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Drop removes the series of a feed that is gone.
func (m *Metrics) Drop(feed string) {
	for _, vector := range m.vectors {
		vector.DeletePartialMatch(prometheus.Labels{"feed": feed})
	}
}

// FeedMetrics are one feed's counters.
type FeedMetrics struct {
	TrueLabels, DeadLabels prometheus.Counter
	Skipped                prometheus.Counter // records
	Training               prometheus.Counter // seconds
	Checkpoints            prometheus.Observer

	all    *Metrics
	name   string
	events *prometheus.CounterVec

	dead, abstained, unlike, empty, requests, gaps, unread prometheus.Counter
	streamLatency, requestLatency                          prometheus.Observer

	mu      sync.Mutex
	byLabel map[string]prometheus.Counter
}

func (m *Metrics) feed(name string) *FeedMetrics {
	f := &FeedMetrics{
		TrueLabels:     m.trueLabels.WithLabelValues(name, "stored"),
		DeadLabels:     m.trueLabels.WithLabelValues(name, "dead"),
		Skipped:        m.skipped.WithLabelValues(name),
		Training:       m.training.WithLabelValues(name),
		Checkpoints:    m.checkpoints.WithLabelValues(name),
		all:            m,
		name:           name,
		events:         m.events.MustCurryWith(prometheus.Labels{"feed": name}),
		dead:           m.records.WithLabelValues(name, "", "dead"),
		abstained:      m.records.WithLabelValues(name, "", "abstained"),
		unlike:         m.records.WithLabelValues(name, "", "none"),
		empty:          m.records.WithLabelValues(name, "", "empty"),
		requests:       m.requests.WithLabelValues(name),
		gaps:           m.gaps.WithLabelValues(name),
		unread:         m.unread.WithLabelValues(name),
		streamLatency:  m.latency.WithLabelValues(name, "stream"),
		requestLatency: m.latency.WithLabelValues(name, "request"),
		byLabel:        map[string]prometheus.Counter{},
	}
	// A series exists from the start, so that its first increase shows in a rate.
	for _, kind := range []string{"drift", "surge", "rollback", "promotion", "gap"} {
		f.events.WithLabelValues(kind)
	}
	return f
}

// SetLabels gives each of these labels its series, and removes those of any other.
func (f *FeedMetrics) SetLabels(labels []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for label := range f.byLabel {
		if !slices.Contains(labels, label) {
			f.all.records.DeleteLabelValues(f.name, label, "labelled")
			delete(f.byLabel, label)
		}
	}
	for _, label := range labels {
		f.byLabel[label] = f.all.records.WithLabelValues(f.name, label, "labelled")
	}
}

// countLabelled leaves out a label that has been removed since the records were answered.
func (f *FeedMetrics) countLabelled(label string, records uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if counter, has := f.byLabel[label]; has {
		counter.Add(float64(records))
	}
}

// CountRequest notes a request that was answered.
func (f *FeedMetrics) CountRequest(records int, took time.Duration) {
	f.requests.Add(float64(records))
	f.requestLatency.Observe(took.Seconds())
}

// CountTeacher notes texts that went to a teacher.
func (f *FeedMetrics) CountTeacher(teacher string, texts int, took time.Duration) {
	f.all.teacherTexts.WithLabelValues(f.name, teacher).Add(float64(texts))
	f.all.teacherSeconds.WithLabelValues(f.name, teacher).Add(took.Seconds())
}
