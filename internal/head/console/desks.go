package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/accounts"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

const (
	idleDesk = 30 * time.Minute
	// recheckUser is how long a directory's change to a user may go unnoticed.
	recheckUser = time.Minute
)

var errStopping = api.Errorf(http.StatusServiceUnavailable, "the console is stopping")

// desks starts one for each user when it is first needed.
type desks struct {
	console *Console
	started atomic.Int64
	chores  sync.WaitGroup

	mu      sync.Mutex
	running map[string]*runningDesk // by user; nil once all were stopped
}

// A runningDesk has its own lock, so that one user's slow directory or home holds up no other.
type runningDesk struct {
	mu      sync.Mutex
	child   *child // nil while there is none
	socket  string
	user    systemUser
	account string // that used it last
	told    *config.Cluster
	used    time.Time
	checked time.Time
}

// open returns the name of the socket at which an account's work is done.
func (d *desks) open(a accounts.Account) (string, error) {
	if a.User == "" {
		return "", api.Errorf(http.StatusForbidden, "the account %s has no system account to work under: an admin can name one under Accounts", a.Name)
	}
	d.mu.Lock()
	r := d.running[a.User]
	if r == nil && d.running != nil {
		r = &runningDesk{}
		d.running[a.User] = r
	}
	d.mu.Unlock()
	if r == nil {
		return "", errStopping
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if d.update(r); r.child == nil {
		if err := d.start(r, a.User); err != nil {
			return "", err
		}
	}
	if a.UID != 0 && a.UID != int(r.user.ids.Uid) {
		return "", api.Errorf(http.StatusForbidden, "the user %s has another uid than it had, and may be somebody else: an admin can name it again under Accounts", a.User)
	}
	r.used, r.account = time.Now(), a.Name
	return r.socket, nil
}

func (d *desks) start(r *runningDesk, name string) (err error) {
	var as *syscall.Credential
	env := os.Environ()
	if d.console.head.Demo {
		r.user = demoUser()
	} else if r.user, err = d.find(name); err != nil {
		return err
	} else if as, env = &r.user.ids, d.loginVariables(r.user); os.Geteuid() != 0 {
		return api.Errorf(http.StatusServiceUnavailable, "serve is not root, so it cannot work as %s; huddle-head demo is for one user with no root", name)
	}
	r.socket, r.told, r.checked, r.used = fmt.Sprint("desk", d.started.Add(1)), d.console.head.Served(), time.Now(), time.Now()
	listener, err := d.console.sockets.listen(r.socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	file, err := listener.File()
	if err != nil {
		return err
	}
	defer file.Close()
	if r.child, err = startChild(desk.Command, as, env, []*os.File{file}, d.settings(r.user, r.told)); err != nil {
		os.Remove(d.console.sockets.path(r.socket))
		return fmt.Errorf("cannot start a process as %s: %w", name, err)
	}
	return nil
}

// find does not wait for the head's own accounts to follow cluster.yaml.
func (d *desks) find(name string) (systemUser, error) {
	if described := d.console.head.Served().User(name); described != nil && described.Removed {
		return systemUser{}, api.Errorf(http.StatusForbidden, "the user %s was removed", name)
	}
	return findUser(name)
}

func (d *desks) loginVariables(u systemUser) []string {
	env := []string{"HOME=" + u.home, "USER=" + u.name, "LOGNAME=" + u.name, "SHELL=" + cmp.Or(u.shell, "/bin/sh"),
		"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=" + cmp.Or(os.Getenv("LANG"), "C.UTF-8")}
	if path := cmp.Or(batch.Client(d.console.head.Paths, d.console.head.Served()).Config, os.Getenv("SLURM_CONF")); path != "" {
		env = append(env, "SLURM_CONF="+path)
	}
	return env
}

func (d *desks) settings(u systemUser, c *config.Cluster) desk.Settings {
	huddle, _ := deploy.FindProgram("") // what needs it says so if it is missing
	return desk.Settings{Home: u.home, Shell: cmp.Or(u.shell, "/bin/sh"), Huddle: huddle,
		Slurm: batch.Client(d.console.head.Paths, c), MostUpload: c.Console.MostUpload, Applications: c.Applications,
		Demo: d.console.head.Demo}
}

// update passes on a new configuration, and stops a desk whose user is gone or has changed.
func (d *desks) update(r *runningDesk) {
	if r.child == nil {
		return
	} else if r.child.hasEnded() {
		d.stop(r)
		return
	}
	served := d.console.head.Served()
	if !d.console.head.Demo && (served != r.told || time.Since(r.checked) > recheckUser) {
		now, err := d.find(r.user.name)
		r.checked = time.Now()
		if api.Status(err) == http.StatusForbidden || err == nil && !reflect.DeepEqual(now, r.user) {
			d.stop(r)
			return
		}
	}
	if served != r.told {
		if r.told = served; r.child.tell(d.settings(r.user, served)) != nil {
			d.stop(r)
		}
	}
}

func (d *desks) stop(r *runningDesk) {
	if r.child == nil {
		return
	}
	os.Remove(d.console.sockets.path(r.socket))
	if r.child.stop(); r.child.failure != nil {
		d.console.head.Log(fmt.Sprintf("console: the process for %s has failed: %v", r.user.name, r.child.failure))
	}
	r.child = nil
}

// tend stops those that are idle, or that no account needs.
func (d *desks) tend() {
	d.mu.Lock()
	running := maps.Clone(d.running)
	d.mu.Unlock()
	for user, r := range running {
		if !r.mu.TryLock() {
			continue
		}
		d.chores.Go(func() {
			defer r.mu.Unlock()
			if d.update(r); r.child != nil && (time.Since(r.used) > idleDesk || d.console.isOff() || !d.isNeeded(user, r.account)) {
				d.stop(r)
			}
		})
	}
}

// isNeeded tries the likeliest account first, since there may be tens of thousands.
func (d *desks) isNeeded(user, likeliest string) bool {
	needs := func(a accounts.Account) bool { return a.User == user && a.Role.Covers(api.Member) }
	a, _ := d.console.accounts.Get(likeliest)
	return needs(a) || d.console.accounts.Any(needs)
}

func (d *desks) stopAll() {
	d.mu.Lock()
	running := slices.Collect(maps.Values(d.running))
	d.running = nil
	d.mu.Unlock()
	for _, r := range running {
		d.chores.Go(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			d.stop(r)
		})
	}
	d.chores.Wait()
}
