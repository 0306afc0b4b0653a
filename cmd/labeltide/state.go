package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/restore"
	"labeltide/state"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup FILE", Short: "Copy a running daemon's models and true labels to a file", Args: cobra.ExactArgs(1)}
	r := newRemote(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := r.Load()
		if err != nil {
			return err
		}
		api, _, err := r.connect()
		if err != nil {
			return err
		}
		defer api.Close()
		stateFile := filepath.Join(stateOf(c), state.FileName)
		err = setup.WriteFile(args[0], 0o600, []string{stateFile}, func(w io.Writer) error { return api.Backup(cmd.Context(), w) })
		if err == nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "wrote the models and true labels of every feed to", args[0])
		}
		return err
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore FILE", Short: "Put a backup into a state folder on which no daemon runs", Args: cobra.ExactArgs(1)}
	s := setup.NewSettings(cmd)
	s.AddState()
	dropLater := cmd.Flags().Bool("drop-later-labels", false, "leave out the true labels, and the changes to labels and words, since the backup")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := s.Load()
		if err != nil {
			return err
		}
		backup, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		restored, err := restore.Into(c.State, backup, *dropLater)
		if err != nil {
			return err
		}
		printRestored(cmd.OutOrStdout(), restored, *dropLater)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "restored into", c.State)
		return err
	}
	return cmd
}

func printRestored(out io.Writer, r restore.Report, dropLater bool) {
	if r.Aside == "" {
		return
	}
	fmt.Fprintln(out, "the file that was there is now", r.Aside)
	if r.Unreadable != nil {
		fmt.Fprintf(out, "it cannot be read (%v): repeat any `forget` and change of labels since the backup\n", r.Unreadable)
		if !dropLater {
			fmt.Fprintln(out, "of the true labels since the backup, only those that their stream still has come back")
		}
		return
	}
	fate := "kept"
	if dropLater {
		fate = "left out"
	}
	if r.Later > 0 || dropLater {
		fmt.Fprintf(out, "%d true labels that came after the backup are %s\n", r.Later, fate)
	}
	if r.Relabels > 0 {
		fmt.Fprintf(out, "%d renames, merges or deletions of labels since the backup are %s (see --drop-later-labels)\n", r.Relabels, fate)
	}
	if r.Forgotten > 0 {
		fmt.Fprintf(out, "%d texts in the backup have been forgotten since, and stay so\n", r.Forgotten)
	}
}

func forgetCommand() *cobra.Command {
	var request wire.Forget
	cmd := feedCommand("forget --id ID | --text TEXT", "Remove a record's text from a feed's labels, checkpoints and streams", 0, func(s target, _ []string) error {
		return s.post("forget", request)
	})
	cmd.Flags().StringVar(&request.ID, "id", "", "of a recent record; if several have it, all are forgotten")
	cmd.Flags().StringVar(&request.Text, "text", "", "the text itself, exactly")
	cmd.MarkFlagsOneRequired("id", "text")
	return cmd
}
