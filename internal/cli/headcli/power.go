package headcli

import "github.com/spf13/cobra"

func (a *app) powerCommand() *cobra.Command { return &cobra.Command{Use: "power"} }
