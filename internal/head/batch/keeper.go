package batch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

const (
	largestLog = 16 << 20
	// A large cluster's configuration is too long to compare with its files each second.
	compareEvery = 30 * time.Second
)

// stopPatience lets slurmctld save a large queue.
var stopPatience = 2 * time.Minute

// A Keeper is part of serve. It keeps munged and slurmctld running on the head, and learns the nodes' sizes.
type Keeper struct {
	Paths  paths.Paths
	Keys   *keys.Keys
	Board  *board.Board
	Served func() *config.Cluster
	// Reload has the nodes' files made anew, and Call reaches a service of a node.
	Reload func() error
	Call   func(ctx context.Context, node, service string, use func(*link.Stream)) error
	Log    func(string)

	mu      sync.Mutex
	trouble string
	again   time.Time
	// conf is for confOf, guard, and the machines as they were stored at confAt.
	conf   []string
	guard  []string
	confOf *config.Cluster
	confAt time.Time
	// agreed is when the files were last seen to hold conf.
	agreed time.Time
}

// Run works until ctx ends, and leaves the daemons running.
func (k *Keeper) Run(ctx context.Context) {
	var learning sync.WaitGroup
	defer learning.Wait()
	learning.Go(func() { k.learn(ctx) })
	for tick := time.Tick(time.Second); ctx.Err() == nil; await(ctx, tick) {
		k.Follow(ctx)
	}
}

// Follow returns once the controller runs what is served, unless that fails or has just failed.
func (k *Keeper) Follow(ctx context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Now().Before(k.again) {
		return
	}
	if err := k.tend(ctx, k.Served().Base()); err == nil {
		k.trouble = ""
	} else if k.again = time.Now().Add(20 * time.Second); err.Error() != k.trouble && ctx.Err() == nil {
		k.trouble = err.Error()
		k.Log("Slurm is not served: " + k.trouble)
	}
}

func (k *Keeper) inState(name string) string { return k.Paths.InState("slurm/" + name) }

func (k *Keeper) headConf(c *config.Cluster, slurmctld string) ([]string, error) {
	var stored time.Time
	if info, err := os.Stat(machinesPath(k.Paths)); err == nil {
		stored = info.ModTime()
	}
	guard, err := k.guardHistory(slurmctld)
	if err != nil {
		return nil, err
	}
	if c != k.confOf || !stored.Equal(k.confAt) || !slices.Equal(guard, k.guard) {
		known, _, err := readMachines(k.Paths, c)
		if err != nil {
			return nil, err
		}
		k.confOf, k.confAt, k.guard, k.agreed = c, stored, guard, time.Time{}
		k.conf = slurmConf(c, known, append(guard, `StateSaveLocation="`+k.inState("saved")+`"`, `JobCompLoc="`+k.inState("history")+`"`,
			`SlurmctldLogFile="`+k.inState("slurmctld.log")+`"`)...)
	}
	return k.conf, nil
}

func (k *Keeper) tend(ctx context.Context, c *config.Cluster) error {
	started, path := startedPath(k.Paths), filepath.Join(k.Paths.Slurm, "slurm.conf")
	if len(c.Queues) == 0 {
		if _, err := os.Stat(started); err != nil {
			return nil //nolint:nilerr // there never were queues
		}
		if info, err := os.Stat(path); err == nil && info.Size() > 0 && !render.IsOwn(path) {
			return os.Remove(started) // the site has taken Slurm over, and what runs is its own
		}
		k.Log("stopping Slurm, since there are no queues")
		err := errors.Join(stop(ctx, runningController()), stop(ctx, mungedPID()))
		if err == nil && render.IsOwn(path) {
			err = os.Remove(path)
		}
		if err != nil {
			return err // the mark stays, so this is tried again
		}
		return os.Remove(started)
	}
	munged, slurmctld := program("munged"), program("slurmctld")
	if munged == "" || slurmctld == "" {
		return errors.New("the head lacks munged or slurmctld: install munge, slurmctld and slurm-client")
	}
	if _, err := os.Stat(started); err != nil && runningController() != 0 {
		return errors.New("another slurmctld is running: stop it, or take the queues out of cluster.yaml to use it as it is")
	}
	conf, err := k.headConf(c, slurmctld)
	if err == nil && time.Since(k.agreed) < compareEvery && mungedPID() != 0 && runningController() != 0 {
		return nil
	} else if err == nil {
		err = render.WriteOwn(path, conf...)
	}
	if err != nil {
		return err
	}
	if mungedPID() == 0 && !listens(mungeSocket) {
		if err := errors.Join(os.MkdirAll(runFolder, 0o755), os.Chmod(runFolder, 0o755)); err != nil {
			return err
		} else if err := launch(ctx, munged, mungedCommand(k.Keys.MungeFile)[1:]...); err != nil {
			return err
		}
	}
	text := render.Marked(conf...)
	if read, _ := os.ReadFile(started); bytes.Equal(read, text) && runningController() != 0 {
		k.agreed = time.Now()
		return k.trimLog()
	}
	// Slurm 22.05 takes new nodes only at a start. Its jobs are in the saved state.
	err = errors.Join(render.WriteOwn(filepath.Join(k.Paths.Slurm, "cgroup.conf"), cgroupConf(c)...), os.MkdirAll(k.inState("saved"), 0o700))
	if err == nil {
		err = stop(ctx, runningController())
	}
	if err != nil {
		return err
	}
	// It would not start after the cluster is renamed. Newer ones keep the cluster's id there too.
	if named, _ := os.ReadFile(k.inState("saved/clustername")); !strings.HasPrefix(strings.TrimSpace(string(named))+"|", strings.ToLower(c.Name)+"|") {
		_ = os.Remove(k.inState("saved/clustername"))
	}
	if err := errors.Join(os.WriteFile(started, text, 0o600), launch(ctx, slurmctld, "-f", path)); err != nil {
		return err
	}
	return k.awaitController(ctx, Client(k.Paths, c))
}

func (k *Keeper) awaitController(ctx context.Context, client slurm.Client) (err error) {
	tick := time.Tick(100 * time.Millisecond)
	for began := time.Now(); await(ctx, tick); {
		if err = client.Ping(ctx); !errors.Is(err, slurm.ErrDown) {
			break
		} else if waited := time.Since(began); waited > 5*time.Minute || waited > 10*time.Second && runningController() == 0 {
			return fmt.Errorf("slurmctld did not start: see %s", k.inState("slurmctld.log"))
		}
	}
	if err == nil && runningController() == 0 { // or another would be started each second
		return fmt.Errorf("a slurmctld answers, but does not hold %s: stop it, and see that /run has room", controllerPID)
	}
	return err
}

func (k *Keeper) trimLog() error {
	path := k.inState("slurmctld.log")
	if info, err := os.Stat(path); err == nil && info.Size() > largestLog {
		if pid := runningController(); pid != 0 {
			return errors.Join(os.Rename(path, path+".1"), syscall.Kill(pid, syscall.SIGUSR2))
		}
	}
	return nil
}

func program(name string) string {
	for _, folder := range []string{"", "/usr/local/sbin/", "/usr/sbin/"} {
		if path, err := exec.LookPath(folder + name); err == nil {
			return path
		}
	}
	return ""
}

// launch runs a daemon, which detaches by itself.
func launch(ctx context.Context, path string, args ...string) error {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), path, args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, "/", time.Second
	if out, err := cmd.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w: %.500s", path, err, strings.Join(strings.Fields(string(out)), " "))
	}
	return nil
}

// runningController returns the one that has locked its pid file, or 0. Unlike a stored pid, that is never stale.
func runningController() int {
	file, err := os.Open(controllerPID)
	if err != nil {
		return 0
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock) != nil || lock.Type == syscall.F_UNLCK {
		return 0
	}
	return max(0, int(lock.Pid))
}

// mungedPID returns 0 unless it runs. With --force, munged holds no lock that would tell.
func mungedPID() int {
	text, _ := os.ReadFile(runFolder + "/munged.pid") // none is written before its first start
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); !bytes.Contains(stat, []byte(" (munged) ")) || bytes.Contains(stat, []byte(") Z ")) {
		return 0
	}
	return pid
}

// listens finds a munged that runs without its pid file, as when /run is full.
func listens(socket string) bool {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err == nil {
		_ = conn.Close()
	}
	return err == nil || errors.Is(err, syscall.EAGAIN) // its backlog is full
}

func stop(ctx context.Context, pid int) error {
	if pid == 0 {
		return nil
	}
	// It lets go of the file before its ports.
	runs := func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err == nil && !bytes.Contains(stat, []byte(") Z "))
	}
	_ = syscall.Kill(pid, syscall.SIGTERM) // it may have just ended
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
	defer cancel()
	for tick := time.Tick(50 * time.Millisecond); runs(); {
		if !await(ctx, tick) {
			return fmt.Errorf("process %d of Slurm does not stop", pid)
		}
	}
	return nil
}
