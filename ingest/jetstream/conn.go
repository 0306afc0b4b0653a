// Package jetstream reads and writes the streams of a NATS server, in order and across crashes.
package jetstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// Remote says how to reach a user's NATS server.
type Remote struct {
	URL         string `toml:"url"`         // or several, with commas
	Credentials string `toml:"credentials"` // a .creds file
	NKey        string `toml:"nkey"`        // a seed file
	TLSCA       string `toml:"tls_ca"`
	TLSCert     string `toml:"tls_cert"`
	TLSKey      string `toml:"tls_key"`
	Domain      string `toml:"domain"`   // of JetStream
	Replicas    int    `toml:"replicas"` // of the streams that labeltide makes
}

// ErrRefused marks a failure that waiting will not mend, such as a missing permission.
var ErrRefused = errors.New("refused")

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }
func (r refusal) Unwrap() error      { return r.error }

// Refusal is fmt.Errorf for an error that is ErrRefused.
func Refusal(format string, v ...any) error { return refusal{fmt.Errorf(format, v...)} }

const (
	// RequestTimeout bounds each request to JetStream.
	RequestTimeout = 10 * time.Second
	// quickTimeout bounds one that a cluster may have sent to a server that is down, and that is better tried again.
	quickTimeout = 3 * time.Second
)

// A Conn is a connection that reconnects for as long as the server is away.
type Conn struct {
	*nats.Conn
	js       natsjs.JetStream
	log      *slog.Logger
	replicas int
	shared   bool

	making sync.Mutex // The server would let two requests at once make two streams on one subject.
	// replacing keeps an Outlet from seeing the room that Replace has made for itself.
	replacing sync.RWMutex

	mu       sync.Mutex
	denial   error // the last permission that the server refused
	deniedAt time.Time
}

// Connect makes one attempt to connect.
func Connect(remote Remote, log *slog.Logger, options ...nats.Option) (*Conn, error) {
	c := &Conn{log: log, replicas: remote.Replicas}
	identity, err := remote.identityOptions()
	if err != nil {
		return nil, err
	}
	options = slices.Concat(options, c.reconnectOptions(), identity)
	if err := checkOptions(options); err != nil {
		return nil, err
	}
	c.Conn, err = nats.Connect(remote.URL, options...)
	if err != nil {
		return nil, connectError(err)
	}
	c.shared = remote.Replicas > 0 || c.ConnectedClusterName() != ""
	c.js, err = openJetStream(c.Conn, remote.Domain)
	if err != nil {
		c.Close()
		return nil, Refusal("%w", err)
	}
	return c, nil
}

// reconnectOptions keep a connection trying for ever, and log what happens to it.
func (c *Conn) reconnectOptions() []nats.Option {
	return []nats.Option{
		nats.MaxReconnects(-1),
		nats.ReconnectWait(500 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(20 * time.Second),
		nats.ReconnectBufSize(-1), // While the server is away, publishing fails at once.
		nats.ErrorHandler(c.asyncError),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				c.log.Warn("NATS is away; reconnecting", "cause", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { c.log.Info("NATS is back") }),
	}
}

// identityOptions say who the client is, and which server it trusts.
func (r *Remote) identityOptions() ([]nats.Option, error) {
	options := []nats.Option{nats.Name("labeltide")}
	if r.Credentials != "" {
		options = append(options, nats.UserCredentials(r.Credentials))
	}
	if r.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(r.NKey)
		if err != nil {
			return nil, Refusal("reading the NKey seed: %w", err)
		}
		options = append(options, option)
	}
	if r.TLSCA != "" {
		options = append(options, nats.RootCAs(r.TLSCA))
	}
	if r.TLSCert != "" {
		options = append(options, nats.ClientCert(r.TLSCert, r.TLSKey))
	}
	return options, nil
}

// checkOptions tries the options before connecting, to tell a file that cannot be read from a server that is away.
func checkOptions(options []nats.Option) error {
	trial := nats.GetDefaultOptions()
	for _, option := range options {
		if err := option(&trial); err != nil {
			return Refusal("%w", err)
		}
	}
	return nil
}

func openJetStream(conn *nats.Conn, domain string) (natsjs.JetStream, error) {
	options := []natsjs.JetStreamOpt{
		natsjs.WithDefaultTimeout(RequestTimeout),
		natsjs.WithPublishAsyncTimeout(RequestTimeout),
		natsjs.WithPublishAsyncMaxPending(1 << 20), // Store has its own bound.
	}
	if domain == "" {
		return natsjs.New(conn, options...)
	}
	return natsjs.NewWithDomain(conn, domain, options...)
}

func connectError(err error) error {
	text := strings.ToLower(err.Error())
	if strings.HasPrefix(text, "parse ") { // It quotes the URL, which may hold a password.
		return Refusal("the NATS URL is not of the form nats://HOST:PORT")
	}
	if isAboutIdentity(err) {
		return Refusal("connecting to NATS: %w", err)
	}
	return fmt.Errorf("connecting to NATS: %w", err)
}

// isAboutIdentity reports whether one side would not accept the other. Many such errors can be told only by their text.
func isAboutIdentity(err error) bool {
	var certificate *tls.CertificateVerificationError
	if errors.As(err, &certificate) || errors.Is(err, nats.ErrSecureConnWanted) {
		return true
	}
	text := strings.ToLower(err.Error())
	signs := []string{"tls:", "authorization violation", "authentication", "nkey"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}

func (c *Conn) asyncError(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrPermissionViolation) {
		c.mu.Lock()
		c.denial = err
		c.deniedAt = time.Now()
		c.mu.Unlock()
	}
	c.log.Error("NATS reported an error", "cause", err)
}

// Denied returns the last permission that the server refused since a time, or nil.
func (c *Conn) Denied(since time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deniedAt.Before(since) {
		return nil
	}
	return Refusal("this NATS user lacks a permission: %w", c.denial)
}

// Explain finds the cause of a failed request. The server answers a forbidden one with silence, and reports the
// missing permission on the side.
func (c *Conn) Explain(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrTimeout), errors.Is(err, natsjs.ErrAsyncPublishTimeout):
		if denial := c.Denied(time.Now().Add(-2 * RequestTimeout)); denial != nil {
			return denial
		}
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, natsjs.ErrJetStreamNotEnabled):
		return fmt.Errorf("JetStream does not answer: is it enabled, and is the domain right? (%w)", err)
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		return errors.New("NATS is away")
	}
	return err
}

// IsShared reports whether other daemons may run the same feeds: on a cluster, or with a count of replicas.
func (c *Conn) IsShared() bool { return c.shared }

// JetStream is the library's client, for what is not a stream.
func (c *Conn) JetStream() natsjs.JetStream { return c.js }

// Replicas is the configured number of copies, or 0.
func (c *Conn) Replicas() int { return c.replicas }
