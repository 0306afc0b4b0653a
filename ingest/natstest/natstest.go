// Package natstest runs a real NATS server for tests, in the part of a user's.
package natstest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Check ends the test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Eventually waits for a condition that real servers bring about. Its limit is far beyond what they need.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for began := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			tb.Fatal("gave up waiting until " + what)
		}
	}
}

// A Server has JetStream on disk, and keeps its port across restarts.
type Server struct {
	URL string

	tb      testing.TB
	options *server.Options
	running *server.Server
}

// Start starts a server on loopback, with more lines for its config file.
func Start(tb testing.TB, config string) *Server {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "nats.conf")
	Check(tb, os.WriteFile(path, []byte(config+"\n"), 0o600))
	options, err := server.ProcessConfigFile(path)
	Check(tb, err)
	options.Host, options.Port, options.NoSigs, options.NoLog = "127.0.0.1", server.RANDOM_PORT, true, true
	options.JetStream, options.StoreDir, options.JetStreamMaxStore, options.JetStreamMaxMemory = true, tb.TempDir(), 1<<40, 1<<30
	s := &Server{tb: tb, options: options}
	s.Resume()
	s.URL, options.Port = s.running.ClientURL(), s.running.Addr().(*net.TCPAddr).Port
	tb.Cleanup(s.Stop)
	return s
}

// Resume starts a server that was stopped.
func (s *Server) Resume() {
	var err error
	s.running, err = server.NewServer(s.options.Clone())
	Check(s.tb, err)
	s.running.Start()
	if !s.running.ReadyForConnections(time.Minute) {
		s.tb.Fatal("the NATS server did not start")
	}
}

// Stop shuts the server down.
func (s *Server) Stop() {
	s.running.Shutdown()
	s.running.WaitForShutdown()
}

// A Client is a user's program.
type Client struct {
	jetstream.JetStream
	tb testing.TB
}

// Connect returns a client that lasts as long as the test.
func Connect(tb testing.TB, url string, options ...nats.Option) *Client {
	tb.Helper()
	conn, err := nats.Connect(url, append(options, nats.ReconnectWait(20*time.Millisecond), nats.MaxReconnects(-1))...)
	Check(tb, err)
	tb.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	Check(tb, err)
	return &Client{js, tb}
}

// Send publishes messages one by one, each confirmed.
func (c *Client) Send(subject string, bodies ...string) {
	c.tb.Helper()
	for _, body := range bodies {
		_, err := c.Publish(context.Background(), subject, []byte(body))
		Check(c.tb, err)
	}
}

// Make makes a stream.
func (c *Client) Make(config jetstream.StreamConfig) jetstream.Stream {
	c.tb.Helper()
	stream, err := c.CreateStream(context.Background(), config)
	Check(c.tb, err)
	return stream
}

// Info describes a stream.
func (c *Client) Info(name string) *jetstream.StreamInfo {
	c.tb.Helper()
	stream, err := c.Stream(context.Background(), name)
	Check(c.tb, err)
	return stream.CachedInfo()
}

// A Line is one line of JSON from a message.
type Line struct {
	Subject, MessageID string
	Fields             map[string]any
}

// Get returns a field as text.
func (l Line) Get(name string) string { return fmt.Sprint(l.Fields[name]) }

// Lines waits until a stream holds at least n lines, and returns all that it holds.
func (c *Client) Lines(name string, n int) (lines []Line) {
	c.tb.Helper()
	stream, err := c.Stream(context.Background(), name)
	Check(c.tb, err)
	next := uint64(1)
	Eventually(c.tb, fmt.Sprint(name, " has ", n, " lines"), func() bool {
		for {
			message, err := stream.GetMsg(context.Background(), next, jetstream.WithGetMsgSubject(">"))
			if err != nil {
				return len(lines) >= n
			}
			for text := range strings.Lines(string(message.Data)) {
				line := Line{Subject: message.Subject, MessageID: message.Header.Get(jetstream.MsgIDHeader)}
				Check(c.tb, json.Unmarshal([]byte(text), &line.Fields))
				lines = append(lines, line)
			}
			next = message.Sequence + 1
		}
	})
	return lines
}

// Column lists one field of some lines, with spaces between.
func Column(lines []Line, name string) string {
	values := make([]string, len(lines))
	for i, line := range lines {
		values[i] = line.Get(name)
	}
	return strings.Join(values, " ")
}
