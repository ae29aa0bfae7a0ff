package headcli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/head/starter"
	"github.com/huddle-hpc/huddle/internal/words"
)

func (a *app) initCommand() *cobra.Command {
	var card string
	cmd := &cobra.Command{Use: "init", Short: "Write a first cluster.yaml from what can be seen on this machine", Args: cobra.NoArgs}
	cmd.Flags().StringVarP(&card, "interface", "i", "", "boot nodes on the interface `NAME` (default: a private one without the default route)")
	a.AddJSON(cmd, "print what was chosen as a JSON object")
	cmd.RunE = func(*cobra.Command, []string) error {
		head, err := starter.Survey()
		if err != nil {
			return err
		}
		plan, err := head.Plan(card)
		if err != nil {
			return err
		}
		path := a.paths().Config
		if err := plan.Write(path); err != nil {
			return err
		}
		program := "huddle-head"
		if cmd.Flags().Changed("dir") {
			program += " --dir " + words.Quote(a.dir)
		}
		plan.Commands = append(plan.Commands, program+" image build", program+" serve --discover")
		if a.JSON() {
			a.printJSON(struct {
				File string `json:"file"`
				*starter.Plan
			}{path, plan})
			return nil
		}
		out := a.Console().Out
		if out.Printf("wrote %s", path); plan.Interface != "" {
			out.Printf("%s boot on %s, with addresses from %s; the head is %s", plan.Nodes, plan.Interface, plan.First, plan.Address)
		}
		for _, note := range plan.Notes {
			a.note(note)
		}
		out.Printf("\nLook it over. Then run these, and switch the nodes on one by one:\n\n    %s", strings.Join(plan.Commands, "\n    "))
		return nil
	}
	return cmd
}
