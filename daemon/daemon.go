// Package daemon runs feeds: from NATS in Serve, and from files in Classify and Evaluate.
package daemon

import (
	"cmp"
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
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/errgroup"

	"labeltide/daemon/config"
	"labeltide/hub"
	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/learn/method"
	"labeltide/state"
)

// Version is set by the linker.
var Version = "0.1.0-dev"

// Options are what Serve needs beside the config.
type Options struct {
	Log *slog.Logger
	Hub *hub.Client // by default, as the environment says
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
	log      *slog.Logger
	token    string
	workshop Workshop
	metrics  *metrics
	feeds    []*feed
	began    time.Time
}

// Serve runs the feeds until ctx ends, then drains them and takes their checkpoints.
func Serve(ctx context.Context, cfg *config.Config, options Options) (err error) {
	store, err := state.Open(cfg.State)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	d := &daemon{Config: cfg, log: options.Log, began: time.Now()}
	// One core is left to NATS and to answering, so that training does not show in latency.
	d.workshop = Workshop{
		Hub: cmp.Or(options.Hub, hub.FromEnvironment()), Device: cfg.Device, Devices: kernels.Devices{Cores: max(1, cores-1)}, Log: d.log,
	}
	defer d.workshop.Close()
	if d.token, err = Token(cfg.State); err != nil {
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
	if ctx.Err() != nil {
		return nil //nolint:nilerr // told to stop
	} else if err != nil {
		return err
	}
	web := &http.Server{Handler: d.routes(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute}
	go web.Serve(listener) //nolint:errcheck // it ends with Close
	defer web.Close()
	if err := addresses.write(cfg.State); err != nil {
		return err
	}
	defer addresses.remove(cfg.State)
	d.log.Info("listening", "http", addresses.HTTP, "nats", addresses.NATS, "state", cfg.State, "version", Version)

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
		var l *learner
		if f.Method == method.AllAtOnce || f.Method == method.Supervised {
			err = fmt.Errorf("the method %s runs on files only: use cst, which learns as records come", f.Method)
		} else if f.kit, err = d.workshop.kit(ctx, f.Feed); err == nil {
			f.log.Info("loading", "device", f.kit.Device.Name(), "because", f.kit.because())
			err = kernels.Guard(func() (err error) {
				l, err = newLearner(ctx, f)
				return err
			})
		}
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
	service, err := d.answerRequests(ctx, conn)
	if err != nil {
		return err
	}
	defer service.Stop() //nolint:errcheck // the connection closes next
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		select {
		case err := <-d.workshop.Devices.Failed():
			return fmt.Errorf("%w; nothing is lost, and the next start resumes from the last checkpoint", err)
		case <-ctx.Done():
			return nil
		}
	})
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
func (d *daemon) answerRequests(ctx context.Context, conn *ingest.Conn) (micro.Service, error) {
	service, err := micro.AddService(conn.Conn, micro.Config{Name: "labeltide", Version: Version, Description: "Labels texts"})
	for _, f := range d.feeds {
		if err != nil {
			break
		}
		err = service.AddEndpoint(f.Name, micro.HandlerFunc(func(request micro.Request) {
			reply, err := f.classify(ctx, nats.Header(request.Headers()), request.Data())
			if err == nil && len(reply) > conn.MaxBody() {
				err = errors.New("the reply would exceed the server's limit on a message: send fewer records")
			}
			// A requester that has gone away needs no answer.
			if err != nil {
				_ = request.Error(strconv.Itoa(statusOf(err)), err.Error(), errorBody(err))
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
