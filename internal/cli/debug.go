package cli

import "github.com/spf13/cobra"

func (a *app) debugCommands() []*cobra.Command { return nil }
