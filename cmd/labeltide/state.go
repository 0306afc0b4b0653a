package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"labeltide/daemon"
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
		client, _, err := r.connect()
		if err != nil {
			return err
		}
		defer client.Close()
		return writeFile(args[0], 0o600, []string{filepath.Join(stateOf(c), state.FileName)}, func(w io.Writer) error { return client.Backup(cmd.Context(), w) })
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore FILE", Short: "Put a backup into a state folder on which no daemon runs", Args: cobra.ExactArgs(1)}
	s := newSettings(cmd)
	s.addState()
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
		aside, err := state.Restore(c.State, backup)
		if err != nil {
			return err
		} else if aside != "" {
			fmt.Fprintln(cmd.OutOrStdout(), "the file that was there is now", aside)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "restored into", c.State)
		return err
	}
	return cmd
}

func forgetCommand() *cobra.Command {
	var request daemon.Forget
	cmd := feedCommand("forget --id ID | --text TEXT", "Remove a record's text from a feed's labels, buffers, prompts and checkpoints", 0, func(s target, _ []string) error {
		return s.post("forget", request)
	})
	cmd.Flags().StringVar(&request.ID, "id", "", "a recent record's")
	cmd.Flags().StringVar(&request.Text, "text", "", "the text itself, exactly")
	cmd.MarkFlagsOneRequired("id", "text")
	return cmd
}
