package headcli

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/nodeset"
)

func (a *app) discoverCommand() *cobra.Command {
	var request discovery.Request
	var nodes selection
	var deny []string
	cmd := &cobra.Command{
		Use:   "discover [SET]",
		Short: "Give unknown machines the free names, in the order in which they ask to boot",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("count") && request.Count < 1 {
				return errors.New("--count must be 1 or more")
			}
			if request.Deny, err = parseDeny(deny); err != nil {
				return err
			}
			among, err := a.shownNodes(&nodes, args)
			if err != nil {
				return err
			} else if len(among) == 0 {
				return errors.New("that leaves no nodes")
			}
			var names nodeset.Builder
			for _, n := range among {
				names.Add(n.Name)
			}
			request.Among = names.Set().String()
			a.CatchSignals()
			return a.discoverWith(cmd.Context(), request)
		},
	}
	nodes.addTo(cmd)
	cmd.Flags().IntVar(&request.Count, "count", 0, "stop after `N` machines, and not when no name is left")
	addDeny(cmd, &deny)
	a.AddJSON(cmd, "print a JSON object for each machine")
	return cmd
}

func (a *app) shownNodes(s *selection, args []string) ([]*config.Node, error) {
	c, err := a.store().Current()
	if err != nil {
		return nil, err
	}
	return s.shown(c, args)
}

func addDeny(cmd *cobra.Command, deny *[]string) {
	cmd.Flags().StringSliceVar(deny, "deny", nil, "do not discover this `MAC`, or any that begins so")
}

func parseDeny(texts []string) (beginnings []net.HardwareAddr, _ error) {
	for _, text := range texts {
		beginning, err := config.ParseMACPrefix(text)
		if err != nil {
			return nil, fmt.Errorf("--deny %q %w", text, err)
		}
		beginnings = append(beginnings, beginning)
	}
	return beginnings, nil
}

func (a *app) discoverWith(ctx context.Context, request discovery.Request) error {
	return control.Call(ctx, a.paths(), discovery.Call, request, func(e discovery.Event) error {
		switch {
		case e.Node == "" && !a.JSON():
			a.Console().Err.Printf("waiting for %s: switch the machines on, in order", e.Free)
		case e.Node == "":
		case a.JSON():
			a.printJSON(e)
		default:
			a.Console().Out.Printf("%s %s %s", e.Node, e.MAC, e.Address)
		}
		return nil
	})
}
