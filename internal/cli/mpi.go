package cli

import "github.com/spf13/cobra"

func (a *app) mpiCommands() []*cobra.Command { return nil }
