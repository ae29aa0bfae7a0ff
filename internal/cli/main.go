// Package cli is the huddle command: flags and printing, and nothing else.
// Commands return errors, and Main turns them into exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/agent"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/sntp"
	"github.com/huddle-hpc/huddle/internal/sshd"
)

// The exit codes.
const (
	exitOK          = 0
	ExitFailed      = 1
	exitUsage       = 2
	ExitUnknown     = 3 // unreachable, lost or timed out
	ExitInterrupted = 130
	exitClosedPipe  = 141
)

// farewell is how long stopping the nodes and printing may take after an interrupt.
const farewell = 6 * time.Second

var errInterrupted = errors.New("interrupted")

// An outputError says that the program's own output could not be written.
type outputError struct{ error }

func (e outputError) Unwrap() error { return e.error }

// A QuietExit is an exit code whose cause has been shown already.
type QuietExit int

func (e QuietExit) Error() string { return fmt.Sprint("exit ", int(e)) }

// An App is what all commands share, those of huddle-head too.
type App struct {
	// Names is for the shell's completion.
	Names Names

	console *report.Console
	cancel  context.CancelCauseFunc
	json    bool
}

// Console is where the program prints.
func (a *App) Console() *report.Console { return a.console }

// JSON says whether --json was given.
func (a *App) JSON() bool { return a.json }

// AddJSON gives a command the flag --json.
func (a *App) AddJSON(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVar(&a.json, "json", false, usage)
}

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	if run := hiddenMode(args); run != nil {
		if err := run(); err != nil {
			fmt.Fprintf(os.Stderr, "huddle %s: %v\n", args[0], err)
			return ExitFailed
		}
		return exitOK
	}
	return Run(args, Program)
}

// Program returns huddle's commands.
func Program(a *App) *cobra.Command {
	a.Names = siteNames
	root := &cobra.Command{Use: "huddle", Short: "Make a set of Linux machines work as one cluster"}
	root.AddCommand(slices.Concat(
		[]*cobra.Command{a.runCommand(), a.pingCommand(), a.benchCommand(), a.nodesCommand(), a.checkCommand()},
		a.standingCommands(), a.copyCommands(), a.processCommands(), a.shellCommands(),
		a.mpiCommands(), a.stacksCommands(), a.debugCommands(), a.farmCommands())...)
	return Equip(root)
}

// hiddenMode returns what huddle is when another program starts it, or nil.
func hiddenMode(args []string) func() error {
	switch {
	case len(args) == 1 && args[0] == connect.AgentArgument:
		return agent.Run
	case len(args) == 3 && args[0] == sshd.Argument:
		return func() error { return sshd.Run(args[1], args[2]) }
	case len(args) == 2 && args[0] == sntp.Argument:
		return func() error { return sntp.Set(args[1]) }
	}
	return nil
}

// Run is Main for any program.
func Run(args []string, program func(*App) *cobra.Command) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	a := &App{cancel: cancel}
	a.console = report.NewConsole(os.Stdout, os.Stderr, func(err error) { cancel(outputError{err}) })

	root := program(a)
	a.console.Program = root.Name()
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		teachCompletion(root, a.Names)
	}
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	return a.conclude(err)
}

// conclude prints what has not been said yet, and picks the exit code.
func (a *App) conclude(err error) int {
	var nodes *cluster.Error
	var quiet QuietExit
	code := exitUsage
	switch {
	case err == nil:
		return exitOK
	case errors.As(err, &nodes):
		if slices.ContainsFunc(nodes.Results, func(r cluster.Result) bool { return r.State != cluster.Failed }) {
			return ExitUnknown
		}
		return ExitFailed
	case errors.As(err, &quiet):
		return int(quiet)
	case errors.Is(err, errInterrupted):
		return ExitInterrupted
	case errors.Is(err, syscall.EPIPE):
		return exitClosedPipe
	case errors.As(err, &outputError{}):
		code = ExitFailed
	}
	a.PrintError(err)
	return code
}

// PrintError is for a command that goes on after an error, or picks its own exit code.
func (a *App) PrintError(err error) {
	switch {
	case a.json:
		a.console.Err.PrintJSON(map[string]string{"error": err.Error()})
	case errors.As(err, new(interface{ Lines() []string })): // several mistakes in a file
		for line := range strings.Lines(err.Error()) {
			a.console.Note("%s", report.OneLine(line))
		}
	default:
		a.console.Note("%s", report.OneLine(err.Error()))
	}
}

// CatchSignals turns an interrupt into a clean stop.
func (a *App) CatchSignals() { a.stopOn(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP) }

// stopOn ends the program, through its context, at any of the signals. If that takes too
// long or another comes, it just leaves: the nodes then end the commands by themselves.
func (a *App) stopOn(signals ...os.Signal) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that the write fails instead
	interrupts := make(chan os.Signal, 2)
	for _, s := range signals {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(interrupts, s)
		}
	}
	go func() {
		<-interrupts
		a.cancel(errInterrupted)
		select {
		case <-interrupts:
		case <-time.After(farewell):
		}
		os.Exit(ExitInterrupted)
	}()
}
