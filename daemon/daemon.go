// Package daemon runs feeds: from NATS in Serve, and from files in Classify and Evaluate.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/errgroup"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/state"
)

// Version is set by the linker.
var Version = "0.1.0-dev"

// Options are what Serve needs beside the config.
type Options struct {
	Log *slog.Logger
	// Beside, if set, runs once every feed is ready, on the daemon's connection. Its error stops the daemon.
	Beside func(ctx context.Context, conn *ingest.Conn) error
}

// cores is how many the process was given, before Tune.
var cores = runtime.GOMAXPROCS(0)

// Tune sets the Go runtime up for a process that serves.
func Tune() {
	// While training and the collector hold all of Go's processors, a goroutine with a message to answer waits out their
	// 10 ms. With a spare one it wakes a thread, which the kernel lets in at once.
	runtime.GOMAXPROCS(cores + 1)
	if os.Getenv("GOGC") == "" { // Most of the heap is tables without pointers, which cost a collection nothing.
		debug.SetGCPercent(30)
	}
}

type daemon struct {
	*config.Config
	log     *slog.Logger
	token   string
	device  kernels.Device
	metrics *metrics
	feeds   []*feed
	began   time.Time
}

// Serve runs the feeds until ctx ends, then drains them and takes their checkpoints.
func Serve(ctx context.Context, cfg *config.Config, options Options) (err error) {
	store, err := state.Open(cfg.State)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	d := &daemon{Config: cfg, log: options.Log, began: time.Now()}
	if d.token, err = Token(cfg.State); err != nil {
		return err
	}
	// One core is left to NATS and to answering, so that training does not show in latency.
	if d.device, err = kernels.Open(cfg.Device, max(1, cores-1)); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	defer listener.Close()
	addresses := Addresses{HTTP: listener.Addr().String()}

	var connectOptions []nats.Option
	if cfg.NATS.URL == "" {
		server, err := ingest.StartEmbedded(ingest.EmbeddedOptions{
			Listen: cfg.NATS.Listen, Dir: filepath.Join(cfg.State, "nats"), Token: d.token,
			SyncEvery: cfg.NATS.SyncEvery.Duration, Log: d.log,
		})
		if err != nil {
			return fmt.Errorf("starting the embedded NATS server (see --nats-listen and --nats-url): %w", err)
		}
		defer server.WaitForShutdown()
		defer server.Shutdown()
		addresses.NATS, connectOptions = server.ClientURL(), []nats.Option{nats.InProcessServer(server), nats.Token(d.token)}
	}

	learners, err := d.loadFeeds(ctx, store)
	if err != nil {
		return err
	}
	web := &http.Server{Handler: d.routes(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute}
	go web.Serve(listener) //nolint:errcheck // it ends with Close
	defer web.Close()
	if err := addresses.write(cfg.State); err != nil {
		return err
	}
	defer addresses.remove(cfg.State)
	d.log.Info("listening", "http", addresses.HTTP, "nats", addresses.NATS, "state", cfg.State, "device", d.device.Name(), "version", Version)

	conn, err := d.connect(ctx, connectOptions)
	if conn == nil {
		return err
	}
	defer conn.Close()
	defer conn.FlushTimeout(time.Second) //nolint:errcheck // a lost acknowledgement only repeats a result
	return d.run(ctx, conn, learners, options.Beside)
}

func (d *daemon) loadFeeds(ctx context.Context, store *state.Store) (learners []*learner, err error) {
	d.metrics = newMetrics(d)
	for _, name := range d.FeedNames() {
		f := &feed{
			Feed: d.Feeds[name], log: d.log.With("feed", name), metrics: d.metrics.feed(name),
			store: store.Feed(name), control: make(chan func(*learner)),
			queue: ingest.NewQueue[served](d.Feeds[name].Lead), problems: map[string]string{"serving": starting},
		}
		l, err := newLearner(ctx, f, d.device)
		if err != nil {
			return nil, fmt.Errorf("feed %s: %w", name, err)
		}
		d.feeds, learners = append(d.feeds, f), append(learners, l)
	}
	return learners, nil
}

// connect tries until it succeeds, is refused, or ctx ends.
func (d *daemon) connect(ctx context.Context, options []nats.Option) (*ingest.Conn, error) {
	for {
		conn, err := ingest.Connect(d.NATS.Remote, d.log, options...)
		if err == nil || errors.Is(err, ingest.ErrRefused) {
			return conn, err
		}
		for _, f := range d.feeds {
			f.report("serving", err)
		}
		if !sleep(ctx, time.Second) {
			return nil, nil //nolint:nilnil // told to stop
		}
	}
}

func (d *daemon) run(ctx context.Context, conn *ingest.Conn, learners []*learner, beside func(context.Context, *ingest.Conn) error) error {
	service, err := d.answerRequests(conn)
	if err != nil {
		return err
	}
	defer service.Stop() //nolint:errcheck // the connection closes next
	group, ctx := errgroup.WithContext(ctx)
	for i, f := range d.feeds {
		f.conn, f.peers = conn, d.feeds
		group.Go(func() error {
			if err := f.run(ctx, learners[i]); err != nil {
				return fmt.Errorf("feed %s: %w", f.Name, err)
			}
			return nil
		})
	}
	group.Go(func() error {
		for d.problems() != nil {
			if !sleep(ctx, 10*time.Millisecond) {
				return nil
			}
		}
		if d.log.Info("ready"); beside == nil {
			return nil
		}
		return beside(ctx, conn)
	})
	defer d.log.Info("stopped")
	return group.Wait()
}

// answerRequests offers each feed as an endpoint of a NATS micro service.
func (d *daemon) answerRequests(conn *ingest.Conn) (micro.Service, error) {
	service, err := micro.AddService(conn.Conn, micro.Config{Name: "labeltide", Version: Version, Description: "Labels texts"})
	for _, f := range d.feeds {
		if err != nil {
			break
		}
		err = service.AddEndpoint(f.Name, micro.HandlerFunc(func(request micro.Request) {
			reply, err := f.classify(nats.Header(request.Headers()), request.Data())
			if err == nil && len(reply) > conn.MaxBody() {
				err = errors.New("the reply would exceed the server's limit on a message: send fewer records")
			}
			// A requester that has gone away needs no answer.
			if err != nil {
				_ = request.Error("400", err.Error(), errorBody(err))
			} else {
				_ = request.Respond(reply)
			}
		}), micro.WithEndpointSubject(f.Subjects.Classify))
	}
	if err == nil && conn.Flush() == nil {
		time.Sleep(10 * time.Millisecond) // The server's refusals reach us on another goroutine.
		err = conn.Denied(d.began)
	}
	return service, err
}
