package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/shell"
	"github.com/huddle-hpc/huddle/nodeset"
)

type shellFlags struct {
	reachFlags
	timeout        time.Duration
	stream, prompt bool
}

func (a *App) shellCommands() []*cobra.Command {
	s := shellFlags{reachFlags: reachFlags{lasting: true}}
	cmd := &cobra.Command{
		Use:   "shell",
		Short: "Work on many nodes at one prompt, or on one in a full terminal",
		Long: `Work on many nodes at one prompt. Each line runs on all of them, in bash, and each node
keeps its folder, variables and functions. With one node it is a full terminal, as with ssh.
If stdin is not a terminal, its lines run as a script, with the exit codes of run.

` + shellHelp,
		Example: `  huddle shell -w 'n[01-64]'
  huddle shell -w n01
  huddle shell -g compute <steps.sh`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected %.80q: name nodes with -w, and give commands at the prompt or on stdin", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.shell(cmd.Context(), &s) },
	}
	s.addTo(cmd, a)
	f := cmd.Flags()
	f.BoolVar(&s.stream, "stream", false, "print lines as they come, instead of gathering equal outputs")
	f.BoolVar(&s.prompt, "prompt", false, "give the prompt even for one node")
	f.Var((*duration)(&s.timeout), "timeout", "end each line on a node after this `TIME`")
	return []*cobra.Command{cmd}
}

func (a *App) shell(ctx context.Context, s *shellFlags) error {
	if s.stream && a.json {
		return errors.New("choose one of --stream and --json")
	}
	c, err := s.open(ctx, a.console)
	if err != nil {
		return err
	}
	interactive := report.IsTerminal(os.Stdin)
	if interactive && len(c.Nodes()) == 1 && !s.prompt && !s.stream && !a.json && s.timeout == 0 {
		defer c.Close()
		return a.attach(ctx, c)
	}
	session := shell.New(c, shell.Options{
		Timeout: s.timeout, Fanout: s.fanout,
		Open: func(set string) (*cluster.Cluster, error) {
			other := s.reachFlags
			other.options.Nodes, other.options.Exclude, other.options.Hostfiles = []string{set}, nil, nil
			other.groups, other.all = nil, false
			return other.open(ctx, a.console)
		},
		Notice: func(nodes []string, text string) {
			if !a.json {
				a.console.Err.Printf("huddle: %s: %s", nodeset.Of(nodes...), report.OneLine(text))
			}
		},
	})
	defer session.Close()
	r := &shellRunner{App: a, session: session, stream: s.stream}
	switch {
	case interactive:
		return r.converse(ctx)
	case s.stdin.used:
		return errors.New("stdin cannot hold both the nodes and the script")
	}
	return r.script(ctx)
}
