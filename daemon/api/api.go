// Package api answers requests over HTTP and NATS. openapi.yaml describes the first.
package api

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/modelfile"
	"labeltide/learn"
)

// A Daemon is what the API sees of one.
type Daemon interface {
	// Feeds lists those that can answer, by name.
	Feeds() []Feed
	// Feed says why not, if there is none of a name or it cannot answer.
	Feed(name string) (Feed, error)
	// TrueLabels returns a feed's, oldest first, also if the config does not name it.
	TrueLabels(feed string) ([]wire.TrueLabel, error)
	// DefaultFeed names the one for a request that names none.
	DefaultFeed() string
	Status(ctx context.Context) wire.Status
	// Problems is nil when the daemon is ready.
	Problems() []string
	Metrics() http.Handler
	// Backup returns a copy of the state file, which goes when it is closed.
	Backup(ctx context.Context) (*os.File, error)
	// Promote and Rollback may start a feed again, with other settings.
	Promote(ctx context.Context, name string, r wire.Promote) (wire.Done, error)
	Rollback(ctx context.Context, name string, r wire.Rollback) (wire.Done, error)
	RenameFeed(ctx context.Context, name string, r wire.RenameFeed) (wire.Done, error)
	RemoveFeed(ctx context.Context, name string, r wire.RemoveFeed) (wire.Done, error)
}

// A Feed is what the API sees of one.
type Feed interface {
	Name() string
	// AllowsNone reports whether its labels do not cover every text.
	AllowsNone() bool
	Classifier
	Intake
	Viewer
	Rememberer
	Measurer
	Operator
}

// A Classifier answers requests. Nothing of them is stored or learned.
type Classifier interface {
	Model() *learn.Snapshot
	// Admit counts a request of so many bytes as in flight until it leaves, or refuses it.
	Admit(bytes int) (leave func(), err error)
	// IsQuick reports whether a request of so many bytes would be answered at once.
	IsQuick(bytes int) bool
	Classify(ctx context.Context, header nats.Header, data []byte) ([]byte, error)
	Score(ctx context.Context, batch []learn.Prediction) (labels []string, err error)
}

// An Intake publishes to a feed's streams.
type Intake interface {
	Send(ctx context.Context, subject string, body []byte) error
	SendLabels(ctx context.Context, body []byte) error
	// Teach is SendLabels, and waits for what becomes of them.
	Teach(ctx context.Context, body []byte) (wire.Receipt, error)
}

// A Viewer shows what a feed has.
type Viewer interface {
	Asks(ctx context.Context, before string) (wire.Asks, error)
	Checkpoints() []wire.Checkpoint
	Shadow() (wire.Shadow, error)
	Lexicon() []wire.LexiconWord
	Renamed() map[string]string
	Subjects() []wire.Subject
	Journal(ctx context.Context, name string, most int) ([]json.RawMessage, error)
	History(span time.Duration, most int) []wire.Point
}

// An Operator changes a running feed.
type Operator interface {
	ModelFile(ctx context.Context, withTexts bool) (*modelfile.File, error)
	Freeze(ctx context.Context, r wire.Freeze) (wire.Done, error)
	Relabel(ctx context.Context, r wire.Relabel) (wire.Done, error)
	Rule(ctx context.Context, r wire.Rule) (wire.Done, error)
	JudgeSubject(ctx context.Context, r wire.SubjectVerdict) (wire.Done, error)
	Forget(ctx context.Context, r wire.Forget) (wire.Done, error)
}
