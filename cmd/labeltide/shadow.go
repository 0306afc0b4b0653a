package main

import (
	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/api/wire"
)

func shadowCommand() *cobra.Command {
	var asJSON bool
	cmd := feedCommand("shadow", "Compare the candidate of [feeds.NAME.shadow] with the model that serves", 0, func(s target, _ []string) error {
		var shadow wire.Shadow
		if err := s.get("shadow", &shadow); err != nil {
			return err
		}
		if asJSON {
			return show.JSON(s.OutOrStdout(), shadow)
		}
		return show.Shadow(s.OutOrStdout(), &shadow)
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func promoteCommand() *cobra.Command {
	var request wire.Promote
	cmd := feedCommand("promote", "Make a feed's candidate the model that serves", 0, func(s target, _ []string) error {
		return s.post("promote", request)
	})
	cmd.Flags().BoolVar(&request.Force, "force", false, "also if it has been shown to be worse")
	return cmd
}
