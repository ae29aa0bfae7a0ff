package configure

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
	"github.com/huddle-hpc/huddle/internal/service/exec"
)

// environment is the same on every node, whatever its login sets.
var environment = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8"}

// A Node is the agent's end.
type Node struct {
	Root  string
	Limit time.Duration // for each command
}

// Serve makes one update.
func (n Node) Serve(stream *link.Stream) error {
	system, err := bundle.Open(n.Root)
	if err != nil {
		return stream.SendJSON(kindHello, hello{Error: err.Error()})
	}
	defer system.Close()
	if system.Booted() {
		n.awaitStart(stream.Context())
	}
	if err := stream.SendJSON(kindHello, hello{Booted: system.Booted()}); err != nil {
		return err
	}
	update, err := receive(stream, system)
	if err != nil {
		return err
	}
	var report Report
	changed, failures := update.Apply()
	merged, conflicts := accounts.Merge(stream.Context(), n.Root)
	changed, failures = append(changed, merged...), append(failures, conflicts...)
	failures = append(failures, update.Commands(func(line string) error {
		if err := stream.Send(kindCommand, nil); err != nil {
			return err
		}
		report.Ran++
		if err := n.run(stream.Context(), line); err != nil {
			return fmt.Errorf("`%s`: %w", clip(line, maxText/4), err)
		}
		return nil
	})...)
	report.Changed, report.Reboot = changed, system.AwaitReboot()
	for _, err := range failures {
		report.Failures = append(report.Failures, err.Error())
	}
	report.bound()
	return stream.SendJSON(kindReport, report)
}

// awaitStart waits until systemd has set up the network and the mounts. sshd starts before
// that, and a node counts as ready once it has been updated.
func (n Node) awaitStart(ctx context.Context) {
	const unit = "systemd-user-sessions.service"
	units := filepath.Join(n.Root, "run/systemd/units")
	if _, err := os.Stat(units); err != nil {
		return
	}
	if _, err := os.Lstat(filepath.Join(units, "invocation:"+unit)); err != nil {
		_ = n.run(ctx, "systemctl start "+unit) // a node that never gets there may need this very update
	}
}

func receive(stream *link.Stream, system *bundle.System) (*bundle.Update, error) {
	var entries []bundle.Entry
	for {
		m, err := stream.Recv()
		if err != nil {
			return nil, err
		} else if m.Kind == kindListed {
			break
		}
		entries = append(entries, bundle.Entry{})
		if err := m.Decode(&entries[len(entries)-1]); err != nil {
			return nil, err
		}
	}
	update := system.Compare(entries)
	if err := stream.SendJSON(kindWant, want{update.Wanted, update.Idle()}); err != nil {
		return nil, err
	}
	for _, i := range update.Wanted {
		data := make([]byte, 0, entries[i].Size)
		for len(data) < entries[i].Size {
			m, err := stream.Recv()
			if err != nil {
				return nil, err
			}
			data = append(data, m.Data...)
		}
		update.Give(i, data)
	}
	return update, nil
}

func (n Node) run(ctx context.Context, line string) error {
	stopping, cancel := context.WithTimeout(ctx, n.Limit)
	defer cancel()
	var output connect.Tail
	runner := exec.NewRunner(connect.Origin{Dir: n.Root, Env: environment})
	exit, stopped, err := runner.Run(stopping, ctx, line, nil, &output, &output)
	switch {
	case stopped:
		err = service.TimedOut(n.Limit)
	case err != nil:
	case exit.Signal != "":
		err = fmt.Errorf("signal %s", exit.Signal)
	case exit.Code != 0:
		err = fmt.Errorf("exit %d", exit.Code)
	}
	if said := strings.Join(strings.Fields(string(output.Bytes())), " "); err != nil && said != "" {
		err = fmt.Errorf("%w: %s", err, said[max(0, len(said)-maxText*5/8):])
	}
	return err
}
