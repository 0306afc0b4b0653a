package daemon

import (
	"context"
	"fmt"
	"time"

	"labeltide/hub/llm"
)

// Status is what GET /v1/status returns.
type Status struct {
	Version string       `json:"version"`
	Started time.Time    `json:"started"`
	Feeds   []FeedStatus `json:"feeds"`
}

// FeedStatus is one feed's part of it.
type FeedStatus struct {
	Name     string          `json:"name"`
	Method   string          `json:"method"`
	Frozen   bool            `json:"frozen"`
	Learner  string          `json:"learner,omitempty"` // if that is another daemon
	Labels   []string        `json:"labels"`
	Stream   string          `json:"stream"`
	Input    []string        `json:"input"`
	Output   string          `json:"output"`
	Problems []string        `json:"problems"`
	Device   string          `json:"device"`
	WhyCPU   string          `json:"why_cpu,omitempty"`
	Model    string          `json:"model,omitempty"`
	Encoder  string          `json:"encoder,omitempty"`
	LLM      *llm.Info       `json:"llm,omitempty"`
	Examples []TrueLabel     `json:"examples,omitempty"` // in its prompt
	Teachers []TeacherStatus `json:"teachers,omitempty"`

	Backlog        *uint64   `json:"backlog"`         // messages without a result; null while NATS does not answer
	LearnerLag     int       `json:"learner_lag"`     // records with a result that the learner has yet to take
	Learned        uint64    `json:"learned"`         // records, ever
	TrueLabels     uint64    `json:"true_labels"`     // ever
	Accuracy       *float64  `json:"accuracy"`        // on recent true labels, before they were learned
	FrozenAccuracy *float64  `json:"frozen_accuracy"` // the same, had it not adapted
	Drift          float64   `json:"drift"`           // the MMD of the last window of records
	Snapshot       uint64    `json:"snapshot"`
	Vocabulary     int       `json:"vocabulary"`
	Checkpoint     time.Time `json:"checkpoint,omitzero"`
}

// TeacherStatus is the share of recent records that a teacher saw, and the most that it may.
type TeacherStatus struct {
	Name  string  `json:"name"`
	Share float64 `json:"share"`
	Limit float64 `json:"limit"`
}

func (d *daemon) status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status := Status{Version: Version, Started: d.began}
	for _, f := range d.feeds() {
		status.Feeds = append(status.Feeds, f.status(ctx))
	}
	return status
}

func (f *feed) status(ctx context.Context) FeedStatus {
	s := FeedStatus{Name: f.Name, Method: f.Method, Device: f.kit.Device.Name(), WhyCPU: f.kit.because(), Output: f.Output.Subject, Problems: f.listProblems()}
	if streams := f.streams.Load(); streams != nil {
		s.Stream, s.Input = streams.input.Name, streams.input.Subjects()
		if backlog, err := streams.input.Backlog(ctx, f.consumer()); err == nil {
			s.Backlog = &backlog
		}
	}
	model := f.model.Load()
	s.LearnerLag, s.Labels, s.Snapshot, s.Vocabulary = f.queue.Weight(), model.Labels, model.ID, model.Stats.Vocabulary
	if s.Model = f.kit.settings(f.Feed).Model; f.kit.Encoder != nil {
		s.Encoder = fmt.Sprintf("%s in %s", f.Encoder, f.kit.Encoder.Precision)
	}
	if f.kit.llm != nil {
		s.LLM = new(f.kit.llm.Info())
	}
	for _, e := range model.Stats.Examples {
		s.Examples = append(s.Examples, TrueLabel{Text: e.Text, Target: e.Target, Label: model.Labels[e.Class]})
	}
	for i, teacher := range model.Teachers {
		if !teacher.Required {
			s.Teachers = append(s.Teachers, TeacherStatus{teacher.Name, f.budgets[i].recentShare(), teacher.Share})
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s.Frozen, s.Drift, s.Learner = f.frozen, f.drift, f.learnerHost
	s.Accuracy, s.FrozenAccuracy = f.progress.accuracies(model.Snapshot)
	s.Learned, s.TrueLabels, s.Checkpoint = f.progress.Records, f.progress.TrueLabels, f.saved
	return s
}

func (f *feed) listProblems() []string {
	problems := []string{}
	if f.streams.Load() != nil {
		if !f.conn.IsConnected() {
			problems = append(problems, "NATS is away")
		} else if err := f.conn.Denied(time.Now().Add(-time.Minute)); err != nil {
			problems = append(problems, err.Error())
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, activity := range sortedKeys(f.problems) {
		problems = append(problems, activity+": "+f.problems[activity])
	}
	return problems
}

// problems is nil when the daemon is ready.
func (d *daemon) problems() (problems []string) {
	for _, f := range d.feeds() {
		for _, problem := range f.listProblems() {
			problems = append(problems, fmt.Sprintf("feed %s: %s", f.Name, problem))
		}
	}
	return problems
}
