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
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
	"github.com/huddle-hpc/huddle/internal/service/configure"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/service/gauge"
	"github.com/huddle-hpc/huddle/internal/service/gdb"
	"github.com/huddle-hpc/huddle/internal/service/inspect"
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
	connect.RelaxTimers()
	// Catching these, rather than dying of them, lets the services clean up.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	table := &proc.Table{Root: "/proc"}
	collector := &metrics.Collector{Table: table, Sys: "/sys"}
	var shrink shrinker
	home, _ := os.Getwd() // if it has no name, there is no way back to it
	agent := tree.Agent{
		Services: map[string]tree.Service{
			exec.Name:         shrink.after(from(home, exec.Serve)),
			proc.ListName:     shrink.after(table.ServeList),
			proc.SignalName:   shrink.after(table.ServeSignal),
			metrics.Name:      shrink.after(collector.Serve),
			metrics.WatchName: shrink.around(collector.ServeWatch),
			terminal.Name:     shrink.after(from(home, terminal.Serve)),
			ranks.Name:        shrink.after(from(home, ranks.Serve)),
			stacks.Name:       shrink.after(stacks.Serve),
			gdb.Name:          shrink.after(from(home, gdb.Serve)),
			gauge.Name:        shrink.after(from(home, gauge.Serve)),
			inspect.Name:      shrink.after((&inspect.Node{Root: "/"}).Serve),
			tasks.Name:        shrink.after(from(home, tasks.Serve)),
			configure.Name:    shrink.after(configure.Node{Root: "/", Limit: configure.CommandLimit}.Serve),
			accounts.Name:     shrink.after(accounts.Surveyor{Table: table}.Serve),
			transfer.PutName:  shrink.after(from(home, transfer.ServePut)),
			transfer.GetName:  shrink.after(from(home, transfer.ServeGet)),
		},
		Redeemers: map[string]connect.Redeemer{
			sshlogin.TicketKind: sshlogin.Redeem,
			connect.CommandKind: connect.RedeemCommand,
			connect.LocalKind:   connect.RedeemLocal,
			connect.SudoKind:    connect.RedeemSudo,
		},
		Machine: tree.ThisMachine(),
	}
	threads := newThreads()
	for name, service := range agent.Services {
		if needsCores(name) {
			agent.Services[name] = threads.forService(service)
		}
	}
	for kind, redeem := range agent.Redeemers {
		agent.Redeemers[kind] = threads.forRelay(redeem)
	}
	return agent.Serve(ctx, polled(os.Stdin), polled(os.Stdout))
}

// from returns a service that begins in the folder that has this name now, as a new
// login would: another may have taken the place of the one that the agent began in.
func from(folder string, service tree.Service) tree.Service {
	return func(stream *link.Stream) error {
		_ = os.Chdir(folder) // if there is none, the old one is the best there is
		return service(stream)
	}
}
