// Package feed runs one feed: a server and a learner, and the delivery that brings each its messages.
package feed

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"labeltide/daemon/config"
	"labeltide/daemon/disk"
	"labeltide/daemon/fault"
	"labeltide/daemon/feed/asking"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/learner"
	"labeltide/daemon/feed/lookback"
	"labeltide/daemon/feed/quality"
	"labeltide/daemon/feed/server"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/models"
	"labeltide/daemon/pace"
	"labeltide/daemon/telemetry"
	"labeltide/daemon/webhook"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/state"
)

// Options are what a Feed works with.
type Options struct {
	Config  *config.Feed
	Plan    streams.Plan
	Rows    []record.Record // of the labelled file
	HeldOut []record.Record
	Origin  *models.Origin // the model file to start from, or nil
	Kit     *models.Kit
	Store   *state.Feed
	Disk    *disk.Monitor
	Metrics *telemetry.Metrics
	Log     *slog.Logger
	Cores   int // that requests may use at once
	Folder  Folder
}

// A Folder is the state folder beyond one feed, which must forget a text too.
type Folder interface {
	// Feeds lists all that are loaded.
	Feeds() []*Feed
	// Forgetting is locked for a whole job, which may reach into several feeds.
	Forgetting() sync.Locker
	// FormerNames lists the feeds that have been renamed, and whose results or dead letters have stayed under the old name.
	FormerNames() []string
	// Wipe removes what some searches look for from the embedded server's files and from replaced state files. isKnown says that
	// a feed has had it.
	Wipe(searches []*streams.Search, isKnown bool) (found bool, err error)
}

// A Delivery brings messages to a feed's server and learner. There is one for a feed that runs on one daemon, and one for a feed
// that daemons share.
type Delivery interface {
	// Begin is called when the streams are attached, until it succeeds.
	Begin(ctx context.Context) error
	// Serve has the server answer messages until the first error. It calls working whenever it has shown that it does.
	Serve(ctx context.Context, working func()) error
	// Learn runs the learner until ctx ends.
	Learn(ctx context.Context) error
	// OtherLearner names the daemon that learns, unless that is this one.
	OtherLearner() string
}

// Parts are what a Delivery joins.
type Parts struct {
	Config    *config.Feed
	Store     *state.Feed
	Disk      *disk.Monitor
	Streams   *streams.Streams
	Link      *handoff.Link
	Server    *server.Server
	Learner   *learner.Learner
	Lookback  *lookback.Lookback
	Telemetry *telemetry.Feed
}

// A Feed is safe for concurrent use. It runs once.
type Feed struct {
	parts    Parts
	kit      *models.Kit
	folder   Folder
	webhook  *webhook.Hook
	delivery atomic.Pointer[Delivery]
	desk     *asking.Desk
	gauge    *quality.Gauge

	// resumedIDs are those of the forgettings that were finished later, whose sender may try again. They need the folder's lock.
	resumedIDs []string
}

// Load resumes a feed from its state, or trains its first model. Its training gives up when ctx ends.
func Load(ctx context.Context, o Options) (*Feed, error) {
	p := Parts{Config: o.Config, Store: o.Store, Disk: o.Disk, Link: handoff.NewLink(o.Config.Lead)}
	p.Telemetry = telemetry.NewFeed(o.Config.Name, o.Log, o.Metrics, o.Store)
	p.Streams = streams.New(o.Config, o.Plan, p.Telemetry.Log)
	p.Telemetry.Publish = p.Streams.PublishEvent
	var err error
	p.Lookback, err = lookback.Open(lookback.Options{
		Config: o.Config, MaxBytes: o.Plan.Limits.Results, Store: o.Store, Disk: o.Disk, Link: p.Link, Telemetry: p.Telemetry,
	})
	if err != nil {
		return nil, err
	}
	p.Server = server.New(server.Options{
		Config: o.Config, Link: p.Link, Streams: p.Streams, Telemetry: p.Telemetry, Cores: o.Cores,
		Sinks: []server.Sink{p.Telemetry, p.Lookback, asking.NewSampler(o.Config, p.Streams)},
	})
	kit := new(*o.Kit)
	kit.Stop = ctx.Done()
	kit.Progress = p.Telemetry.Health.ModelProgress
	hook, err := webhook.Open(o.Config, p.Telemetry.Audit.Events(), p.Telemetry.Log) // before the learner's first event
	if err != nil {
		return nil, err
	}
	err = fault.Catch(func() (err error) {
		p.Learner, err = learner.Load(ctx, learner.Options{
			Config: o.Config, Rows: o.Rows, HeldOut: o.HeldOut,
			Origin: o.Origin, Kit: kit, Store: o.Store, Disk: o.Disk, Link: p.Link, Streams: p.Streams, Telemetry: p.Telemetry,
			FlushResults: p.Lookback.Flush,
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	f := &Feed{parts: p, kit: kit, folder: o.Folder, webhook: hook}
	f.startMeasuring(o.HeldOut)
	return f, nil
}

// Run returns when ctx ends and the feed has drained, or with an error if it cannot start or go on.
func (f *Feed) Run(ctx context.Context, conn *jetstream.Conn, newDelivery func(Parts) Delivery) error {
	delivery := newDelivery(f.parts)
	f.delivery.Store(&delivery)
	f.parts.Lookback.Attach(conn)
	if err := f.begin(ctx, conn, delivery); err != nil || ctx.Err() != nil {
		return err
	}
	input := f.parts.Streams.Get().Input
	f.parts.Telemetry.Log.Info("attached", "stream", input.Name, "subjects", input.Subjects(), "results", f.parts.Config.Output.Subject)

	defer f.startChores(ctx)()
	// The learner goes on after ctx, until it has taken all that the server has answered. If it ends first, the server stops.
	serving, stopServing := context.WithCancel(ctx)
	learning, stopLearning := context.WithCancel(context.WithoutCancel(ctx))
	var loops errgroup.Group
	loops.Go(func() error {
		defer stopLearning()
		return fault.Catch(func() error { return f.serve(serving, delivery) })
	})
	loops.Go(func() error {
		defer stopServing()
		return fault.Catch(func() error { return delivery.Learn(learning) })
	})
	return loops.Wait()
}

// begin tries until it succeeds, is refused, or ctx ends.
func (f *Feed) begin(ctx context.Context, conn *jetstream.Conn, delivery Delivery) error {
	err := pace.Retry(ctx, pace.RetryEvery, func() error {
		err := f.parts.Streams.Attach(ctx, conn)
		if err == nil {
			err = conn.Explain(fault.Catch(func() error { return delivery.Begin(ctx) }))
		}
		if errors.Is(err, jetstream.ErrRefused) || fault.IsFatal(err) {
			return pace.Final(err)
		}
		return err
	}, f.ReportOutage)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // It was told to stop.
	}
	return err
}

// serve attaches again after each error. A refusal ends it only if the feed has never worked.
func (f *Feed) serve(ctx context.Context, delivery Delivery) error {
	hasWorked := false
	working := func() {
		hasWorked = true
		f.parts.Telemetry.Health.Report(telemetry.Serving, nil)
	}
	isAttached := true
	err := pace.Retry(ctx, pace.RetryEvery, func() error {
		if !isAttached {
			if err := f.parts.Streams.Reattach(ctx); err != nil {
				return err
			}
		}
		isAttached = false
		err := f.parts.Streams.Get().Conn.Explain(delivery.Serve(ctx, working))
		if fault.IsFatal(err) || !hasWorked && errors.Is(err, jetstream.ErrRefused) {
			return pace.Final(err)
		}
		return err
	}, f.ReportOutage)
	if ctx.Err() != nil && !fault.IsFatal(err) {
		return nil
	}
	return err
}

// ReportOutage records what keeps the feed from serving.
func (f *Feed) ReportOutage(err error) { f.parts.Telemetry.Health.Report(telemetry.Serving, err) }

// startChores starts what runs beside the two loops, and returns a function that stops it.
func (f *Feed) startChores(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t := f.parts.Telemetry
	var chores sync.WaitGroup
	chores.Go(func() { t.History.Keep(ctx, func(err error) { t.Health.Report("keeping the history", err) }) })
	chores.Go(func() { f.parts.Lookback.Keep(ctx, f.Streams().Conn) })
	chores.Go(func() { f.gauge.Keep(ctx, t.History) })
	chores.Go(func() { f.watchUnread(ctx) })
	chores.Go(func() { f.keepForgetting(ctx) })
	chores.Go(func() { f.leaveRetiredInput(ctx) })
	chores.Go(func() { f.webhook.Run(ctx) })
	return func() {
		cancel()
		chores.Wait()
	}
}

// Close returns when no request uses the feed's models any more.
func (f *Feed) Close() { f.parts.Server.Close() }
