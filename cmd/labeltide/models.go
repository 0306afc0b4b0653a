package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/daemon/config"
	"labeltide/hub"
)

func modelsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "models", Short: "Download a pretrained model, or take a feed's model with you"}
	cmd.AddCommand(pullCommand(), saveCommand(), exportCommand())
	return cmd
}

func pullCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pull NAME [FOLDER]",
		Short: "Download and verify an encoder, and print its folder",
		Long: "Download and verify an encoder, such as intfloat/e5-small-v2, and print its folder. It goes into Hugging Face's cache,\n" +
			"and from there into FOLDER, which can be copied to a box without a network.",
		Args: cobra.RangeArgs(1, 2),
		RunE: pullEncoder,
	}
}

func pullEncoder(cmd *cobra.Command, args []string) error {
	dir, err := setup.HubClient(cmd).Pull(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	if len(args) > 1 {
		if err := hub.CopyFolder(args[1], dir); err != nil {
			return err
		}
		dir = args[1]
	}
	encoder, err := hub.OpenEncoder(dir) // Opening it shows that labeltide can run it.
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	fmt.Fprintln(cmd.OutOrStdout(), dir)
	return encoder.Close()
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export FOLDER [FILE...]",
		Short: "Write a fine-tuned encoder that transformers loads",
		Long: "Write the encoder that a running daemon's feed serves, as a model that transformers loads. With --labelled or files,\n" +
			"train one here instead: on the labelled texts, and then by the method on the files' texts.",
		Args: cobra.MinimumNArgs(1),
	}
	r := newRemote(cmd)
	r.AddFeed()
	in := setup.NewInput(r.Settings)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := args[0]
		names := args[1:]
		entries, _ := os.ReadDir(dir) // It need not exist yet.
		if len(entries) > 0 {
			return errors.New(dir + " is not empty: name a new folder")
		}
		trainsHere := len(names) > 0 || cmd.Flags().Changed("labelled")
		if !trainsHere {
			return r.withFeed(func(t target, _ *config.Feed) error { return t.client.Export(cmd.Context(), t.feed.Name, dir) })
		}
		run, files, err := setup.FileRun(r.Settings, in, names)
		if err != nil {
			return err
		}
		defer run.Close()
		return run.Export(cmd.Context(), files, dir)
	}
	return cmd
}
