package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

func (a *app) parallelCommands() []*cobra.Command {
	return slices.Concat(a.mpiCommands(), a.stacksCommands(), a.debugCommands(), a.farmCommands())
}
