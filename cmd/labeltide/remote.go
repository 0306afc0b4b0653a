package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"labeltide/daemon"
	"labeltide/daemon/config"
	"labeltide/ingest"
)

// A remote command talks to a running daemon.
type remote struct {
	*settings
	address string
}

func newRemote(cmd *cobra.Command) *remote {
	r := &remote{settings: newSettings(cmd)}
	r.addState()
	cmd.Flags().StringVar(&r.address, "daemon", "", "its `address` or https URL, if it runs on another state folder")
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
	feed, err := r.chosenFeed(c)
	if err != nil {
		feed = config.NewFeed(name)
	}
	r.feed = name
	client, err := daemon.NewClient(stateOf(c), r.address)
	return client, feed, err
}

// stateOf is the folder of the daemon that is meant: where nothing names one and the user runs none, the system's.
func stateOf(c *config.Config) string {
	_, ownErr := daemon.ReadAddresses(c.State)
	if _, err := os.Stat(config.ServiceState); err == nil && ownErr != nil && c.State == config.DefaultState() && os.Getenv("LABELTIDE_STATE") == "" {
		return config.ServiceState
	}
	return c.State
}

func (r *remote) addFeedName() {
	r.flags().StringVar(&r.feed, "feed", "", "the feed, if the daemon has several")
}

func (r *remote) withFeed(do func(t target, local *config.Feed) error) error {
	client, local, err := r.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	feed, err := client.Feed(r.cmd.Context(), r.feed)
	if err != nil {
		return err
	}
	return do(target{r.cmd, client, feed}, local)
}

type publisher func(ctx context.Context, client *daemon.Client, feed daemon.FeedStatus, records []ingest.Record) (int, error)

// publishCommand sends a file's records up to the first that is wrong, and says how many went.
func publishCommand(cmd *cobra.Command, what string, byID bool, publish publisher) *cobra.Command {
	r := newRemote(cmd)
	r.addFeedName()
	in := newInput(r.settings)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return r.withFeed(func(t target, local *config.Feed) error {
			files, err := in.open(args, ingest.FileOptions{Shape: local.Input.Shape, ByID: byID})
			if err != nil {
				return err
			}
			sent := 0
			err = files[0].Read(cmd.Context(), func(records []ingest.Record) error {
				n, err := publish(cmd.Context(), t.client, t.feed, records)
				sent += n
				return err
			})
			if err == nil && sent == 0 {
				return fmt.Errorf("%s has no %s", args[0], what)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "sent %d %s to feed %s\n", sent, what, t.feed.Name)
			return err
		})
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
			// A row without a label is one that a person has not got to yet.
			records, wrong := upToError(slices.DeleteFunc(records, func(r ingest.Record) bool { return r.Err == nil && r.Label == "" }))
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

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Print the token for HTTP and the embedded NATS server", Args: cobra.NoArgs}
	s := newSettings(cmd)
	s.addState()
	forLabeller := cmd.Flags().Bool("labeller", false, "print the token that may only classify and label, over HTTP")
	asLink := cmd.Flags().Bool("link", false, "print a link to the running daemon's dashboard, with the token in it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := s.load()
		if err != nil {
			return err
		}
		var token string
		if *asLink {
			token, err = daemon.DashboardLink(stateOf(c), *forLabeller)
		} else if token, err = daemon.Token(stateOf(c)); *forLabeller {
			token = daemon.LabellerToken(token)
		}
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		}
		return err
	}
	return cmd
}
