// Package terminal keeps a user's login shells on the head, each shown in one page at a time.
//
// A shell outlasts its socket, and the end of its output is kept for the next. While a page is
// connected, one that draws slowly slows the shell. A shell is hung up when it is closed, when
// no page has shown it for half an hour, and with the desk; its session's processes end with it.
package terminal

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/projects"
	service "github.com/huddle-hpc/huddle/internal/service/terminal"
)

const (
	mostShells = 8
	abandoned  = 30 * time.Minute
)

type wish struct {
	Project string `json:"project"`
}

type listed struct {
	ID      string `json:"id"`
	Project string `json:"project,omitempty"`
	// Ended says how the shell did, such as "exited with 1".
	Ended string `json:"ended,omitempty"`
}

type keeper struct {
	desk   *desk.Desk
	mu     sync.Mutex
	shells []*shell
}

// Routes are those of terminals.
func Routes(d *desk.Desk) []api.Route {
	k := &keeper{desk: d}
	return []api.Route{
		{Pattern: "GET /api/my/terminals", Role: api.Member, Handler: api.Get(k.list)},
		{Pattern: "POST /api/my/terminals", Role: api.Member, Handler: api.JSON(k.open)},
		{Pattern: "DELETE /api/my/terminals/{id}", Role: api.Member, Handler: api.Get(k.close)},
		{Pattern: "GET /api/my/terminals/{id}/socket", Role: api.Member, Handler: k.connect},
	}
}

func (k *keeper) list(*http.Request) ([]listed, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := []listed{}
	for _, s := range k.shells {
		all = append(all, listed{s.id, s.project, s.screen.ending()})
	}
	return all, nil
}

func (k *keeper) open(_ *http.Request, in wish) (listed, error) {
	settings := k.desk.Settings()
	folder := settings.Home
	if in.Project != "" {
		project, err := projects.Find(k.desk, in.Project)
		if err != nil {
			return listed{}, err
		}
		folder = project.Folder
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.shells) >= mostShells {
		at := slices.IndexFunc(k.shells, func(s *shell) bool { return s.screen.ending() != "" })
		if at < 0 {
			return listed{}, api.Errorf(http.StatusTooManyRequests, "you have %d terminals, which is the most: close one on the Terminal page", mostShells)
		}
		k.shells[at].hangUp()
		k.shells = slices.Delete(k.shells, at, at+1)
	}
	started, err := service.StartShell(settings.Shell, folder, service.Settings{
		Size: service.Size{Rows: 24, Columns: 80}, Environment: []string{"TERM=xterm-256color", "COLORTERM=truecolor"}, Language: "C.UTF-8",
	})
	if err != nil {
		return listed{}, fmt.Errorf("cannot start your shell in %s: %w", folder, err)
	}
	life, hangUp := context.WithCancel(k.desk.Life)
	s := &shell{Shell: started, id: rand.Text(), project: in.Project, life: life, hangUp: hangUp,
		screen: newScreen(time.AfterFunc(abandoned, hangUp)), keys: make(chan []byte, mostWaitingKeys), gone: make(chan struct{})}
	k.shells = append(k.shells, s)
	k.desk.Go(func() {
		s.run()
		<-life.Done()
		k.forget(s)
	})
	return listed{ID: s.id, Project: s.project}, nil
}

func (k *keeper) forget(s *shell) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.shells = slices.DeleteFunc(k.shells, func(other *shell) bool { return other == s })
}

func (k *keeper) find(r *http.Request) (*shell, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	at := slices.IndexFunc(k.shells, func(s *shell) bool { return s.id == r.PathValue("id") })
	if at < 0 {
		return nil, api.Errorf(http.StatusNotFound, "there is no terminal %.40q; it may have been closed", r.PathValue("id"))
	}
	return k.shells[at], nil
}

func (k *keeper) close(r *http.Request) (api.None, error) {
	s, err := k.find(r)
	if err == nil {
		s.hangUp()
		<-s.gone
		k.forget(s)
	}
	return api.None{}, err
}

func (k *keeper) connect(w http.ResponseWriter, r *http.Request) error {
	s, err := k.find(r)
	if err != nil {
		return err
	}
	return api.Socket(func(r *http.Request, conn *websocket.Conn) error { return s.talk(r, conn) })(w, r)
}
