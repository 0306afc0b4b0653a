// Package daemon runs feeds: from NATS in Serve, and from files in Classify and Evaluate.
package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"labeltide/daemon/config"
	"labeltide/hub"
	"labeltide/ingest"
	"labeltide/kernels/devicepool"
	"labeltide/state"
)

// Version is set by the linker.
var Version = "0.1.0-dev"

// Options are what Serve needs beside the config.
type Options struct {
	Log *slog.Logger
	Hub *hub.Client // by default, as the environment says
	// Whenever Reload delivers, the feeds follow what Config returns.
	Reload <-chan os.Signal
	Config func() (*config.Config, error)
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
	store    *state.Store
	embedded *ingest.Embedded // or nil
	disk     disk

	runners       map[string]*runner
	running       atomic.Pointer[[]*feed] // theirs, for any goroutine
	ended         chan struct{}           // a runner has
	failedReloads atomic.Uint64
	began         time.Time
}

// Serve runs the feeds until ctx ends, then drains them and takes their checkpoints.
func Serve(ctx context.Context, cfg *config.Config, options Options) (err error) {
	store, err := state.Open(cfg.State)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	d := &daemon{Config: cfg, log: options.Log, store: store, began: time.Now(), runners: map[string]*runner{}, ended: make(chan struct{}, 1)}
	d.metrics, d.disk.turns = newMetrics(d), make(chan struct{}, 2)
	// One core is left to NATS and to answering, so that training does not show in latency.
	d.workshop = Workshop{
		Hub: cmp.Or(options.Hub, hub.FromEnvironment()), Device: cfg.Device, Devices: devicepool.Pool{Cores: max(1, cores-1)}, Log: d.log,
	}
	defer d.workshop.Close()
	if d.token, err = Token(cfg.State); err != nil {
		return err
	}
	if limit := cfg.StateLimit(); limit > 0 {
		store.Limit(limit)
	}
	secure, err := cfg.TLS()
	if err != nil {
		return fmt.Errorf("tls_cert and tls_key: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	defer listener.Close()
	addresses := Addresses{HTTP: listener.Addr().String()}
	if secure != nil {
		listener, addresses.Certificate = tls.NewListener(listener, secure), secure.Certificates[0].Certificate[0]
	}

	// After a crash the embedded server checks its files, which takes longer than loading the models.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	started := make(chan error)
	go func() {
		err := d.startEmbedded(secure)
		if err != nil {
			giveUp()
		}
		started <- err
	}()
	loadErr := d.loadFeeds(ctx)
	natsErr := <-started
	var connectOptions []nats.Option
	if d.embedded != nil {
		defer d.embedded.Close()
		addresses.NATS, connectOptions = d.embedded.URL(), []nats.Option{nats.InProcessServer(d.embedded), nats.Token(d.token)}
	}
	defer func() { err = errors.Join(err, d.stopFeeds()) }()
	if ctx.Err() != nil {
		return natsErr
	} else if loadErr != nil {
		return loadErr
	}
	web := &http.Server{Handler: d.routes(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute}
	web.MaxHeaderBytes, web.ErrorLog = 64<<10, slog.NewLogLogger(d.log.Handler(), slog.LevelWarn)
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
	err = d.run(ctx, conn, options)
	d.notify(systemd.SdNotifyStopping)
	defer d.log.Info("stopped")
	return errors.Join(err, d.stopFeeds())
}

func (d *daemon) startEmbedded(secure *tls.Config) error {
	if d.NATS.URL != "" {
		return nil
	}
	server, err := ingest.StartEmbedded(ingest.EmbeddedOptions{
		Listen: d.NATS.Listen, Dir: filepath.Join(d.State, "nats"), Token: d.token, SyncEvery: d.NATS.SyncEvery.Duration, TLS: secure, Log: d.log,
	})
	if err != nil {
		return fmt.Errorf("starting the embedded NATS server (see --nats-listen and --nats-url): %w", err)
	}
	d.embedded = server
	return nil
}

func (d *daemon) loadFeeds(ctx context.Context) error {
	defer d.extendWhile("loading models")()
	for _, name := range d.FeedNames() {
		r, err := d.prepare(ctx, d.Config, name)
		if err == nil {
			err = d.load(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *daemon) stopFeeds() error {
	runners := slices.Collect(maps.Values(d.runners))
	clear(d.runners)
	err := stop(runners...)
	for _, r := range runners {
		r.gate.close()
	}
	return err
}

// connect tries until it succeeds, is refused, or ctx ends.
func (d *daemon) connect(ctx context.Context, options []nats.Option) (*ingest.Conn, error) {
	for {
		conn, err := ingest.Connect(d.NATS.Remote, d.log, options...)
		if err == nil || errors.Is(err, ingest.ErrRefused) {
			return conn, err
		}
		for _, f := range d.feeds() {
			f.report("serving", err)
		}
		d.notify("STATUS=waiting for NATS")
		if !sleep(ctx, time.Second) {
			return nil, nil //nolint:nilnil // told to stop
		}
	}
}

// run returns when ctx ends, or a feed or a GPU does.
func (d *daemon) run(ctx context.Context, conn *ingest.Conn, options Options) error {
	service, err := d.answerRequests(ctx, conn)
	if err != nil {
		return err
	}
	defer func() { _ = service.Stop() }() // The connection closes next.
	for _, r := range d.runners {
		d.start(r, conn)
	}
	watching, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	failed := make(chan error, 1)
	helpers.Go(func() { d.watch(watching) })
	helpers.Go(func() { d.guardDisk(watching) })
	helpers.Go(func() {
		if err := d.announce(watching, conn, options.Beside); err != nil {
			failed <- err
		}
	})
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case err := <-d.workshop.Devices.Failed():
			return fmt.Errorf("%w; nothing is lost, and the next start resumes from the last checkpoint", err)
		case <-d.ended:
			if slices.ContainsFunc(slices.Collect(maps.Values(d.runners)), (*runner).hasEnded) {
				return nil
			}
		case <-options.Reload:
			if service, err = d.follow(ctx, conn, options.Config, service); err != nil {
				return err
			}
		}
	}
}

// announce waits until every feed serves.
func (d *daemon) announce(ctx context.Context, conn *ingest.Conn, beside func(context.Context, *ingest.Conn) error) error {
	for slices.ContainsFunc(d.feeds(), func(f *feed) bool { return !f.serves() }) {
		if !sleep(ctx, 10*time.Millisecond) {
			return nil
		}
	}
	d.log.Info("ready")
	if d.notify(systemd.SdNotifyReady, "STATUS=serving"); beside == nil {
		return nil
	}
	return beside(ctx, conn)
}

// follow reloads the config. It returns the service that answers for the feeds afterwards.
func (d *daemon) follow(ctx context.Context, conn *ingest.Conn, load func() (*config.Config, error), service micro.Service) (micro.Service, error) {
	d.notify(systemd.SdNotifyReloading, systemd.SdNotifyMonotonicUsec())
	done, status := d.extendWhile("reloading"), "serving"
	defer func() {
		done()
		d.notify(systemd.SdNotifyReady, "STATUS="+status)
	}()
	next, problem := load()
	var fatal error
	if problem == nil {
		problem, fatal = d.reload(ctx, conn, next)
	}
	if problem != nil {
		d.failedReloads.Add(1)
		d.log.Error("the new config was not taken, and the old one runs on", "cause", problem)
		status = "serving the old config: " + strings.ReplaceAll(problem.Error(), "\n", "; ")
	}
	if fatal != nil || ctx.Err() != nil {
		return service, fatal
	}
	// An endpoint cannot be taken away, so a new service joins the queue group before the old one leaves it.
	replacement, err := d.answerRequests(ctx, conn)
	if err != nil {
		d.log.Error("requests over NATS may go unanswered until the next reload", "cause", err)
	}
	if replacement == nil {
		return service, nil
	}
	_ = service.Stop()
	return replacement, nil
}
