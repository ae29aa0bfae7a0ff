package headcli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/internal/head/serve"
)

func (a *app) serveCommand() *cobra.Command {
	var discover bool
	var deny []string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Boot the nodes and keep in touch with them, until stopped",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			options := serve.Options{Paths: a.paths()}
			if discover {
				options.Discover = &discovery.Request{}
				if options.Discover.Deny, err = parseDeny(deny); err != nil {
					return err
				}
			} else if len(deny) > 0 {
				return errors.New("--deny needs --discover")
			}
			return a.serve(cmd.Context(), options)
		},
	}
	cmd.Flags().BoolVar(&discover, "discover", false, "give every unknown machine that asks to boot the next free name")
	addDeny(cmd, &deny)
	a.AddJSON(cmd, "print a JSON object for each line")
	return cmd
}

func (a *app) serve(ctx context.Context, options serve.Options) error {
	// Being stopped is serve's normal end. A second signal is not caught.
	ctx, release := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer release()
	context.AfterFunc(ctx, release)
	log, flush := a.serveLog()
	defer flush()
	options.Log, options.Console = log, true
	return serve.Run(ctx, options)
}

// serveLog never blocks, so that a paused terminal does not stop the cluster.
func (a *app) serveLog() (log func(string), flush func()) {
	type event struct {
		Time    time.Time `json:"time"`
		Message string    `json:"message"`
	}
	show := func(e event) {
		if a.JSON() {
			a.printJSON(e)
		} else {
			a.Console().Out.Printf("%s %s", e.Time.Format(time.TimeOnly), report.Plain(report.OneLine(e.Message)))
		}
	}
	var dropped atomic.Int64
	events, flushed := make(chan *event, 1<<15), make(chan struct{})
	go func() {
		defer close(flushed)
		for e := <-events; e != nil; e = <-events {
			show(*e)
			if len(events) == 0 && dropped.Load() > 0 {
				show(event{time.Now(), fmt.Sprintf("left out %d lines while the output was not read", dropped.Swap(0))})
			}
		}
	}()
	offer := func(e *event) {
		select {
		case events <- e:
		default:
			dropped.Add(1)
		}
	}
	return func(line string) { offer(&event{time.Now(), line}) }, func() {
		offer(nil)
		select {
		case <-flushed:
		case <-time.After(5 * time.Second):
		}
	}
}
