package main

import (
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/daemon"
)

const withTextsUsage = "keep the true labels' texts and the buffers in the file"

func trainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train [FILE...] -o MODEL",
		Short: "Learn from labelled texts and from files of others, and save the model as one file",
	}
	s := setup.NewSettings(cmd)
	s.AddFeed()
	in := setup.NewInput(s)
	output := cmd.Flags().StringP("output", "o", "", "the `file` to write")
	withTexts := cmd.Flags().Bool("with-texts", false, withTextsUsage)
	_ = cmd.MarkFlagRequired("output") // It exists.
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		run, files, err := setup.FileRun(s, in, names)
		if err != nil {
			return err
		}
		defer run.Close()
		return setup.WriteFile(*output, modelMode(*withTexts), append(names, run.Feed.Labelled...), func(w io.Writer) error {
			model, err := run.Train(cmd.Context(), files, *withTexts)
			if err != nil {
				return err
			}
			return model.Write(w, daemon.Version)
		})
	}
	return cmd
}

func saveCommand() *cobra.Command {
	var withTexts bool
	cmd := feedCommand("save MODEL", "Save a running feed's model as one file, for --from", 1, func(t target, args []string) error {
		return setup.WriteFile(args[0], modelMode(withTexts), nil, func(w io.Writer) error {
			return t.client.SaveModel(t.Context(), t.feed.Name, withTexts, w)
		})
	})
	cmd.Flags().BoolVar(&withTexts, "with-texts", false, withTextsUsage)
	return cmd
}

// modelMode keeps a file with texts to its owner.
func modelMode(withTexts bool) fs.FileMode {
	if withTexts {
		return 0o600
	}
	return 0o666
}
