package headcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/demo"
	"github.com/huddle-hpc/huddle/internal/head/serve"
)

const demoWelcome = `This shell is the head of the demo. Try:

    huddle run -a uptime
    ssh n1
    huddle-head node list
    huddle-head package add htop
    editor %s; huddle-head apply

Leaving it switches the nodes off.`

func (a *app) demoCommand() *cobra.Command {
	var o demo.Options
	var local int
	cmd := &cobra.Command{
		Use:   "demo [--local N | --boot N [-- COMMAND...]]",
		Short: "Try the console on virtual nodes, or boot QEMU nodes and act as their head",
		RunE: func(cmd *cobra.Command, command []string) error {
			o.Say = func(line string) { a.Console().Err.Printf("%s", report.OneLine(line)) }
			switch f := cmd.Flags(); {
			case !f.Changed("boot") && !f.Changed("memory") && !f.Changed("uefi") && len(command) == 0:
				return a.demoConsole(cmd.Context(), local, o.Say)
			case !f.Changed("boot") && len(command) > 0:
				return fmt.Errorf("a demo takes no %q: give --local N for a console, or --boot N before a command", command[0])
			case o.Guests < 1 || o.Guests > demo.MaxGuests:
				return fmt.Errorf("say how many nodes to boot, from 1 to %d: --boot 2", demo.MaxGuests)
			case len(command) == 0 && !report.IsTerminal(os.Stdin):
				return errors.New("there is no terminal for a shell; give a command: demo --boot 2 -- huddle run -a uptime")
			}
			o.Folder, o.Output = cmp.Or(a.dir, demo.Folder), os.Stderr
			ctx, release := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP)
			defer release()
			booting, booted := signal.NotifyContext(ctx, syscall.SIGINT)
			defer booted() // from here on an interrupt is for the command
			running, err := demo.Start(booting, o)
			if booting.Err() != nil && err != nil {
				return cli.QuietExit(cli.ExitInterrupted)
			} else if err != nil {
				return err
			}
			defer running.Stop()
			return a.runAsHead(ctx, running.Head, command)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.SetInterspersed(false)
	f.IntVar(&local, "local", 4, "serve the console on `N` virtual nodes, with no need of root")
	f.IntVar(&o.Guests, "boot", 0, "boot `N` nodes instead")
	f.IntVar(&o.MemoryMiB, "memory", 1024, "give each so many `MiB`")
	f.BoolVar(&o.UEFI, "uefi", false, "boot by UEFI instead of BIOS")
	cmd.MarkFlagsMutuallyExclusive("local", "boot")
	return cmd
}

func (a *app) demoConsole(ctx context.Context, nodes int, say func(string)) error {
	if nodes < 1 || nodes > demo.MaxLocal {
		return fmt.Errorf("a demo can have 1 to %d virtual nodes", demo.MaxLocal)
	}
	places, err := demo.Local(a.dir, nodes, say)
	if err != nil {
		return err
	}
	return a.serve(ctx, serve.Options{Paths: places, Demo: true})
}

func (a *app) runAsHead(ctx context.Context, head *demo.Head, command []string) error {
	interactive := len(command) == 0
	if interactive {
		a.Console().Err.Printf(demoWelcome, head.Paths.Config)
		command = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
	}
	cmd := head.Command(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) } // a shell ignores SIGTERM
	err := head.Run(cmd)
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case !ran:
		return err
	case interactive:
		return nil
	case exit.Exited():
		return cli.QuietExit(exit.ExitCode())
	default:
		return cli.QuietExit(128 + exit.Sys().(syscall.WaitStatus).Signal())
	}
}
