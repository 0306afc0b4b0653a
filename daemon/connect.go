package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/access"
	"labeltide/daemon/api"
	"labeltide/daemon/pace"
	"labeltide/ingest/embedded"
	"labeltide/ingest/jetstream"
)

// web is the daemon's HTTP server. Its address is taken before anything slow is done.
type web struct {
	dir       string
	tls       *tls.Config // or nil
	listener  net.Listener
	addresses access.Addresses
	server    *http.Server // nil until it serves
}

func (d *daemon) listen(ctx context.Context) (w *web, err error) {
	w = &web{dir: d.config.State}
	if w.tls, err = d.config.TLS(); err != nil {
		return nil, fmt.Errorf("tls_cert and tls_key: %w", err)
	}
	if w.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", d.config.Listen); err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	w.addresses.HTTP = w.listener.Addr().String()
	if w.tls != nil {
		w.listener = tls.NewListener(w.listener, w.tls)
		w.addresses.Certificate = w.tls.Certificates[0].Certificate[0]
	}
	return w, nil
}

func (w *web) serve(d *daemon) error {
	w.server = &http.Server{
		Handler:           api.Handler(view{d}, d.token),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(d.log.Handler(), slog.LevelWarn),
	}
	go w.server.Serve(w.listener) //nolint:errcheck // it ends with Close
	if d.embedded != nil {
		w.addresses.NATS = d.embedded.URL()
	}
	if err := w.addresses.Write(w.dir); err != nil {
		return err
	}
	d.log.Info("listening", "http", w.addresses.HTTP, "nats", w.addresses.NATS, "state", w.dir, "version", Version)
	return nil
}

func (w *web) close() {
	if w.server != nil {
		access.RemoveAddresses(w.dir)
		w.server.Close()
	}
	w.listener.Close()
}

func (d *daemon) startEmbedded(secure *tls.Config) error {
	if d.config.NATS.URL != "" {
		return nil
	}
	server, err := embedded.Start(embedded.Options{
		Listen:    d.config.NATS.Listen,
		Dir:       filepath.Join(d.config.State, "nats"),
		Token:     d.token,
		SyncEvery: d.config.NATS.SyncEvery.Duration,
		TLS:       secure,
		Log:       d.log,
	})
	if err != nil {
		return fmt.Errorf("starting the embedded NATS server (see --nats-listen and --nats-url): %w", err)
	}
	d.embedded = server
	return nil
}

// connect tries until it succeeds, is refused, or ctx ends.
func (d *daemon) connect(ctx context.Context) error {
	var options []nats.Option
	if d.embedded != nil {
		// It is away only for a restart, which is quick.
		options = []nats.Option{nats.InProcessServer(d.embedded), nats.Token(d.token), nats.CustomReconnectDelay(func(int) time.Duration { return 20 * time.Millisecond })}
	}
	err := pace.Retry(ctx, time.Second, func() (err error) {
		d.conn, err = jetstream.Connect(d.config.NATS.Remote, d.log, options...)
		if errors.Is(err, jetstream.ErrRefused) {
			return pace.Final(err)
		}
		return err
	}, func(err error) {
		d.systemd.Status("waiting for NATS")
		for _, f := range d.Feeds() {
			f.ReportOutage(err)
		}
	})
	switch {
	case ctx.Err() != nil:
		return nil //nolint:nilerr // It was told to stop.
	case err != nil || d.embedded == nil:
		return err
	}
	return d.recoverHiddenStreams(ctx)
}

// recoverHiddenStreams makes way for each stream that the embedded server has left out because another has its subjects.
func (d *daemon) recoverHiddenStreams(ctx context.Context) error {
	for {
		hidden, err := d.embedded.Hidden()
		madeWay := false
		for _, subjects := range hidden {
			retired, retireErr := d.conn.RetireOn(ctx, subjects)
			madeWay = madeWay || retired
			err = errors.Join(err, retireErr)
		}
		if err != nil || !madeWay {
			return err
		}
		if err := d.embedded.Restart(); err != nil {
			return err
		}
		d.awaitReconnection(ctx)
	}
}

// awaitReconnection follows a restart of the embedded server.
func (d *daemon) awaitReconnection(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_ = pace.Until(ctx, 10*time.Millisecond, func() bool { return d.conn.FlushTimeout(time.Second) == nil }) // The next request fails otherwise.
}

// answerOnNATS offers the configured feeds. An endpoint cannot be taken away, so a new service joins the queue group before
// the old one leaves it.
func (d *daemon) answerOnNATS(ctx context.Context) error {
	subjects := map[string]string{}
	for name, r := range d.runners {
		subjects[name] = r.config.Subjects.Classify
	}
	replacement, err := api.AnswerOnNATS(ctx, view{d}, d.conn, Version, subjects)
	if replacement == nil {
		return err
	}
	if d.requests != nil {
		_ = d.requests.Stop()
	}
	d.requests = replacement
	return err
}
