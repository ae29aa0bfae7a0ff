// Package console is the web console's part in serve. It keeps the accounts, answers the
// routes that need the head, and starts the console's other processes: the front, which has
// no rights and alone faces the network, and a desk for each user at work.
//
// The front is not trusted to say who calls. It passes the credentials on, and they are
// checked here for each request, and each second of a long one.
package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/accounts"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/front"
)

// A Console is part of serve.
type Console struct {
	head     *api.Head
	accounts *accounts.Store
	attempts accounts.Attempts
	actions  actionLog
	desks    desks
	sockets  socketFolder
	reloaded chan struct{}
	// open is how it is served now, and nil while it is not.
	open atomic.Pointer[opening]
	// firstLink makes the first admin, and is good while there is none.
	firstLink string
	firstUsed atomic.Bool
}

// Open takes up what the last serve left.
func Open(h *api.Head) (_ *Console, err error) {
	c := &Console{head: h, reloaded: make(chan struct{}, 1), firstLink: rand.Text()}
	c.actions = actionLog{path: c.inState("actions.jsonl"), log: h.Log}
	c.desks = desks{console: c, running: map[string]*runningDesk{}}
	if c.accounts, err = accounts.Open(c.inState("accounts"), h.Log); err != nil {
		return nil, err
	}
	c.sockets, err = newSocketFolder(c.inState("sockets"))
	return c, err
}

func (c *Console) inState(name string) string {
	return filepath.Join(c.head.Paths.InState("console"), name)
}

// Reloaded says that the configuration has changed. It does not block.
func (c *Console) Reloaded() {
	select {
	case c.reloaded <- struct{}{}:
	default:
	}
}

// Run works until ctx ends. What fails is logged and tried again, and stops nothing else.
func (c *Console) Run(ctx context.Context) {
	defer c.sockets.Close()
	listener, err := c.sockets.listen(front.HeadSocket)
	if err != nil {
		c.head.Log("the console is not served: " + err.Error())
		return
	}
	server := &http.Server{Handler: c.handler(), ErrorLog: log.New(lineWriter(c.head.Log), "console: ", 0),
		BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	defer server.Close()
	defer c.desks.stopAll()
	defer c.close()
	for tick, said := time.Tick(2*time.Second), ""; ; {
		if err := c.follow(); err == nil {
			said = ""
		} else if err.Error() != said {
			said = err.Error()
			c.head.Log("console: " + said)
		}
		c.desks.tend()
		select {
		case <-ctx.Done():
			return
		case <-c.reloaded:
		case <-tick:
		}
	}
}

func (c *Console) isOff() bool {
	served := c.head.Served()
	return served.Head.Off[config.WebConsole] || !served.Console.Listen.IsValid()
}

type lineWriter func(string)

func (take lineWriter) Write(line []byte) (int, error) {
	take(string(line))
	return len(line), nil
}

// A socketFolder is reached by its descriptor. The front is handed that, and alone may use
// the sockets in it: a desk asks nobody who they are.
type socketFolder struct{ *os.File }

func newSocketFolder(path string) (socketFolder, error) {
	if err := os.RemoveAll(path); err != nil {
		return socketFolder{}, err
	} else if err := os.Mkdir(path, 0o700); err != nil {
		return socketFolder{}, err
	}
	folder, err := os.Open(path)
	if err != nil {
		return socketFolder{}, err
	}
	if os.Geteuid() == 0 {
		err = folder.Chown(0, frontID)
	}
	return socketFolder{folder}, errors.Join(err, folder.Chmod(0o710))
}

func (f socketFolder) path(name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", f.Fd(), name)
}

func (f socketFolder) listen(name string) (*net.UnixListener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: f.path(name)})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(f.path(name), 0o666)
}
