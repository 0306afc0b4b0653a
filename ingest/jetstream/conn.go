// Package jetstream reads and writes the streams of a NATS server, in order and across crashes.
package jetstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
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

// requestTimeout bounds each request to JetStream.
const requestTimeout = 10 * time.Second

// A Conn is a connection that reconnects for as long as the server is away.
type Conn struct {
	*nats.Conn
	js       natsjs.JetStream
	log      *slog.Logger
	replicas int
	shared   bool

	making sync.Mutex // The server would let two requests at once make two streams on one subject.

	mu       sync.Mutex
	denial   error // the last permission that the server refused
	deniedAt time.Time
}

// Connect makes one attempt to connect.
func Connect(remote Remote, log *slog.Logger, options ...nats.Option) (*Conn, error) {
	c := &Conn{log: log, replicas: remote.Replicas}
	options = append(options,
		nats.Name("labeltide"), nats.MaxReconnects(-1), nats.ReconnectWait(500*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(20*time.Second), nats.ReconnectBufSize(-1),
		nats.ErrorHandler(c.asyncError),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("NATS is away; reconnecting", "cause", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("NATS is back") }),
	)
	if remote.Credentials != "" {
		options = append(options, nats.UserCredentials(remote.Credentials))
	}
	if remote.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(remote.NKey)
		if err != nil {
			return nil, Refusal("reading the NKey seed: %w", err)
		}
		options = append(options, option)
	}
	if remote.TLSCA != "" {
		options = append(options, nats.RootCAs(remote.TLSCA))
	}
	if remote.TLSCert != "" {
		options = append(options, nats.ClientCert(remote.TLSCert, remote.TLSKey))
	}
	settings := nats.GetDefaultOptions()
	for _, option := range options {
		if err := option(&settings); err != nil {
			return nil, Refusal("%w", err)
		}
	}

	var err error
	if c.Conn, err = nats.Connect(remote.URL, options...); err != nil {
		return nil, connectError(err)
	}
	c.shared = remote.Replicas > 0 || c.ConnectedClusterName() != ""
	timeouts := []natsjs.JetStreamOpt{
		natsjs.WithDefaultTimeout(requestTimeout), natsjs.WithPublishAsyncTimeout(requestTimeout),
		natsjs.WithPublishAsyncMaxPending(1 << 20), // Publish has its own bound
	}
	if remote.Domain == "" {
		c.js, err = natsjs.New(c.Conn, timeouts...)
	} else {
		c.js, err = natsjs.NewWithDomain(c.Conn, remote.Domain, timeouts...)
	}
	if err != nil {
		c.Close()
		return nil, Refusal("%w", err)
	}
	return c, nil
}

func connectError(err error) error {
	var certificate *tls.CertificateVerificationError
	switch text := strings.ToLower(err.Error()); {
	case strings.HasPrefix(text, "parse "): // It quotes the URL, which may hold a password.
		return Refusal("the NATS URL is not of the form nats://HOST:PORT")
	case errors.As(err, &certificate), errors.Is(err, nats.ErrSecureConnWanted), strings.Contains(text, "tls:"),
		strings.Contains(text, "authorization violation"), strings.Contains(text, "authentication"), strings.Contains(text, "nkey"):
		return Refusal("connecting to NATS: %w", err)
	}
	return fmt.Errorf("connecting to NATS: %w", err)
}

func (c *Conn) asyncError(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrPermissionViolation) {
		c.mu.Lock()
		c.denial, c.deniedAt = err, time.Now()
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
		if denial := c.Denied(time.Now().Add(-2 * requestTimeout)); denial != nil {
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

// IsFull reports whether a stream refused a message for want of room.
func IsFull(err error) bool {
	var api *natsjs.APIError
	return errors.As(err, &api) && strings.Contains(api.Description, "maximum bytes exceeded")
}

// headerRoom is what our headers take of a message, at most.
const headerRoom = 512

// MaxBody is the largest body that the server takes.
func (c *Conn) MaxBody() int { return int(c.MaxPayload()) - headerRoom }

// NewMessage returns a message with an id by which JetStream drops a repeat of it.
func NewMessage(subject, id string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{natsjs.MsgIDHeader: {id}}}
}

// StoreOne publishes a message, and returns its sequence once JetStream has confirmed it.
func (c *Conn) StoreOne(ctx context.Context, message *nats.Msg) (uint64, error) {
	ack, err := c.js.PublishMsg(ctx, message)
	if err != nil {
		return 0, fmt.Errorf("publishing to %s: %w", message.Subject, c.Explain(err))
	}
	return ack.Sequence, nil
}

// Store publishes messages, and returns once JetStream has confirmed them all.
func (c *Conn) Store(ctx context.Context, messages ...*nats.Msg) error {
	const inFlight = 1024
	futures := make([]natsjs.PubAckFuture, 0, min(len(messages), inFlight))
	for len(messages) > 0 || len(futures) > 0 {
		for ; len(messages) > 0 && len(futures) < inFlight; messages = messages[1:] {
			future, err := c.js.PublishMsgAsync(messages[0])
			if err != nil {
				return fmt.Errorf("publishing to %s: %w", messages[0].Subject, c.Explain(err))
			}
			futures = append(futures, future)
		}
		for _, future := range futures {
			select {
			case <-future.Ok():
			case err := <-future.Err():
				return fmt.Errorf("publishing to %s: %w", future.Msg().Subject, c.Explain(err))
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		futures = futures[:0]
	}
	return nil
}
