// Package desk is the process that does one user's work for the console, under that user's
// own uid. It answers the routes under /api/my/, and /app/ on the applications' origin, and
// hears only from callers who work as that user. So the kernel decides what they may touch,
// and nothing here is trusted by anybody else.
//
// It starts in the user's home with a login's variables. It ends with serve, with the
// user's last account, or when it has had no request for half an hour.
package desk

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// Command is the word by which huddle-head is told to be a desk.
const Command = "console-desk"

// Settings are what serve tells a desk, at its start and whenever they change. The user can read them.
type Settings struct {
	Home, Shell string
	// Huddle is the path of that program.
	Huddle string
	Slurm  slurm.Client
	// Applications are those that the admin has listed.
	Applications []config.Application
	// MostUpload is the size of the largest file that may be uploaded.
	MostUpload int64
	// Demo says that the user has started the console, whose variables are a login's already.
	Demo bool
}

// A Desk is what the routes of one user share.
type Desk struct {
	// Life ends when the desk is to, and so must all that it has started.
	Life context.Context

	settings atomic.Pointer[Settings]
	work     sync.WaitGroup
}

// New returns a desk that lives as long as ctx.
func New(ctx context.Context, s Settings) *Desk {
	d := &Desk{Life: ctx}
	d.settings.Store(&s)
	return d
}

// Settings returns those of the moment.
func (d *Desk) Settings() *Settings { return d.settings.Load() }

// InState returns a place among the console's own files in the home. Its folder need not exist.
func (d *Desk) InState(name string) string {
	return filepath.Join(d.Settings().Home, ".local/state/huddle", name)
}

// Go runs work that outlasts a request, and must clear up when Life ends. The desk waits for that.
func (d *Desk) Go(work func()) { d.work.Go(work) }

// Wait returns when all that Go started has.
func (d *Desk) Wait() { d.work.Wait() }

// Handler serves some routes.
func Handler(routes []api.Route) http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(route.Pattern, route.Handler)
	}
	return api.WithErrors(mux)
}

// Main is the process. It has its listener as descriptor 3, and reads settings until its input ends.
func Main(routes func(*Desk) []api.Route) error {
	inherited := os.NewFile(3, "listener")
	listener, err := net.FileListener(inherited)
	if err != nil {
		return err
	}
	inherited.Close() // or the user's programs would have it
	var first Settings
	told := json.NewDecoder(os.Stdin)
	if err := told.Decode(&first); err != nil {
		return err
	}
	_ = os.Chdir(first.Home) // each route says so if it is missing
	if !first.Demo {
		adoptLogin(first.Shell)
	}
	putOnPath(first.Huddle)
	life, end := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer end()
	d := New(life, first)
	go func() {
		defer end()
		for next := new(Settings); told.Decode(next) == nil; next = new(Settings) {
			d.settings.Store(next)
		}
	}()
	handler := Handler(routes(d))
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), BaseContext: func(net.Listener) context.Context { return life },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			d.work.Add(1)
			defer d.work.Done()
			handler.ServeHTTP(w, r)
		})}
	d.Go(func() { <-life.Done(); server.Close() })
	if err = server.Serve(listener); errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	end()
	d.Wait()
	return err
}
