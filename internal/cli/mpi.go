package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
)

func (a *App) mpiCommands() []*cobra.Command {
	var m mpiLine
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "mpi [OPTION...] PROGRAM [ARG...] [: [OPTION...] PROGRAM [ARG...]]...",
		Short: "Run an MPI program, built with MPICH or Open MPI",
		Long: `Run an MPI program, built with MPICH or Open MPI. With no nodes named, it runs on those
of the batch allocation, or else on this machine.

The exit code is that of the first rank to fail, 2 for bad usage or too few slots, 127 for
a missing program, and 3 if a node was unreachable or lost, or the time ran out.`,
		Example: `  huddle mpi -n 4 ./a.out
  huddle mpi -w 'n[01-16]' -ppn 8 --bind-to core ./solver input.dat
  huddle mpi -f hosts -n 1 ./master : -n 31 ./worker`,
	}
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		if err := m.parse(cmd, words); err != nil {
			return err
		}
		if limit := os.Getenv("MPIEXEC_TIMEOUT"); m.timeout == 0 && !slices.Contains([]string{"", "0", "-1"}, limit) {
			if err := (*duration)(&m.timeout).Set(limit); err != nil {
				return fmt.Errorf("MPIEXEC_TIMEOUT: %w", err)
			}
		}
		m.send = m.send && !dryRun
		return a.launch(cmd.Context(), &m, func(c *cluster.Cluster, job mpi.Job) error {
			if dryRun {
				a.console.ShowPlaces(job, a.json)
				return nil
			}
			return a.runJob(cmd.Context(), &m, c, job)
		})
	}
	m.addTo(cmd, a)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print where the ranks would run, and start none")
	return []*cobra.Command{cmd}
}

func (a *App) runJob(ctx context.Context, m *mpiLine, c *cluster.Cluster, job mpi.Job) error {
	limitGarbage(len(c.Nodes()))
	printer := &report.Ranks{Console: a.console, Ranks: job.Ranks, Label: m.label, JSON: a.json}
	job.Output, job.Done, job.Signals = printer.Output, printer.Done, a.forwardSignals()
	switch {
	case report.IsTerminal(os.Stdin):
		signal.Ignore(syscall.SIGTTIN)
		job.Stdin = foregroundReader{os.Stdin}
	case !m.stdin.used && isInput(os.Stdin):
		job.Stdin = os.Stdin
	}
	err := mpi.Run(ctx, c, job)
	var failure *mpi.Failure
	if err != nil && !errors.As(err, &failure) {
		printer.Close()
		return err
	}
	printer.Conclude(failure)
	if failure != nil {
		return QuietExit(failure.Code)
	}
	return nil
}

// A foregroundReader reads a terminal. In the background it waits, where a plain read
// would stop this program. SIGTTIN must be ignored.
type foregroundReader struct{ terminal io.Reader }

func (r foregroundReader) Read(p []byte) (int, error) {
	for {
		if n, err := r.terminal.Read(p); !errors.Is(err, syscall.EIO) {
			return n, err
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// forwardSignals returns the signals that are for the ranks. They may catch one
// request to end; a second ends the job, and a third leaves that to the nodes.
func (a *App) forwardSignals() <-chan syscall.Signal {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that the write fails instead
	caught, forwarded := make(chan os.Signal, 16), make(chan syscall.Signal, 16)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(caught, s)
		}
	}
	go func() {
		requests := 0
		for s := range caught {
			ends := s != syscall.SIGUSR1 && s != syscall.SIGUSR2
			if ends {
				requests++
			}
			switch {
			case !ends || requests == 1:
				select {
				case forwarded <- s.(syscall.Signal):
				default: // the kernel also merges signals that nobody takes
				}
			case requests == 2:
				a.cancel(errInterrupted)
				time.AfterFunc(farewell, func() { os.Exit(ExitInterrupted) })
			default:
				os.Exit(ExitInterrupted)
			}
		}
	}()
	return forwarded
}
