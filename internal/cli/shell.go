package cli

import "github.com/spf13/cobra"

func (a *app) shellCommands() []*cobra.Command { return nil }
