package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/daemon/config"
	"labeltide/daemon/offline"
	"labeltide/ingest/record"
)

// publishCommand makes a command that reads one file for a running feed. byID lets a record have an id in place of a text.
func publishCommand(cmd *cobra.Command, byID bool, publish func(t target, source offline.File) error) *cobra.Command {
	r := newRemote(cmd)
	r.addFeedName()
	in := setup.NewInput(r.Settings)
	in.ReadsLabels = byID
	in.NeedsLabels = byID
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return r.withFeed(func(t target, local *config.Feed) error {
			options := in.Options(local)
			options.ByID = byID
			options.Shape.Keep = t.feed.Keep // The daemon knows, also where no config is at hand.
			if byID {
				options.Shape.Keep = nil
				options.Shape.MultiLabel = t.feed.MultiLabel
				options.Shape.AllowsNone = options.Shape.AllowsNone || t.feed.AllowNone
				declared, _ := cmd.Flags().GetStringArray("new") // It is teach's own flag.
				options.Labels = slices.Concat(t.feed.Labels, declared)
			}
			files, err := in.Open(args, options)
			if err != nil {
				return err
			}
			return publish(t, files[0])
		})
	}
	return cmd
}

// upToError returns the records before the first that is wrong, and what is wrong with it.
func upToError(records []record.Record) ([]record.Record, error) {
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
	return publishCommand(cmd, false, func(t target, source offline.File) error {
		sent := 0
		numbered := 0
		err := source.Read(t.Context(), func(records []record.Record) error {
			records, wrong := upToError(records)
			for i := range records {
				records[i].Label = ""
				if records[i].ID == "" {
					records[i].ID = strconv.Itoa(sent + i + 1)
					numbered++
				}
			}
			n, err := t.client.Send(t.Context(), t.feed.Name, *subject, records)
			sent += n
			return errors.Join(err, wrong)
		})
		if err == nil && sent == 0 {
			return fmt.Errorf("%s has no texts", source.Name)
		}
		fmt.Fprintf(t.ErrOrStderr(), "sent %s to feed %s\n", english.Plural(sent, "text", ""), t.feed.Name)
		if numbered > 0 {
			fmt.Fprintf(t.ErrOrStderr(), "%d had no id, so the place in the file is the id; teach by text if you send another such file\n", numbered)
		}
		return err
	})
}
