package main

import (
	"errors"
	"net/url"

	"github.com/nats-io/nuid"
	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/labelling"
	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/api/wire"
)

func qualityCommand() *cobra.Command {
	var asJSON bool
	var span func(url.Values) url.Values
	cmd := feedCommand("quality", "Show how right a feed is, and each label's true share", 0, func(t target, _ []string) error {
		parameters := span(url.Values{})
		_, zone, err := wire.ParseSpan(parameters)
		if err != nil {
			return err
		}
		quality, err := t.client.Quality(t.Context(), t.feed.Name, parameters)
		if err != nil {
			return err
		}
		if asJSON {
			return show.JSON(t.OutOrStdout(), quality)
		}
		return show.Quality(t.OutOrStdout(), &t.feed, &quality, zone)
	})
	span = addSpan(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func labelCommand() *cobra.Command {
	var onlySample bool
	var span func(url.Values) url.Values
	cmd := feedCommand("label", "Label the texts that a feed asks about, one by one", 0, func(t target, _ []string) error {
		within, _, err := wire.ParseSpan(span(url.Values{}))
		if err != nil {
			return err
		}
		if !onlySample && within != (wire.Span{}) {
			return errors.New("--since and --until cannot apply without --sample")
		}
		claim := wire.Claim{Labeller: nuid.Next(), Sample: onlySample, From: within.From, To: within.To}
		sitting := labelling.Sitting{Client: t.client, Feed: &t.feed, Claim: claim, Out: t.OutOrStdout()}
		return sitting.Run(t.Context(), t.InOrStdin())
	})
	cmd.Flags().BoolVar(&onlySample, "sample", false, "only randomly drawn texts, which measure the feed")
	span = addSpan(cmd.Flags())
	return cmd
}
