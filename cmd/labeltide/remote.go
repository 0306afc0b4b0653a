package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"labeltide/daemon"
	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/learn"
)

// A remote command talks to a running daemon.
type remote struct {
	*settings
	address string
}

func newRemote(cmd *cobra.Command) *remote {
	r := &remote{settings: newSettings(cmd)}
	r.addState()
	cmd.Flags().StringVar(&r.address, "daemon", "", "its HTTP `address`, if it runs on another state folder")
	return r
}

// connect returns a client, and the local settings of the feed, or the defaults if there are none.
func (r *remote) connect() (*daemon.Client, *config.Feed, error) {
	name := r.feed
	if r.file == "" {
		r.feed = ""
	}
	c, err := r.load()
	if err != nil {
		return nil, nil, err
	}
	feed, _ := r.chosenFeed(c)
	r.feed = name
	client, err := daemon.NewClient(c.State, r.address)
	return client, feed, err
}

type publisher func(ctx context.Context, client *daemon.Client, feed daemon.FeedStatus, records []ingest.Record) (int, error)

// publishCommand sends a file's records up to the first that is wrong, and says how many went.
func publishCommand(cmd *cobra.Command, what string, byID bool, publish publisher) *cobra.Command {
	r := newRemote(cmd)
	cmd.Flags().StringVar(&r.feed, "feed", "", "the feed, if the daemon has several")
	in := newInput(r.settings)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		client, local, err := r.connect()
		if err != nil {
			return err
		}
		defer client.Close()
		feed, err := client.Feed(ctx, r.feed)
		if err != nil {
			return err
		}
		options := ingest.FileOptions{Shape: ingest.DefaultShape(), ByID: byID}
		if local != nil {
			options.Shape = local.Input.Shape
		}
		files, err := in.open(args, options)
		if err != nil {
			return err
		}
		sent := 0
		err = files[0].Read(ctx, func(records []ingest.Record) error {
			n, err := publish(ctx, client, feed, records)
			sent += n
			return err
		})
		fmt.Fprintf(cmd.ErrOrStderr(), "sent %d %s to feed %s\n", sent, what, feed.Name)
		return err
	}
	return cmd
}

// upToError returns the records before the first that is wrong, and what is wrong with it.
func upToError(records []ingest.Record) ([]ingest.Record, error) {
	for i, r := range records {
		if r.Err != nil {
			return records[:i], fmt.Errorf("line %d and those after it were not sent: %w", r.Line, r.Err)
		}
	}
	return records, nil
}

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "send FILE|-", Short: "Publish texts to a running daemon"}
	subject := cmd.Flags().String("subject", "", "the subject, if the feed reads several")
	return publishCommand(cmd, "texts", false,
		func(ctx context.Context, client *daemon.Client, feed daemon.FeedStatus, records []ingest.Record) (int, error) {
			records, wrong := upToError(records)
			for i := range records {
				records[i].Label = ""
			}
			n, err := client.Send(ctx, feed.Name, *subject, records)
			return n, errors.Join(err, wrong)
		})
}

func teachCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "teach FILE|-", Short: "Publish true labels, by text or by id, to a running daemon"}
	return publishCommand(cmd, "labels", true,
		func(ctx context.Context, client *daemon.Client, feed daemon.FeedStatus, records []ingest.Record) (int, error) {
			labels, err := learn.NewLabelSet(feed.Labels)
			if err != nil {
				return 0, err
			}
			for i := range records {
				if _, known := labels.Class(records[i].Label); !known && records[i].Err == nil {
					records[i].Err = fmt.Errorf("its label is %.60q, and the feed's are %s", records[i].Label, strings.Join(feed.Labels, ", "))
				}
			}
			records, wrong := upToError(records)
			n, err := client.Teach(ctx, feed.Name, records)
			return n, errors.Join(err, wrong)
		})
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show a running daemon's feeds", Args: cobra.NoArgs}
	r := newRemote(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, _, err := r.connect()
		if err != nil {
			return err
		}
		defer client.Close()
		status, err := client.Status(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), status)
		}
		return printStatus(cmd.OutOrStdout(), &status)
	}
	return cmd
}

func printStatus(out io.Writer, status *daemon.Status) error {
	ago := func(t time.Time) time.Duration { return time.Since(t).Round(time.Second) }
	fmt.Fprintf(out, "labeltide %s on %s, up for %s\n", status.Version, status.Device, ago(status.Started))
	table := newTable(out)
	for _, f := range status.Feeds {
		if f.Frozen {
			f.Method += ", frozen"
		}
		fmt.Fprintf(table, "\nfeed %s (%s)\n", f.Name, f.Method)
		for _, problem := range f.Problems {
			fmt.Fprintf(table, "  PROBLEM\t%s\n", problem)
		}
		fmt.Fprintf(table, "  labels\t%s\n", printable(strings.Join(f.Labels, ", ")))
		fmt.Fprintf(table, "  input\t%s in stream %s\n", strings.Join(f.Input, ", "), f.Stream)
		fmt.Fprintf(table, "  output\t%s\n", f.Output)
		if f.Backlog != nil {
			fmt.Fprintf(table, "  waiting\t%d messages for a result, %d records for the learner\n", *f.Backlog, f.LearnerLag)
		}
		fmt.Fprintf(table, "  learned\t%d records and %d true labels\n", f.Learned, f.TrueLabels)
		fmt.Fprintf(table, "  model\tsnapshot %d, %d words\n", f.Snapshot, f.Vocabulary)
		if !f.Checkpoint.IsZero() {
			fmt.Fprintf(table, "  checkpoint\t%s ago\n", ago(f.Checkpoint))
		}
	}
	return table.Flush()
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Print the token for HTTP and the embedded NATS server", Args: cobra.NoArgs}
	s := newSettings(cmd)
	s.addState()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := s.load()
		if err != nil {
			return err
		}
		token, err := daemon.Token(c.State)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		}
		return err
	}
	return cmd
}
