// Package demo runs the daemon on a small built-in feed.
//
// The sample is invented messages to a bicycle shop, which turn from repairs to deliveries to its app. A language
// model wrote them, and the labels of labelled.csv are model-labelled.
package demo

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon"
	"labeltide/daemon/access"
	"labeltide/daemon/config"
	"labeltide/ingest/jetstream"
)

var (
	//go:embed labelled.csv
	labelled []byte
	//go:embed feed.txt
	texts string
)

const pace = 250 * time.Millisecond

// Run serves the sample in a temporary state folder, prints each result as it arrives, and stays up until ctx ends.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, out io.Writer) (err error) {
	if cfg.State, err = os.MkdirTemp("", "labeltide-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(cfg.State)) }()
	feed := cfg.Feeds[config.DefaultFeed]
	feed.Labelled = config.Paths{filepath.Join(cfg.State, "labelled.csv")}
	feed.AskShare = 0.2
	if err := os.WriteFile(feed.Labelled[0], labelled, 0o600); err != nil {
		return err
	}
	return daemon.Serve(ctx, cfg, daemon.Options{Log: log, Beside: func(ctx context.Context, conn *jetstream.Conn) error {
		if err := play(ctx, conn, feed, cfg.State, out); ctx.Err() == nil {
			return err
		}
		return nil
	}})
}

func play(ctx context.Context, conn *jetstream.Conn, feed *config.Feed, state string, out io.Writer) error {
	results, err := conn.SubscribeSync(feed.Output.Subject)
	if err != nil {
		return err
	}
	show := func(text string) error {
		message, err := results.NextMsgWithContext(ctx)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(message.Data)) {
			var result struct {
				ID, Label  string
				Confidence float64
			}
			if err := json.Unmarshal([]byte(line), &result); err != nil {
				return err
			}
			fmt.Fprintf(out, "%5s  %-8s  %.2f  %s\n", result.ID, result.Label, result.Confidence, text)
		}
		return nil
	}

	link, err := access.DashboardLink(state, false)
	if err != nil {
		return err
	}
	input := feed.InputSubjects()[0]
	fmt.Fprintf(out, "\nPublishing a sample feed to %s, and reading %s.\n\n", input, feed.Output.Subject)
	for text := range strings.Lines(texts) {
		text = strings.TrimSpace(text)
		if err := conn.Store(ctx, &nats.Msg{Subject: input, Data: []byte(text)}); err != nil {
			return err
		}
		if err := show(text); err != nil {
			return err
		}
		time.Sleep(pace)
	}
	fmt.Fprintf(out, "\nThat was the sample. The daemon runs until Ctrl-C. Its dashboard is at\n\n  %[3]s\n\nFrom another terminal, try:\n\n"+
		"  echo 'The new saddle is wonderful' | %[1]s send --state %[2]s -\n  %[1]s status --state %[2]s\n\n", os.Args[0], state, link)
	for err == nil {
		err = show("")
	}
	return err
}
