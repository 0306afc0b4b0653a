package main

import (
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"labeltide/daemon"
	"labeltide/daemon/config"
)

const withTextsUsage = "keep the true labels' texts and the buffers in the file"

func trainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train [FILE...] -o MODEL",
		Short: "Learn from labelled texts and from files of others, and save the model as one file",
	}
	s := newSettings(cmd)
	s.addFeed()
	in := newInput(s)
	output := cmd.Flags().StringP("output", "o", "", "the `file` to write")
	withTexts := cmd.Flags().Bool("with-texts", false, withTextsUsage)
	_ = cmd.MarkFlagRequired("output") // It exists.
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		run, files, err := fileRun(s, in, names)
		if err != nil {
			return err
		}
		defer run.Close()
		return writeFile(*output, modelMode(*withTexts), append(names, run.Feed.Labelled...), func(w io.Writer) error {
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
		return writeFile(args[0], modelMode(withTexts), nil, func(w io.Writer) error {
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

// addHeadFlags adds those for an encoder that is a classifier.
func (s *settings) addHeadFlags() {
	flags := s.flags()
	pairs := flags.StringArray("label-map", nil, "a classifier's label and the feed's name for it, as `theirs=ours`; theirs= leaves one out; may be repeated")
	s.onFeed("label-map", func(f *config.Feed) error {
		f.BERT.LabelMap = map[string]string{}
		for _, pair := range *pairs {
			theirs, ours, isPair := strings.Cut(pair, "=")
			if !isPair || strings.Contains(ours, "=") {
				return fmt.Errorf("%q is not of the form theirs=ours: give the flag once for each label", pair)
			}
			f.BERT.LabelMap[theirs] = ours
		}
		return nil
	})
	feedOption(s, flags.BoolVar, "ignore-head", func(f *config.Feed) *bool { return &f.BERT.IgnoreHead }, "use a classifier as a plain encoder")
}
