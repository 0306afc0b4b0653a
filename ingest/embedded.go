package ingest

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// MaxPayload is the largest message that the embedded server takes.
const MaxPayload = 8 << 20

// EmbeddedOptions configure the embedded server.
type EmbeddedOptions struct {
	Listen, Dir, Token string
	SyncEvery          time.Duration // 0 syncs every write
	Log                *slog.Logger
}

// StartEmbedded starts a NATS server with JetStream on disk, and returns once it takes connections.
func StartEmbedded(o EmbeddedOptions) (*server.Server, error) {
	host, portName, err := net.SplitHostPort(o.Listen)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portName)
	if err != nil {
		return nil, fmt.Errorf("%s: the port is not a number", o.Listen)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	s, err := server.NewServer(&server.Options{
		ServerName: "labeltide", Host: host, Port: port, Authorization: o.Token, MaxPayload: MaxPayload,
		JetStream: true, StoreDir: o.Dir, SyncAlways: o.SyncEvery == 0, SyncInterval: o.SyncEvery,
		// The server would set each stream's limit against the disk that is free now, though few streams ever fill.
		JetStreamMaxStore: math.MaxInt64 / 2, JetStreamMaxMemory: -1,
		NoSigs: true, DisableJetStreamBanner: true,
	})
	if err != nil {
		return nil, err
	}
	log := &serverLog{log: o.Log.With("part", "nats-server"), fatal: make(chan error, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	for !s.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-log.fatal:
			s.Shutdown()
			return nil, err
		default:
		}
	}
	return s, nil
}

type serverLog struct {
	log   *slog.Logger
	fatal chan error
}

func (*serverLog) Tracef(string, ...any)  {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Noticef(string, ...any) {}

func (l *serverLog) Warnf(format string, v ...any)  { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any) { l.log.Error(fmt.Sprintf(format, v...)) }

// Fatalf is how the server reports that it cannot start.
func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
