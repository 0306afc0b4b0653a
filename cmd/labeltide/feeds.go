package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/api/wire"
)

func feedsCommand() *cobra.Command {
	cmd := daemonCommand("feeds", "List the feeds, also those that have state and no config; rename or remove one", 0, listFeeds)
	var keepModel string
	rename := daemonCommand("rename OLD NEW", "Give the state of a feed that the config no longer names to one that it does", 2,
		func(t target, args []string) error {
			t.feed.Name = args[0]
			return t.post("rename", wire.RenameFeed{To: args[1], KeepModel: keepModel})
		})
	rename.Long = "Give a feed's model, true labels, log and waiting input to a feed of another name.\n" +
		"First change the name in the config, and reload or restart the daemon."
	rename.Flags().StringVar(&keepModel, "keep-model", "", "the `feed`, OLD or NEW, whose model stays; needed if NEW has learned more")

	var request wire.RemoveFeed
	remove := daemonCommand("remove NAME", "Delete the state and the streams of a feed that the config no longer names", 1,
		func(t target, args []string) error {
			t.feed.Name = args[0]
			return t.post("remove", request)
		})
	remove.Flags().BoolVar(&request.Force, "force", false, "also if it has true labels, or input or results that wait")
	cmd.AddCommand(rename, remove)
	return cmd
}

// daemonCommand makes a command for a running daemon that takes this many arguments. Its target has no feed.
func daemonCommand(use, short string, args int, do func(t target, args []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(args)}
	r := newRemote(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		api, _, err := r.connect()
		if err != nil {
			return err
		}
		defer api.Close()
		return do(target{Command: cmd, client: api}, args)
	}
	return cmd
}

func listFeeds(t target, _ []string) error {
	status, err := t.client.Status(t.Context())
	if err != nil {
		return err
	}
	table := show.NewTable(t.OutOrStdout())
	fmt.Fprintln(table, "FEED\tIN THE CONFIG\tRECORDS\tTRUE LABELS\tWAITING")
	for _, f := range status.Feeds {
		waiting := "?"
		if f.Backlog != nil {
			waiting = strconv.FormatUint(*f.Backlog, 10)
		}
		fmt.Fprintf(table, "%s\tyes\t%d\t%d\t%s\n", f.Name, f.Learned, f.TrueLabels, waiting)
	}
	for _, f := range status.Unconfigured {
		fmt.Fprintf(table, "%s\tno\t%d\t%d\t%d\n", f.Name, f.Learned, f.TrueLabels, f.Waiting)
	}
	if status.Unconfigured != nil {
		fmt.Fprintln(table, "\n"+show.UnconfiguredAdvice)
	}
	return table.Flush()
}
