package cli

import "github.com/spf13/cobra"

func (a *app) copyCommands() []*cobra.Command { return nil }
