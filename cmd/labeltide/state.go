package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"labeltide/daemon/api/wire"
	"labeltide/state"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup FILE", Short: "Copy a running daemon's models and true labels to a file", Args: cobra.ExactArgs(1)}
	r := newRemote(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := r.load()
		if err != nil {
			return err
		}
		api, _, err := r.connect()
		if err != nil {
			return err
		}
		defer api.Close()
		return writeFile(args[0], 0o600, []string{filepath.Join(stateOf(c), state.FileName)}, func(w io.Writer) error { return api.Backup(cmd.Context(), w) })
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore FILE", Short: "Put a backup into a state folder on which no daemon runs", Args: cobra.ExactArgs(1)}
	s := newSettings(cmd)
	s.addState()
	dropLater := cmd.Flags().Bool("drop-later-labels", false, "leave out the true labels that the folder has had since the backup")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := s.load()
		if err != nil {
			return err
		}
		backup, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		restored, err := state.Restore(c.State, backup, *dropLater)
		if err != nil {
			return err
		}
		printRestored(cmd.OutOrStdout(), restored, *dropLater)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "restored into", c.State)
		return err
	}
	return cmd
}

func printRestored(out io.Writer, r state.Restored, dropLater bool) {
	if r.Aside == "" {
		return
	}
	fmt.Fprintln(out, "the file that was there is now", r.Aside)
	switch {
	case r.Unreadable != nil && !dropLater:
		fmt.Fprintf(out, "it cannot be read (%v): of the true labels since the backup, only those that their stream still has come back\n", r.Unreadable)
	case dropLater:
		fmt.Fprintf(out, "%d true labels that came after the backup are left out\n", r.Later)
	case r.Later > 0:
		fmt.Fprintf(out, "%d true labels that came after the backup are kept\n", r.Later)
	}
}

func forgetCommand() *cobra.Command {
	var request wire.Forget
	cmd := feedCommand("forget --id ID | --text TEXT", "Remove a record's text from a feed's labels, checkpoints and streams", 0, func(s target, _ []string) error {
		return s.post("forget", request)
	})
	cmd.Flags().StringVar(&request.ID, "id", "", "a recent record's")
	cmd.Flags().StringVar(&request.Text, "text", "", "the text itself, exactly")
	cmd.MarkFlagsOneRequired("id", "text")
	return cmd
}
