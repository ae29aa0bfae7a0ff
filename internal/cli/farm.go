package cli

import "github.com/spf13/cobra"

func (a *app) farmCommands() []*cobra.Command { return nil }
