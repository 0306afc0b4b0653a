// Package wire has the types of the HTTP API, which the daemon and its client share. api/openapi.yaml describes them.
package wire

import (
	"cmp"
	"time"

	"labeltide/hub/llm"
	"labeltide/learn/language"
)

// Status is what GET /v1/status returns.
type Status struct {
	Version string       `json:"version"`
	Started time.Time    `json:"started"`
	Feeds   []FeedStatus `json:"feeds"`
	// Unconfigured are the feeds that have state, and that the config does not name.
	Unconfigured []Unconfigured `json:"unconfigured,omitempty"`
}

// FeedStatus is one feed's part of it.
type FeedStatus struct {
	Name          string          `json:"name"`
	Method        string          `json:"method"`
	Frozen        bool            `json:"frozen"`
	Learner       string          `json:"learner,omitempty"` // if that is another daemon
	Labels        []string        `json:"labels"`
	Stream        string          `json:"stream"`
	Input         []string        `json:"input"`
	Keep          []string        `json:"keep,omitempty"` // fields that are passed through to results
	Output        string          `json:"output"`
	Problems      []string        `json:"problems"`
	Device        string          `json:"device"`
	WhyCPU        string          `json:"why_cpu,omitempty"`
	Model         string          `json:"model,omitempty"`
	Encoder       string          `json:"encoder,omitempty"`
	LLM           *llm.Info       `json:"llm,omitempty"`
	Examples      []TrueLabel     `json:"examples,omitempty"` // in its prompt
	Teachers      []TeacherStatus `json:"teachers,omitempty"`
	MultiLabel    bool            `json:"multi_label,omitempty"`
	AllowNone     bool            `json:"allow_none,omitempty"`
	Precision     *HeldPrecision  `json:"precision,omitempty"`
	FindsSubjects bool            `json:"finds_subjects,omitempty"`
	Subjects      int             `json:"subjects,omitempty"` // new ones, that wait to be named or dismissed
	// KeepsResults says that its results can be searched.
	KeepsResults bool `json:"keeps_results"`
	// UnknownLanguages is set if much of the feed is in languages that the model does not know.
	UnknownLanguages []language.Share `json:"unknown_languages,omitempty"`

	Backlog        *uint64   `json:"backlog"`         // messages without a result; null while NATS does not answer
	LearnerLag     int       `json:"learner_lag"`     // records with a result that the learner has yet to take
	Learned        uint64    `json:"learned"`         // records, ever
	TrueLabels     uint64    `json:"true_labels"`     // ever, without corrections
	Accuracy       *float64  `json:"accuracy"`        // the value of AccuracyInterval
	FrozenAccuracy *float64  `json:"frozen_accuracy"` // the same, had it not adapted
	Drift          float64   `json:"drift"`           // the MMD of the last window of records
	DriftThreshold float64   `json:"drift_threshold"` // above which that is reported
	Snapshot       uint64    `json:"snapshot"`
	Vocabulary     int       `json:"vocabulary"`
	Checkpoint     time.Time `json:"checkpoint,omitzero"`

	Webhook   *WebhookStatus `json:"webhook,omitempty"`
	HasShadow bool           `json:"has_shadow"`
	// Promoted are the settings that a promotion lays over the config.
	Promoted []string `json:"promoted,omitempty"`

	// AccuracyInterval is from the latest labels of the random sample, or from the held-out file. It is nil with neither.
	AccuracyInterval *Estimate `json:"accuracy_interval"`
	AccuracySource   string    `json:"accuracy_source,omitempty"` // FromSample or FromHeldOut
}

// What an accuracy was measured on.
const (
	FromSample  = "sample"
	FromHeldOut = "held_out"
)

// TeacherStatus is the share of recent records that a teacher saw, and the most that it may.
type TeacherStatus struct {
	Name  string  `json:"name"`
	Share float64 `json:"share"`
	Limit float64 `json:"limit"`
}

// WebhookStatus says how the delivery of events goes. A feed works without it, so its problem is not among the feed's.
type WebhookStatus struct {
	Host    string `json:"host"`    // with its scheme
	Waiting int    `json:"waiting"` // events
	Problem string `json:"problem,omitempty"`
}

// Unconfigured is what is left of a feed that the config does not name.
type Unconfigured struct {
	Name       string `json:"name"`
	Learned    uint64 `json:"learned"`     // records
	TrueLabels int    `json:"true_labels"` // that are stored
	Waiting    uint64 `json:"waiting"`     // messages that were confirmed, and that nothing answers
}

// A LogEntry records who or what changed a feed. It has no text of a record.
type LogEntry struct {
	Time    time.Time `json:"time"`
	Feed    string    `json:"feed"`
	Kind    string    `json:"kind"` // labels, promotion, rollback, operation or config
	By      string    `json:"by"`
	Message string    `json:"message"`
}

// MaxHistory is how far back a feed's history goes.
const MaxHistory = 30 * 24 * time.Hour

// A Point is what a feed did in a period. One in which it did nothing has none.
type Point struct {
	Start   int64             `json:"start" cbor:"start"`     // Unix seconds
	Seconds int64             `json:"seconds" cbor:"seconds"` // the period's length
	Records uint64            `json:"records" cbor:"records"`
	Labels  map[string]uint64 `json:"labels" cbor:"labels"` // records by their label
	// Of the messages: how many, and the sum and the most of their seconds from being stored to having a result.
	Messages       uint64  `json:"messages" cbor:"messages"`
	Latency        float64 `json:"latency_sum" cbor:"latency_sum"`
	LongestLatency float64 `json:"latency_max" cbor:"latency_max"`
	// The most that waited: messages for a result, and records for the learner.
	Backlog    uint64  `json:"backlog" cbor:"backlog"`
	LearnerLag int     `json:"learner_lag" cbor:"learner_lag"`
	Drift      float64 `json:"drift" cbor:"drift"`
	// As in FeedStatus, at the period's end.
	Accuracy       *float64 `json:"accuracy" cbor:"accuracy"`
	FrozenAccuracy *float64 `json:"frozen_accuracy" cbor:"frozen_accuracy"`
}

// Add takes in a later part of the same period.
func (p *Point) Add(later *Point) {
	if p.Labels == nil {
		p.Labels = map[string]uint64{}
	}
	for label, n := range later.Labels {
		p.Labels[label] += n
	}
	p.Records += later.Records
	p.Messages += later.Messages
	p.Latency += later.Latency
	p.LongestLatency = max(p.LongestLatency, later.LongestLatency)
	p.Backlog = max(p.Backlog, later.Backlog)
	p.LearnerLag = max(p.LearnerLag, later.LearnerLag)
	p.Drift = max(p.Drift, later.Drift)
	p.Accuracy = cmp.Or(later.Accuracy, p.Accuracy)
	p.FrozenAccuracy = cmp.Or(later.FrozenAccuracy, p.FrozenAccuracy)
}
