package setup

import (
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"labeltide/hub"
)

// Logger writes to a command's standard error.
func Logger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}

// HubClient shows downloads: as a bar on a terminal, and otherwise as a line for each large file.
func HubClient(cmd *cobra.Command) *hub.Client {
	const largeBytes = 10 << 20
	out := cmd.ErrOrStderr()
	client := hub.FromEnvironment()
	client.Progress = func(file string, done, size int64) io.WriteCloser {
		if !IsTerminal(out) && size > largeBytes {
			Logger(cmd).Info("downloading", "file", file, "size", humanize.IBytes(uint64(size)))
		}
		bar := newProgressBar(out, file, size)
		_ = bar.Set64(done) // A bar that cannot be drawn is no reason to stop.
		return bar
	}
	return client
}

// newProgressBar counts the bytes that are written to it. It shows only on a terminal.
func newProgressBar(out io.Writer, name string, size int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetDescription(name),
		progressbar.OptionSetVisibility(IsTerminal(out)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish())
}

// IsTerminal reports whether a stream is one.
func IsTerminal(stream any) bool {
	f, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(f.Fd()))
}
