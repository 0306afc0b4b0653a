package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/client"
	"labeltide/daemon/config"
)

// A remote command talks to a running daemon.
type remote struct {
	*setup.Settings
	address string
}

func newRemote(cmd *cobra.Command) *remote {
	r := &remote{Settings: setup.NewSettings(cmd)}
	r.AddState()
	cmd.Flags().StringVar(&r.address, "daemon", "", "its `address` or https URL, if it runs on another state folder")
	return r
}

// connect returns a client, and the local settings of the feed, or the defaults if there are none.
func (r *remote) connect() (*client.Client, *config.Feed, error) {
	name := r.Feed
	if r.File == "" {
		r.Feed = ""
	}
	c, err := r.Load()
	if err != nil {
		return nil, nil, err
	}
	feed, err := r.ChosenFeed(c)
	if err != nil {
		feed = config.NewFeed(name)
	}
	r.Feed = name
	api, err := client.New(stateOf(c), r.address)
	return api, feed, err
}

// stateOf is the folder of the daemon that is meant: where nothing names one and the user runs none, the system's.
func stateOf(c *config.Config) string {
	_, ownErr := access.ReadAddresses(c.State)
	if _, err := os.Stat(config.ServiceState); err == nil && ownErr != nil && c.State == config.DefaultState() && os.Getenv("LABELTIDE_STATE") == "" {
		return config.ServiceState
	}
	return c.State
}

func (r *remote) addFeedName() {
	r.Flags().StringVar(&r.Feed, "feed", "", "the feed, if the daemon has several")
}

// needsOnlyState is the annotation of a command that also works on a feed which the config does not name.
const needsOnlyState = "needs only state"

func (r *remote) withFeed(do func(t target, local *config.Feed) error) error {
	api, local, err := r.connect()
	if err != nil {
		return err
	}
	defer api.Close()
	feed, err := api.Feed(r.Cmd.Context(), r.Feed)
	_, isUnconfigured := errors.AsType[*wire.UnconfiguredError](err)
	if isUnconfigured && r.Cmd.Annotations[needsOnlyState] != "" {
		err = nil
	}
	if err != nil {
		return err
	}
	return do(target{r.Cmd, api, feed}, local)
}

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := daemonCommand("status", "Show a running daemon's feeds", 0, func(t target, _ []string) error {
		status, err := t.client.Status(t.Context())
		if err != nil {
			return err
		}
		if asJSON {
			return show.JSON(t.OutOrStdout(), status)
		}
		return show.Status(t.OutOrStdout(), &status)
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Print the token for HTTP and the embedded NATS server", Args: cobra.NoArgs}
	s := setup.NewSettings(cmd)
	s.AddState()
	forLabeller := cmd.Flags().Bool("labeller", false, "print the token that may only classify and label, over HTTP")
	asLink := cmd.Flags().Bool("link", false, "print a link to the running daemon's dashboard, with the token in it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := s.Load()
		if err != nil {
			return err
		}
		var token string
		if *asLink {
			token, err = access.DashboardLink(stateOf(c), *forLabeller)
		} else if token, err = access.Token(stateOf(c)); *forLabeller {
			token = access.LabellerToken(token)
		}
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		}
		return err
	}
	return cmd
}
