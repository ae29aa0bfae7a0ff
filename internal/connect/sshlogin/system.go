package sshlogin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
)

// localLimit bounds the small local programs that are asked for a yes or no.
const localLimit = 3 * time.Second

// A needsSystem says that only the system's ssh can make a login.
type needsSystem struct{ what string }

var errControlMaster = &needsSystem{"ControlMaster"}

func (n *needsSystem) Error() string { return n.what + " needs the system's ssh" }

// Unwrap holds because the user's ssh and its credentials are at the root.
func (n *needsSystem) Unwrap() error { return connect.ErrRootOnly }

// argv is an ssh command line that reaches the host, asks nothing, forwards
// nothing and leaves nothing behind.
func (n *needsSystem) argv(host *sshconfig.Host, target connect.Target, extra ...string) ([]string, error) {
	program, err := exec.LookPath("ssh")
	if err != nil {
		return nil, fmt.Errorf("%s, which is not installed", n.Error())
	}
	seconds := func(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
	argv := []string{
		program, "-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oTunnel=no",
		"-oControlMaster=no", "-oPermitLocalCommand=no", fmt.Sprint("-oConnectTimeout=", seconds(target.Timeout)),
	}
	if target.Silence > 0 {
		argv = append(argv, fmt.Sprint("-oServerAliveInterval=", seconds(target.Silence/3)), "-oServerAliveCountMax=3")
	}
	return slices.Concat(argv, extra, host.Args, []string{"--", host.Name}), nil
}

// hasControlMaster asks ssh, which alone knows the socket's name for certain and
// can tell a live one from a leftover.
func (c *Connector) hasControlMaster(host *sshconfig.Host) bool {
	return host.HasControlPath && c.succeeds(slices.Concat([]string{"ssh"}, host.Args, []string{"-O", "check", "--", host.Name})...)
}

func (c *Connector) findKerberosTicket() bool {
	if _, err := exec.LookPath("klist"); err == nil {
		return c.succeeds("klist", "-s")
	}
	_, err := os.Stat(fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
	return err == nil || c.origin.Getenv("KRB5CCNAME") != ""
}

func (c *Connector) succeeds(argv ...string) bool {
	ctx, cancel := context.WithTimeout(c.lifetime, localLimit)
	defer cancel()
	return c.origin.Command(ctx, argv...).Run() == nil
}
