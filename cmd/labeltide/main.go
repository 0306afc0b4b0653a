// Command labeltide labels text feeds, and keeps adapting as their language drifts.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/help"
	"labeltide/daemon"
	"labeltide/hub/llm"
	"labeltide/kernels"
)

func main() {
	llm.BeChild()
	if err := run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "labeltide:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return aboutFlag(kernels.Guard(func() error { return root.ExecuteContext(ctx) }))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "labeltide",
		Short:         "Label text feeds, and keep adapting as their language drifts",
		Version:       daemon.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		serveCommand(), classifyCommand(), evalCommand(), trainCommand(), sendCommand(), teachCommand(), statusCommand(), tokenCommand(),
		feedsCommand(), labelsCommand(), subjectsCommand(), lexiconCommand(), rollbackCommand(), freezeCommand(), forgetCommand(), backupCommand(), restoreCommand(),
		resultsCommand(), summaryCommand(), qualityCommand(), labelCommand(), shadowCommand(), promoteCommand(), modelsCommand(), doctorCommand(),
		exportingCommand("log", "Print who or what has changed a feed, as JSON Lines", "log"),
		&cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "labeltide %s (%s, %s/%s)\n", daemon.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		}},
	)
	help.Arrange(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	return root
}
