package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/offline"
	"labeltide/daemon/recipe"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
)

// publishCommand makes a command that reads one file for a running feed. byID lets a record have an id in place of a text.
func publishCommand(cmd *cobra.Command, byID bool, publish func(t target, source offline.File) error) *cobra.Command {
	r := newRemote(cmd)
	r.addFeedName()
	in := newInput(r.settings)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return r.withFeed(func(t target, local *config.Feed) error {
			shape := local.Input.Shape
			shape.Keep = t.feed.Keep // The daemon knows, also where no config is at hand.
			if byID {
				shape.Keep = nil
			}
			files, err := in.open(args, file.Options{Shape: shape, ByID: byID})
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
		err := source.Read(t.Context(), func(records []record.Record) error {
			records, wrong := upToError(records)
			for i := range records {
				records[i].Label = ""
				records[i].ID = cmp.Or(records[i].ID, strconv.Itoa(sent+i+1))
			}
			n, err := t.client.Send(t.Context(), t.feed.Name, *subject, records)
			sent += n
			return errors.Join(err, wrong)
		})
		if err == nil && sent == 0 {
			return fmt.Errorf("%s has no texts", source.Name)
		}
		fmt.Fprintf(t.ErrOrStderr(), "sent %d texts to feed %s\n", sent, t.feed.Name)
		return err
	})
}

func teachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "teach FILE|-",
		Short: "Give a running daemon true labels, by text or by id",
		Long:  "Give a running daemon true labels, by text or by id. It waits until they are stored, and fails if any is refused.",
	}
	newLabels := cmd.Flags().StringArray("new", nil, "a `label` that is meant as a new one, although it looks like a slip; may be repeated")
	return publishCommand(cmd, true, func(t target, source offline.File) error {
		var all wire.Receipt
		err := source.Read(t.Context(), func(records []record.Record) error {
			// A row without a label is one that a person has not got to yet.
			records = slices.DeleteFunc(records, func(r record.Record) bool { return r.Err == nil && r.Label == "" })
			records, wrong := upToError(records)
			for i := range records {
				records[i].IsNew = records[i].IsNew || slices.ContainsFunc(*newLabels, recipe.SameLabel(records[i].Label))
			}
			receipt, err := t.client.Teach(t.Context(), t.feed.Name, records)
			all.Stored += receipt.Stored
			all.Refused = append(all.Refused, receipt.Refused...)
			return errors.Join(err, wrong)
		})
		if err == nil && all.Stored+len(all.Refused) == 0 {
			return fmt.Errorf("%s has no labels", source.Name)
		}
		printReceipt(t.ErrOrStderr(), t.feed.Name, &all)
		if len(all.Refused) > 0 {
			err = errors.Join(fmt.Errorf("%d of %d labels were refused", len(all.Refused), all.Stored+len(all.Refused)), err)
		}
		return err
	})
}

// printReceipt gives each cause once, with the first lines that it is for.
func printReceipt(out io.Writer, feed string, receipt *wire.Receipt) {
	const mostCauses, mostLines = 10, 5
	fmt.Fprintf(out, "stored %d labels in feed %s\n", receipt.Stored, feed)
	var causes []string
	lines := map[string][]string{}
	for _, refused := range receipt.Refused {
		if lines[refused.Cause] == nil {
			causes = append(causes, refused.Cause)
		}
		lines[refused.Cause] = append(lines[refused.Cause], strconv.Itoa(refused.Line))
	}
	for _, cause := range causes[:min(mostCauses, len(causes))] {
		where := strings.Join(lines[cause][:min(mostLines, len(lines[cause]))], ", ")
		if more := len(lines[cause]) - mostLines; more > 0 {
			where += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintf(out, "refused on line %s: %s\n", where, cause)
	}
	if len(causes) > mostCauses {
		fmt.Fprintf(out, "the dead letters have %d more causes\n", len(causes)-mostCauses)
	}
}
