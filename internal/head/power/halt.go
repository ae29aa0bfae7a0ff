package power

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/words"
)

// identify prints what tells one running system from any other, and from itself after a reboot.
const identify = `echo "$(cat /proc/sys/kernel/random/boot_id) $(readlink /proc/self/ns/pid)"`

// haltScript takes this machine's identity, and reboot or poweroff. It names the system
// just before it gives the order.
const haltScript = `PATH=$PATH:/usr/sbin:/sbin
system=$(` + identify + `)
if [ "$system" = '%s' ]; then echo '%s' >&2; exit 1; fi
echo "system $system"
if [ -d /run/systemd/system ]; then exec systemctl %[3]s; else exec %[3]s; fi`

func thisSystem() (string, error) {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	processes, err := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(boot)) + " " + processes, errors.Join(bootErr, err)
}

func (j *Job) open(nodes []string, oneOff bool) (*cluster.Cluster, error) {
	return fleet.Open(j.paths, cluster.Options{Nodes: nodes, OneOff: oneOff})
}

func (j *Job) ssh(ctx context.Context, nodes []string, script string, done func(cluster.Result)) error {
	c, err := j.open(nodes, true)
	if err != nil {
		return err
	}
	defer c.Close()
	if results, err := c.Run(ctx, cluster.Command{Line: "sh", Stdin: strings.NewReader(script + "\n"), Timeout: j.Timeout, Done: done}); results == nil {
		return err
	}
	return nil
}

// halt has the machines' own systems reboot or shut down.
func (j *Job) halt(ctx context.Context, machines ...*machine) {
	if len(machines) == 0 {
		return
	}
	order, outcome := "reboot", "rebooting"
	if j.Action == Shutdown {
		order, outcome = "poweroff", "shutting down"
	}
	byName := map[string]*machine{}
	for _, m := range machines {
		byName[m.node.Name], m.result.Power = m, ""
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	head, err := thisSystem()
	if err == nil {
		err = j.ssh(ctx, names(machines), fmt.Sprintf(haltScript, head, errHead, order), func(r cluster.Result) {
			m := byName[r.Node]
			first, _, _ := strings.Cut(string(r.Stdout), "\n")
			system, ordered := strings.CutPrefix(first, "system ")
			switch complaint := strings.TrimSpace(string(r.Stderr)); {
			case r.State == cluster.OK && ordered:
				j.end(m, cluster.OK, outcome, nil)
			case r.State == cluster.OK:
				j.end(m, cluster.Failed, "", errors.New("its root account did not run the command"))
			case ordered && (r.State == cluster.Lost || r.Signal != ""):
				watching.Go(func() { j.watch(ctx, m, system) })
			case r.Err == nil && complaint != "":
				j.end(m, r.State, "", errors.New(words.Line(complaint)))
			default:
				j.end(m, r.State, "", errors.New(r.Cause()))
			}
		})
	}
	if err != nil {
		for _, m := range machines {
			j.end(m, cluster.Unreachable, "", err)
		}
	}
}

// watch finds out what became of a system that dropped the connection before it had answered the order.
func (j *Job) watch(ctx context.Context, m *machine, system string) {
	for deadline := time.Now().Add(j.Timeout); await.Pause(ctx, time.Second/2); {
		var r cluster.Result
		err := j.ssh(ctx, []string{m.node.Name}, identify, func(result cluster.Result) { r = result })
		switch {
		case err != nil:
			j.end(m, cluster.Lost, "", err)
		case r.State == cluster.Unreachable:
			j.end(m, cluster.OK, "told to "+map[Action]string{Reboot: "reboot", Shutdown: "shut down"}[j.Action]+", and no longer reachable", nil)
		case r.State == cluster.OK && strings.TrimSpace(string(r.Stdout)) != system && j.Action == Reboot:
			j.end(m, cluster.OK, "rebooted", nil)
		case time.Now().After(deadline):
			j.end(m, cluster.Lost, "", errors.New("it dropped the connection at the order, but is still up"))
		default:
			continue
		}
		return
	}
	j.end(m, cluster.Cancelled, "", context.Cause(ctx))
}
