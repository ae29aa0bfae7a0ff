// Package agent puts together what runs on a node: the tree's part, every
// service, and every connector that a relay can use.
package agent

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshlogin"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/service/gdb"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/service/ranks"
	"github.com/huddle-hpc/huddle/internal/service/stacks"
	"github.com/huddle-hpc/huddle/internal/service/tasks"
	"github.com/huddle-hpc/huddle/internal/service/terminal"
	"github.com/huddle-hpc/huddle/internal/service/transfer"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Run serves the parent on stdin and stdout until the link ends.
func Run() error {
	// Catching these, rather than dying of them, lets the services clean up.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	table := &proc.Table{Root: "/proc"}
	var shrink shrinker
	return tree.Agent{
		Services: map[string]tree.Service{
			exec.Name:        shrink.after(exec.Serve),
			proc.ListName:    shrink.after(table.ServeList),
			proc.SignalName:  shrink.after(table.ServeSignal),
			metrics.Name:     shrink.after(metrics.Collector{Table: table, Sys: "/sys"}.Serve),
			terminal.Name:    shrink.after(terminal.Serve),
			ranks.Name:       shrink.after(ranks.Serve),
			stacks.Name:      shrink.after(stacks.Serve),
			gdb.Name:         shrink.after(gdb.Serve),
			tasks.Name:       shrink.after(tasks.Serve),
			transfer.PutName: shrink.after(transfer.ServePut),
			transfer.GetName: shrink.after(transfer.ServeGet),
		},
		Redeemers: map[string]connect.Redeemer{
			sshlogin.TicketKind: sshlogin.Redeem,
			connect.CommandKind: connect.RedeemCommand,
			connect.LocalKind:   connect.RedeemLocal,
			connect.SudoKind:    connect.RedeemSudo,
		},
		Machine: tree.ThisMachine(),
	}.Serve(ctx, os.Stdin, os.Stdout)
}
