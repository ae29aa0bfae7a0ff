package cli

import "github.com/spf13/cobra"

func (a *app) stacksCommands() []*cobra.Command { return nil }
