package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/daemon"
	"labeltide/daemon/access"
	"labeltide/daemon/config"
	"labeltide/daemon/demo"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the daemon", Args: cobra.NoArgs}
	s, flags := setup.NewSettings(cmd), cmd.Flags()
	type cfg = config.Config
	s.AddState()
	setup.Option(s, flags.StringVar, "listen", func(c *cfg) *string { return &c.Listen }, "`address` for HTTP")
	setup.Option(s, flags.StringVar, "nats-listen", func(c *cfg) *string { return &c.NATS.Listen }, "`address` for the embedded NATS server")
	setup.Option(s, flags.StringVar, "nats-url", func(c *cfg) *string { return &c.NATS.URL }, "join the NATS server at this `URL` instead")
	setup.Option(s, flags.StringVar, "nats-credentials", func(c *cfg) *string { return &c.NATS.Credentials }, "its credentials `file`")
	setup.Option(s, flags.StringVar, "nats-nkey", func(c *cfg) *string { return &c.NATS.NKey }, "or an NKey seed `file`")
	setup.Option(s, flags.StringVar, "nats-tls-ca", func(c *cfg) *string { return &c.NATS.TLSCA }, "`file` of the authorities to trust")
	setup.Option(s, flags.StringVar, "nats-tls-cert", func(c *cfg) *string { return &c.NATS.TLSCert }, "client certificate `file`")
	setup.Option(s, flags.StringVar, "nats-tls-key", func(c *cfg) *string { return &c.NATS.TLSKey }, "its key `file`")
	setup.Option(s, flags.StringVar, "nats-domain", func(c *cfg) *string { return &c.NATS.Domain }, "JetStream `domain`")
	setup.Option(s, flags.IntVar, "nats-replicas", func(c *cfg) *int { return &c.NATS.Replicas }, "keep `N` copies of each stream, and share the feeds with other daemons")
	setup.Option(s, flags.StringVar, "tls-cert", func(c *cfg) *string { return &c.TLSCert }, "certificate `file` for HTTP and the embedded NATS server")
	setup.Option(s, flags.StringVar, "tls-key", func(c *cfg) *string { return &c.TLSKey }, "its key `file`")
	setup.Option(s, flags.BoolVar, "no-tls", func(c *cfg) *bool { return &c.NoTLS }, "listen beyond loopback without one")
	isDemo := flags.Bool("demo", false, "run a built-in sample feed in a temporary folder, and show its results")
	s.AddFeed()
	s.AddLabelCells()
	cmd.MarkFlagsMutuallyExclusive("nats-listen", "nats-url")
	for _, other := range []string{"config", "state", "nats-url", "labelled", "labels"} {
		cmd.MarkFlagsMutuallyExclusive("demo", other)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reload := make(chan os.Signal, 1)
		signal.Notify(reload, syscall.SIGHUP)
		defer signal.Stop(reload)
		if err := access.LoadCredentials(); err != nil {
			return err
		}
		c, err := s.Load()
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // A second signal ends the process at once.
		daemon.Tune()
		if *isDemo {
			signal.Stop(reload)
			return demo.Run(ctx, c, setup.Logger(cmd), cmd.OutOrStdout())
		}
		return daemon.Serve(ctx, c, daemon.Options{Log: setup.Logger(cmd), Hub: setup.HubClient(cmd), Reload: reload, Config: s.Load})
	}
	return cmd
}
