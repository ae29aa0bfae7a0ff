package power

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/term"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// A Console is a node's serial port, through IPMI's serial-over-LAN.
type Console struct{ ipmi *ipmi }

// NewConsole reaches nobody. A Redfish controller is expected to speak IPMI too, on the usual port.
func NewConsole(p paths.Paths, n *config.Node) (*Console, error) {
	if n.BMC.Protocol != "ipmi" && n.BMC.Protocol != "redfish" {
		return nil, fmt.Errorf("%s has no IPMI or Redfish bmc in cluster.yaml, so its console cannot be reached", n.Name)
	}
	controller, err := newDirectory(p, n.Cluster).ipmi(n)
	return &Console{controller}, err
}

// Attach joins the console to a terminal until ipmitool ends. With take, whoever has it is put out first.
func (c *Console) Attach(ctx context.Context, in, out, messages *os.File, take bool) (cluster.State, error) {
	if _, err := c.ipmi.read(ctx); err != nil { // which also finds out how to log in
		return stateOf(err, cluster.Unreachable), fmt.Errorf("IPMI: %w", err)
	}
	if take {
		_, _ = c.ipmi.call(ctx, "sol", "deactivate") // it fails if nobody has it
	}
	if state, err := term.GetState(int(in.Fd())); err == nil { // at a signal, ipmitool leaves the terminal raw
		defer func() { _ = term.Restore(int(in.Fd()), state) }()
	}
	err := c.ipmi.run(ctx, []string{"sol", "activate"}, func(cmd *exec.Cmd) error {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, messages
		return cmd.Run()
	})
	if err != nil {
		return cluster.Failed, fmt.Errorf("ipmitool: %w", err)
	}
	return cluster.OK, nil
}
