// Package embedded runs a NATS server inside the process.
package embedded

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// MaxPayload is the largest message that the embedded server takes.
const MaxPayload = 8 << 20

// Options configure the embedded server.
type Options struct {
	Listen, Dir, Token string
	SyncEvery          time.Duration // 0 syncs every write
	TLS                *tls.Config
	Log                *slog.Logger
}

// A Server is a NATS server in this process, with JetStream on disk.
type Server struct {
	options *server.Options
	log     *serverLog
	running atomic.Pointer[server.Server]

	restarting sync.Mutex
}

// Start returns once the server takes connections.
func Start(o Options) (*Server, error) {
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
	e := &Server{log: &serverLog{log: o.Log.With("part", "nats-server"), fatal: make(chan error, 1)}, options: &server.Options{
		ServerName: "labeltide", Host: host, Port: port, Authorization: o.Token, TLSConfig: o.TLS, TLSTimeout: 5, MaxPayload: MaxPayload,
		JetStream: true, StoreDir: o.Dir, SyncAlways: o.SyncEvery == 0, SyncInterval: o.SyncEvery,
		// The server would set each stream's limit against the disk that is free now, though few streams ever fill.
		JetStreamMaxStore: math.MaxInt64 / 2, JetStreamMaxMemory: -1,
		NoSigs: true, DisableJetStreamBanner: true,
	}}
	if e.wasKilled() {
		e.renewIndexes()
	}
	return e, e.start()
}

func (e *Server) start() error {
	s, err := server.NewServer(e.options.Clone())
	if err != nil {
		return err
	}
	s.SetLogger(e.log, false, false)
	s.Start()
	for !s.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-e.log.fatal:
			s.Shutdown()
			return err
		default:
		}
	}
	e.options.Port = s.Addr().(*net.TCPAddr).Port
	e.running.Store(s)
	e.noteRunning()
	return nil
}

// URL is where clients reach it.
func (e *Server) URL() string { return e.running.Load().ClientURL() }

// InProcessConn implements nats.InProcessConnProvider.
func (e *Server) InProcessConn() (net.Conn, error) { return e.running.Load().InProcessConn() }

// Failed reports whether a write has failed. The server then stores nothing more until it is restarted.
func (e *Server) Failed() bool { return e.log.failed.Load() }

// Restart keeps the port.
func (e *Server) Restart() error {
	e.restarting.Lock()
	defer e.restarting.Unlock()
	e.shutDown()
	return e.startAgain()
}

func (e *Server) startAgain() error {
	e.log.failed.Store(false)
	err := e.start()
	if err != nil {
		e.log.failed.Store(true)
	}
	return err
}

// Close returns when the server has stopped.
func (e *Server) Close() {
	e.restarting.Lock()
	defer e.restarting.Unlock()
	e.shutDown()
}

func (e *Server) shutDown() {
	e.noteStopped()
	e.running.Load().Shutdown()
	e.running.Load().WaitForShutdown()
}

type serverLog struct {
	log    *slog.Logger
	fatal  chan error
	failed atomic.Bool
}

var failedWrite = regexp.MustCompile(`(?i)critical write error|no space left|quota exceeded|will be DISABLED`)

func (l *serverLog) note(level slog.Level, message string) {
	l.log.Log(context.Background(), level, message)
	if failedWrite.MatchString(message) {
		l.failed.Store(true)
	}
}

func (*serverLog) Tracef(string, ...any)  {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Noticef(string, ...any) {}

func (l *serverLog) Warnf(format string, v ...any) { l.note(slog.LevelWarn, fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any) {
	l.note(slog.LevelError, fmt.Sprintf(format, v...))
}

// Fatalf is how the server reports that it cannot start.
func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
