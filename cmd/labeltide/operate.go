package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/client"
	"labeltide/daemon/config"
)

// A target is the feed of a running daemon that a command acts on.
type target struct {
	*cobra.Command
	client *client.Client
	feed   wire.FeedStatus
}

// feedCommand makes a command that takes this many arguments.
func feedCommand(use, short string, args int, do func(s target, args []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(args)}
	r := newRemote(cmd)
	r.addFeedName()
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return r.withFeed(func(s target, _ *config.Feed) error { return do(s, args) })
	}
	return cmd
}

func (s target) get(resource string, into any) error {
	return s.client.Get(s.Context(), s.feed.Name, resource, into)
}

func (s target) post(operation string, request any) error {
	var done wire.Done
	err := s.client.Post(s.Context(), s.feed.Name, operation, request, &done)
	if err == nil {
		_, err = fmt.Fprintln(s.OutOrStdout(), done.Message)
	}
	return err
}

// exportingCommand prints a list as JSON Lines.
func exportingCommand(use, short, resource string) *cobra.Command {
	return feedCommand(use, short, 0, func(s target, _ []string) error {
		var lines []json.RawMessage
		err := s.get(resource, &lines)
		for i := 0; err == nil && i < len(lines); i++ {
			_, err = fmt.Fprintf(s.OutOrStdout(), "%s\n", lines[i])
		}
		return err
	})
}

func labelsCommand() *cobra.Command {
	cmd := feedCommand("labels", "Count, export, import, rename, merge or delete a feed's true labels", 0, func(s target, _ []string) error {
		var labels []wire.TrueLabel
		if err := s.get("labels", &labels); err != nil {
			return err
		}
		counts, table := map[string]int{}, show.NewTable(s.OutOrStdout())
		none := 0
		for _, l := range labels {
			for _, label := range slices.Concat([]string{l.Label}, l.Labels, l.Also) {
				counts[label]++
			}
			if l.Labels != nil && len(l.Labels) == 0 {
				none++
			}
		}
		fmt.Fprintln(table, "LABEL\tTAUGHT")
		for _, label := range s.feed.Labels {
			fmt.Fprintf(table, "%s\t%d\n", show.Printable(label), counts[label])
		}
		if none > 0 {
			fmt.Fprintf(table, "(none)\t%d\n", none)
		}
		return table.Flush()
	})
	relabel := func(action, operands, short string) *cobra.Command {
		return feedCommand(action+" "+operands, short, len(strings.Fields(operands)), func(s target, args []string) error {
			return s.post("relabel", wire.Relabel{Action: action, From: args[0], To: strings.Join(args[1:], "")})
		})
	}
	importer := teachCommand()
	importer.Use, importer.Short = "import FILE|-", "The same as teach"
	cmd.AddCommand(importer, exportLabelsCommand(),
		relabel("rename", "OLD NEW", "Rename a label"),
		relabel("merge", "FROM INTO", "Merge a label into another"),
		relabel("delete", "LABEL", "Delete a label and its true labels, for good"),
	)
	return cmd
}

func exportLabelsCommand() *cobra.Command {
	var output *setup.Output
	cmd := feedCommand("export", "Write the true labels as JSON Lines, CSV or Parquet", 0, func(s target, _ []string) error {
		format, err := output.Format()
		if err != nil {
			return err
		}
		var labels []wire.TrueLabel
		if err := s.get("labels", &labels); err != nil {
			return err
		}
		write := func(w io.Writer) error { return client.WriteLabels(w, format, labels) }
		if output.Path == "" {
			return write(s.OutOrStdout())
		}
		return setup.WriteFile(output.Path, 0o600, nil, write)
	})
	output = setup.AddOutput(cmd, "write CSV")
	cmd.Annotations = map[string]string{needsOnlyState: "true"}
	return cmd
}

func lexiconCommand() *cobra.Command {
	var asJSON bool
	cmd := feedCommand("lexicon", "Show the words that a feed has learned, or pin or ban one", 0, func(s target, _ []string) error {
		var words []wire.LexiconWord
		if err := s.get("lexicon", &words); err != nil {
			return err
		}
		if asJSON {
			return show.JSON(s.OutOrStdout(), words)
		}
		table := show.NewTable(s.OutOrStdout())
		fmt.Fprint(table, "LABEL\tORIGIN\tWORDS")
		for i, w := range words {
			if i > 0 && w.Label == words[i-1].Label && w.Origin == words[i-1].Origin {
				fmt.Fprint(table, ", ", show.Printable(w.Word))
			} else {
				fmt.Fprintf(table, "\n%s\t%s\t%s", show.Printable(w.Label), w.Origin, show.Printable(w.Word))
			}
		}
		fmt.Fprintln(table)
		return table.Flush()
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	rule := func(action, operands, short string) *cobra.Command {
		return feedCommand(action+" "+operands, short, len(strings.Fields(operands)), func(s target, args []string) error {
			return s.post("lexicon", wire.Rule{Action: action, Word: args[0], Label: strings.Join(args[1:], "")})
		})
	}
	cmd.AddCommand(
		rule("pin", "WORD LABEL", "Make a word a strong sign of a label"),
		rule("ban", "WORD", "Make the feed ignore a word"),
		rule("clear", "WORD", "Undo a pin or a ban"),
	)
	return cmd
}

func rollbackCommand() *cobra.Command {
	var (
		request wire.Rollback
		list    bool
	)
	cmd := feedCommand("rollback", "Give a running feed back an earlier model", 0, func(s target, _ []string) error {
		if !list {
			return s.post("rollback", request)
		}
		var checkpoints []wire.Checkpoint
		if err := s.get("checkpoints", &checkpoints); err != nil {
			return err
		}
		return show.Checkpoints(s.OutOrStdout(), checkpoints)
	})
	flags := cmd.Flags()
	flags.BoolVar(&list, "list", false, "only list the checkpoints")
	flags.Uint64Var(&request.To, "to", 0, "the `checkpoint` (default: the next earlier model; repeat it to go further back)")
	flags.BoolVar(&request.Start, "start", false, "go back to the true labels alone")
	flags.BoolVar(&request.Freeze, "freeze", false, "and stop learning there")
	cmd.MarkFlagsMutuallyExclusive("list", "to", "start")
	return cmd
}

func freezeCommand() *cobra.Command {
	var off bool
	cmd := feedCommand("freeze", "Stop a running feed from learning", 0, func(s target, _ []string) error {
		return s.post("freeze", wire.Freeze{Frozen: !off})
	})
	cmd.Flags().BoolVar(&off, "off", false, "let it learn again")
	return cmd
}
