// Package daemon starts, reloads and stops the feeds of one state folder. The packages below it do the work.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/micro"

	"labeltide/daemon/access"
	"labeltide/daemon/config"
	"labeltide/daemon/disk"
	"labeltide/daemon/leftover"
	"labeltide/daemon/models"
	"labeltide/daemon/pace"
	"labeltide/daemon/service"
	"labeltide/daemon/telemetry"
	"labeltide/hub"
	"labeltide/ingest/embedded"
	"labeltide/ingest/jetstream"
	"labeltide/kernels/devicepool"
	"labeltide/learn"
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
	// Beside, if set, runs once the feeds are ready, on the daemon's connection. Its error stops the daemon.
	Beside func(ctx context.Context, conn *jetstream.Conn) error
	// WrapMethod, if set, stands between each engine of a feed and its method. Tests inject faults with it.
	WrapMethod func(feed string, m learn.Method) learn.Method
}

// cores is how many the process was given, before Tune.
var cores = runtime.GOMAXPROCS(0)

// Tune sets the Go runtime up for a process that serves.
func Tune() {
	// While training and the collector hold all of Go's processors, a goroutine with a message to answer waits out their
	// 10 ms. With a spare one it wakes a thread, which the kernel lets in at once.
	runtime.GOMAXPROCS(cores + 1)
	if os.Getenv("GOGC") == "" {
		go paceCollector()
	}
}

type daemon struct {
	// These do not change once the daemon runs.
	config   *config.Config // as at the start; its feeds may have been reloaded since
	options  Options
	log      *slog.Logger
	systemd  service.Manager
	token    string
	store    *state.Store
	disk     *disk.Monitor
	metrics  *telemetry.Metrics
	embedded *embedded.Server // or nil
	conn     *jetstream.Conn
	began    time.Time

	// These belong to the goroutine of Serve. Others reach it through the channels.
	latest   *config.Config // as last reloaded
	pool     models.Pool
	runners  map[string]*runner
	requests micro.Service
	ended    chan struct{} // a runner has
	commands chan func(context.Context)

	// These are for any goroutine.
	roster        atomic.Pointer[[]listing]
	unconfigured  atomic.Pointer[[]*leftover.Feed]
	isReady       atomic.Bool // it has been, once
	failedReloads atomic.Uint64
	forgetting    sync.Mutex
}

// Serve runs the feeds until ctx ends, then drains them and takes their checkpoints. A feed that fails is started again, and
// leaves the others serving. Serve fails if none can start.
func Serve(ctx context.Context, cfg *config.Config, options Options) (err error) {
	d := &daemon{
		config:   cfg,
		latest:   cfg,
		options:  options,
		log:      options.Log,
		systemd:  service.Manager{Log: options.Log},
		began:    time.Now(),
		runners:  map[string]*runner{},
		ended:    make(chan struct{}, 1),
		commands: make(chan func(context.Context)),
	}
	started := sync.OnceFunc(d.systemd.Extend())
	defer started()
	stopped := func() {}
	defer func() { stopped() }()

	if err := d.open(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	web, err := d.listen(ctx)
	if err != nil {
		return err
	}
	defer web.close()
	if err := d.loadBesideNATS(ctx, web); err != nil || ctx.Err() != nil {
		return err
	}
	if err := web.serve(d); err != nil {
		return err
	}
	if err := d.connect(ctx); err != nil || ctx.Err() != nil {
		return err
	}

	err = d.run(ctx, started)
	d.systemd.Stopping()
	stopped = d.systemd.Extend()
	defer d.log.Info("stopped")
	return errors.Join(err, d.stopAll())
}

func (d *daemon) open() (err error) {
	if d.store, err = state.Open(d.config.State); err != nil {
		return err
	}
	if d.token, err = access.Token(d.config.State); err != nil {
		return errors.Join(err, d.store.Close())
	}
	if limit := d.config.StateLimit(); limit > 0 {
		d.store.Limit(limit)
	}
	d.disk = disk.NewMonitor(d.config.State, d.store, d.config.StateLimit(), d.config.NATS.URL == "")
	d.metrics = telemetry.NewMetrics(d)
	d.pool = models.Pool{
		Hub:    cmp.Or(d.options.Hub, hub.FromEnvironment()),
		Device: d.config.Device,
		// One core is left to NATS and to answering, so that training does not show in latency.
		Devices: devicepool.Pool{Cores: max(1, cores-1)},
		Log:     d.log,
	}
	return nil
}

func (d *daemon) close() error {
	err := d.stopAll()
	if d.conn != nil {
		_ = d.conn.FlushTimeout(time.Second) // A lost acknowledgement only repeats a result.
		d.conn.Close()
	}
	if d.embedded != nil {
		d.embedded.Close()
	}
	d.pool.Close()
	return errors.Join(err, d.store.Close())
}

// loadBesideNATS loads the feeds while the embedded server checks its files, which after a crash takes longer.
func (d *daemon) loadBesideNATS(ctx context.Context, web *web) error {
	d.systemd.Status("loading models")
	natsErr := make(chan error, 1)
	go func() { natsErr <- d.startEmbedded(web.tls) }()
	for _, name := range d.config.FeedNames() {
		r := d.newRunner(d.config, name)
		d.runners[name] = r
		if ctx.Err() == nil {
			d.noteFailure(r, d.load(ctx, r))
		}
	}
	d.publishRoster()
	d.findLeftovers()
	d.systemd.Status("starting NATS")
	if err := <-natsErr; err != nil || ctx.Err() != nil {
		return err
	}
	return d.failureToStart()
}

// run returns when ctx ends, a GPU fails, or no feed could start.
func (d *daemon) run(ctx context.Context, started func()) error {
	if err := d.answerOnNATS(ctx); err != nil {
		return err
	}
	defer func() { _ = d.requests.Stop() }() // The connection closes next.
	for _, r := range d.runners {
		d.start(r)
	}
	helping, stopHelping := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer stopHelping()
	besideErr := make(chan error, 1)
	helpers.Go(func() { d.systemd.FeedWatchdog(helping, d.stalledFeed) })
	helpers.Go(func() { d.guardDisk(helping) })
	helpers.Go(func() { d.ageFolder(helping) })
	helpers.Go(func() { d.watchLeftovers(helping) })
	helpers.Go(func() {
		if err := d.announce(helping, started); err != nil {
			besideErr <- err
		}
	})
	d.followShadows(ctx)

	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-besideErr:
			return err
		case err := <-d.pool.Devices.Failed():
			return deviceFailure(err)
		case <-d.ended:
			if err := d.collectEnded(ctx); err != nil {
				return err
			}
		case <-d.nextRetry():
			d.retryFailed(ctx)
		case command := <-d.commands:
			command(ctx)
		case <-d.options.Reload:
			d.reload(ctx)
		}
	}
}

func deviceFailure(err error) error {
	return fmt.Errorf("%w; nothing is lost, and the next start resumes from the last checkpoint", err)
}

// announce waits until some feed serves, and each of the others does or has failed.
func (d *daemon) announce(ctx context.Context, started func()) error {
	if pace.Until(ctx, 10*time.Millisecond, d.hasSettled) != nil {
		return nil //nolint:nilerr // It was told to stop.
	}
	d.isReady.Store(true)
	started()
	d.log.Info("ready")
	d.systemd.Ready("serving")
	if d.options.Beside == nil {
		return nil
	}
	return d.options.Beside(ctx, d.conn)
}
