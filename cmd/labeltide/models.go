package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"labeltide/daemon/config"
	"labeltide/hub"
)

// hubClient shows downloads: as a bar on a terminal, and otherwise as a line for each large file.
func hubClient(cmd *cobra.Command) *hub.Client {
	client, out := hub.FromEnvironment(), cmd.ErrOrStderr()
	client.Progress = func(file string, done, size int64) io.WriteCloser {
		if !isTerminal(out) && size > 10<<20 {
			logger(cmd).Info("downloading", "file", file, "size", humanize.IBytes(uint64(size)))
		}
		bar := progressbar.NewOptions64(size,
			progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(file), progressbar.OptionSetVisibility(isTerminal(out)),
			progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		_ = bar.Set64(done) // A bar that cannot be drawn is no reason to stop.
		return bar
	}
	return client
}

func modelsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "models", Short: "Download a pretrained model, or export a fine-tuned one"}
	cmd.AddCommand(pullCommand(), exportCommand())
	return cmd
}

func pullCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pull NAME [FOLDER]",
		Short: "Download and verify an encoder, and print its folder",
		Long: "Download and verify an encoder, such as intfloat/e5-small-v2, and print its folder. It goes into Hugging Face's cache,\n" +
			"and from there into FOLDER, which can be copied to a box without a network.",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := hubClient(cmd).Pull(cmd.Context(), args[0])
			if err == nil && len(args) > 1 {
				dir, err = args[1], hub.CopyFolder(args[1], dir)
			}
			if err != nil {
				return err
			}
			encoder, err := hub.OpenEncoder(dir)
			if err != nil {
				return fmt.Errorf("%s: %w", dir, err)
			}
			fmt.Fprintln(cmd.OutOrStdout(), dir)
			return encoder.Close()
		},
	}
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export FOLDER [FILE...]",
		Short: "Write a fine-tuned BERT that transformers loads",
		Long: "Write the BERT that a running daemon's feed serves, as a model that transformers loads. With --labelled or files,\n" +
			"train one here instead: on the labelled texts, and then by the method on the files' texts.",
		Args: cobra.MinimumNArgs(1),
	}
	r := newRemote(cmd)
	r.addFeed()
	in := newInput(r.settings)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if entries, _ := os.ReadDir(args[0]); len(entries) > 0 {
			return errors.New(args[0] + " is not empty: name a new folder")
		}
		if len(args) == 1 && !cmd.Flags().Changed("labelled") {
			return r.withFeed(func(t target, _ *config.Feed) error { return t.client.Export(cmd.Context(), t.feed.Name, args[0]) })
		}
		run, files, err := fileRun(r.settings, in, args[1:])
		if err != nil {
			return err
		}
		defer run.Close()
		return run.Export(cmd.Context(), files, args[0])
	}
	return cmd
}
