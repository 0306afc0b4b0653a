package setup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"labeltide/daemon/models"
	"labeltide/daemon/offline"
	"labeltide/ingest/file"
)

// FileRun sets up a command that runs a feed on files.
func FileRun(s *Settings, in *Input, names []string) (*offline.FileRun, []offline.File, error) {
	c, err := s.Load()
	if err != nil {
		return nil, nil, err
	}
	feed, err := s.ChosenFeed(c)
	if err != nil {
		return nil, nil, err
	}
	files, err := in.Open(names, in.Options(feed))
	if err != nil {
		return nil, nil, err
	}
	pool := &models.Pool{Hub: HubClient(s.Cmd), Device: c.Device, Log: Logger(s.Cmd)}
	return &offline.FileRun{Feed: feed, Pool: pool}, files, nil
}

// Output chooses where a command writes, and in which format.
type Output struct {
	Path  string
	AsCSV bool
}

// AddOutput adds --output and --csv.
func AddOutput(cmd *cobra.Command, csvUsage string) *Output {
	o := &Output{}
	cmd.Flags().StringVarP(&o.Path, "output", "o", "", "write to this `file`, as a table if its name ends in .csv, .tsv or .parquet")
	cmd.Flags().BoolVar(&o.AsCSV, "csv", false, csvUsage)
	return o
}

// Format is that of a table, or else the results are JSON Lines.
func (o *Output) Format() (string, error) {
	named := file.FormatOfName(o.Path)
	switch extension := strings.ToLower(filepath.Ext(o.Path)); {
	case named == file.FormatWorkbook:
		return "", errors.New("--output writes JSON Lines, CSV or Parquet: name a .csv file, which spreadsheets open")
	case extension == ".gz" || extension == ".zst":
		return "", errors.New("--output does not compress: leave it out, and pipe the output to gzip or zstd")
	case o.AsCSV && named == "":
		return file.FormatCSV, nil
	case o.AsCSV && named != file.FormatCSV && named != file.FormatTSV:
		return "", fmt.Errorf("--csv cannot apply to a file named %s", filepath.Base(o.Path))
	}
	return named, nil
}

// WriteFile leaves a file as it was unless all of the new one is written, and never replaces an input.
func WriteFile(path string, mode os.FileMode, inputs []string, write func(io.Writer) error) error {
	if err := checkReplaceable(path, inputs); err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(mode),
		renameio.WithExistingPermissions())
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer draft.Cleanup() //nolint:errcheck // it only removes a draft
	if err := write(draft); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

func checkReplaceable(path string, inputs []string) error {
	old, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // there is nothing to replace, or writing will say what is wrong
	}
	if !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	for _, name := range inputs {
		input, err := os.Stat(name)
		if err == nil && os.SameFile(old, input) {
			return fmt.Errorf("%s is an input: write to another file", path)
		}
	}
	return nil
}
