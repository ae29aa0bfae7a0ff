// Package serve is the head's one long-running process. It holds the served
// configuration, and starts and stops the parts that answer from it.
package serve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/huddle-hpc/huddle/internal/head/admit"
	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/netboot"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/head/users"
	"github.com/huddle-hpc/huddle/internal/stored"
)

// Options are all that cluster.yaml does not say.
type Options struct {
	Paths paths.Paths
	// Discover, if set, keeps discovery on.
	Discover *discovery.Request
	// Console serves the web console, for which this program must be huddle-head.
	Console bool
	// Demo makes the nodes virtual ones, and gives the console to this process's user alone.
	Demo bool
	// Log takes a line from any goroutine, and must not block.
	Log func(string)
}

type server struct {
	Options
	store  applied.Store
	images image.Store
	keys   *keys.Keys
	board  *board.Board
	served atomic.Pointer[render.Renderer]
	fleet  *fleet.Fleet
	admit  *admit.Server
	boot   *netboot.Server
	slurm  *batch.Keeper
	desk   *discovery.Desk

	garbage collector
	monitor *monitor.Monitor
	alarms  *alarm.Keeper
	console *console.Console // nil if there is none

	// refreshing keeps an older configuration from overtaking a newer.
	refreshing sync.Mutex
	stamp      time.Time // of what is served
	arranging  sync.Mutex
	card       int // the index of the interface that the parts are on
	running    map[config.Part]*running
}

// Run serves until ctx ends, which is no error.
func Run(ctx context.Context, o Options) (err error) {
	s := &server{Options: o, store: applied.Store{Paths: o.Paths, Note: o.Log}, images: image.Store{Paths: o.Paths}, running: map[config.Part]*running{}}
	c, err := s.store.Begin()
	if err != nil {
		return err
	}
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if o.Discover != nil {
		if err := discovery.Possible(c); err != nil {
			return err
		}
	}
	if s.keys, err = keys.Open(o.Paths); err != nil {
		return err
	}
	if s.board, err = board.Open(o.Paths); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.board.Close()) }()
	s.assemble()
	if err := s.openAlarms(); err != nil {
		return err
	}
	s.openConsole()
	s.board.Follow(func(node string, old, now board.Record) {
		if ctx.Err() == nil { // every login ends with serve, which is no news
			s.tell(node, old, now)
		}
	})
	// Whatever is applied from here on finds the socket, and so is not missed.
	socket, err := control.Listen(o.Paths)
	if err != nil {
		return err
	}
	defer socket.Close()
	if err := s.refresh(); err != nil {
		return err
	}

	group, inner := errgroup.WithContext(ctx)
	defer s.stopAll()
	if err := s.arrange(inner); err != nil {
		return err
	}
	s.warn()
	s.announce()
	group.Go(func() error { return s.calls(inner).Serve(inner, socket) })
	group.Go(func() error { return s.fleet.Run(inner) })
	group.Go(func() error { s.monitor.Run(inner); return nil })
	group.Go(func() error { s.alarms.Run(inner); return nil })
	group.Go(func() error { s.desk.Run(inner); return nil })
	group.Go(func() error { s.tend(inner); return nil })
	group.Go(func() error {
		if err := users.Settle(inner, s.Paths); err != nil && inner.Err() == nil {
			s.Log(err.Error())
		}
		return nil
	})
	group.Go(func() error { s.slurm.Run(inner); return nil })
	if s.console != nil {
		group.Go(func() error { s.console.Run(inner); return nil })
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *server) lock() (*os.File, error) {
	file, err := stored.TryLock(s.Paths.InState("serve.lock"))
	if errors.Is(err, stored.ErrLocked) {
		err = fmt.Errorf("another huddle-head serve is running for %s", s.Paths.State)
	}
	return file, err
}

func (s *server) cluster() *config.Cluster { return s.served.Load().Cluster }

func (s *server) assemble() {
	s.fleet = &fleet.Fleet{Paths: s.Paths, Served: s.served.Load, Images: s.images, Board: s.board, Local: s.Demo,
		Counted: func(logins int) { s.garbage.adjust(len(s.cluster().Nodes), logins) }}
	s.monitor = &monitor.Monitor{Paths: s.Paths, Served: s.cluster, Board: s.board, Open: s.fleet.Open, Log: s.Log}
	s.admit = &admit.Server{Served: s.served.Load, Images: s.images, Keys: s.keys, Board: s.board}
	s.slurm = &batch.Keeper{Paths: s.Paths, Keys: s.keys, Board: s.board, Served: s.cluster, Reload: s.refresh, Call: s.fleet.Call, Log: s.Log}
	s.desk = &discovery.Desk{Store: s.store, Served: s.cluster, Reload: s.refresh, Log: s.Log, Standing: s.Discover}
	s.boot = &netboot.Server{Served: s.cluster, Images: s.images, Board: s.board,
		Loaders: netboot.LoaderFolders(s.Paths), Line: s.admit.Line, Unknown: s.desk.Ask}
}

func (s *server) calls(lifetime context.Context) control.Calls {
	calls := control.Calls{control.Reload: func(context.Context, []byte, func(any) error) error { return s.reload(lifetime) }}
	control.Handle(calls, discovery.Call, s.desk.Discover)
	status.Handle(calls, s.board, s.desk.Strangers)
	s.fleet.Handle(calls)
	s.alarms.Handle(calls)
	users.Handle(calls, s.fleet)
	s.monitor.Handle(calls)
	if s.console != nil {
		s.console.Handle(calls)
	}
	return calls
}

func (s *server) reload(lifetime context.Context) error {
	if err := s.refresh(); err != nil {
		return err
	}
	defer s.slurm.Follow(lifetime)
	if err := s.arrange(lifetime); err != nil {
		s.Log(err.Error())
		return fmt.Errorf("serve has taken the change up, but %w", err)
	}
	return nil
}

// catchUp takes up a change whose command was killed before it could ask for that.
// One that is still at work asks by itself, once new users have their homes.
func (s *server) catchUp(lifetime context.Context) {
	s.refreshing.Lock()
	stamp := s.store.Stamp()
	missed := !s.stamp.Equal(stamp)
	s.refreshing.Unlock()
	if missed && time.Since(stamp).Abs() > time.Second && !users.IsSettling(s.Paths) {
		_ = s.reload(lifetime) // the next command that reads the store says why not
	}
}

// refresh serves what was last applied.
func (s *server) refresh() error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	s.stamp = s.store.Stamp()
	c, err := s.store.Current()
	if err != nil {
		return err
	}
	renderer := render.New(c, s.keys)
	if err := batch.Attach(renderer, s.Paths, s.keys); err != nil {
		return err
	}
	// First, since the fleet finds a node that has moved through these files.
	if err := renderer.WriteHead(s.Paths); err != nil {
		s.Log("users of the head may not reach the nodes: " + err.Error())
	}
	s.garbage.adjust(len(c.Nodes), 0)
	if old := s.served.Swap(renderer); old != nil {
		s.forgetReplaced(old.Cluster, c)
		s.fleet.Reloaded()
		s.monitor.Reloaded()
		if s.console != nil {
			s.console.Reloaded()
		}
	}
	return nil
}

// forgetReplaced keeps a new machine from being shown with the troubles of the last.
func (s *server) forgetReplaced(old, now *config.Cluster) {
	for _, was := range old.Nodes {
		if n := now.Node(was.Name); n == nil || n.MAC != was.MAC && was.MAC != (config.MAC{}) {
			s.board.Update(was.Name, func(r *board.Record) {
				if r.Stage != board.Ready { // that one is the fleet's to take back
					r.Stage, r.Trouble = board.Unseen, ""
				}
			})
		}
	}
}
