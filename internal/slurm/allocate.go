package slurm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// holder runs inside the allocation: it prints its variables, and lasts until its input ends.
const holder = `env -0 && printf '\0' && exec cat >/dev/null`

const (
	releasePatience = 5 * time.Second
	// A waiting job's reason is asked for ever less often, down to this.
	slowestAsking = 10 * time.Second
)

// A Wish is what an interactive allocation asks for.
type Wish struct {
	Name, Queue, Account string
	Tasks                int
	Limit                time.Duration
	// Waiting is told the job's id, and why it waits once that is known.
	Waiting func(id, reason string)
}

// An Allocation is held by salloc, which gives it back if this process dies in any way.
type Allocation struct {
	// Env is the whole environment inside.
	Env []string
	// Gone is closed when Slurm has taken it back, or after Release.
	Gone <-chan struct{}

	client Client
	input  io.Closer
	signal func(syscall.Signal)
	exit   error // salloc's, once Gone

	mu        sync.Mutex
	id        string
	complaint string
}

// Allocate waits until Slurm grants a wish, refuses it or stops answering, or ctx ends.
// The allocation must be released.
func (c Client) Allocate(ctx context.Context, w Wish) (*Allocation, error) {
	args := []string{"--no-bell", "--kill-command=TERM", "--job-name=" + w.Name, fmt.Sprint("--ntasks=", w.Tasks), fmt.Sprint("--time=", int(w.Limit.Minutes()))}
	for flag, text := range map[string]string{"partition": w.Queue, "account": w.Account} {
		if text != "" {
			args = append(args, "--"+flag+"="+text)
		}
	}
	a := &Allocation{client: c}
	granted, err := a.start(append(args, "/bin/sh", "-c", holder))
	if err != nil {
		return nil, err
	}
	for pause := 250 * time.Millisecond; err == nil; pause = min(2*pause, slowestAsking) {
		select {
		case a.Env = <-granted:
			job, _ := Inside(a.Env)
			a.mu.Lock()
			defer a.mu.Unlock()
			a.id = job.ID
			return a, nil
		case <-a.Gone:
			err = fmt.Errorf("no allocation: %.500s", cmp.Or(a.complaint, fmt.Sprint("salloc ended: ", a.exit)))
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(pause):
			if id := a.ID(); id == "" {
				err = c.Ping(ctx)
			} else if state, reason, failed := a.state(ctx); errors.Is(failed, ErrDown) {
				err = failed
			} else if state == "PENDING" || state == "CONFIGURING" {
				w.Waiting(id, reason)
			}
		}
	}
	a.Release()
	return nil, err
}

func (a *Allocation) start(args []string) (<-chan []string, error) {
	cmd, err := a.client.command(context.Background(), "salloc", args...)
	if err != nil {
		return nil, err
	}
	// At SIGHUP salloc gives the job back, whether that waits or runs.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGHUP}
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	said, saying := io.Pipe()
	cmd.Stderr = saying
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	granted, started, gone := make(chan []string, 1), make(chan error), make(chan struct{})
	a.input, a.Gone, a.signal = input, gone, func(s syscall.Signal) { _ = cmd.Process.Signal(s) }
	go func() {
		runtime.LockOSThread() // it is this thread's end that sends the signal
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		var readers sync.WaitGroup
		readers.Go(func() { a.listen(said) })
		readers.Go(func() { readVariables(output, granted) })
		a.exit = cmd.Wait()
		saying.Close()
		readers.Wait()
		close(gone)
	}()
	return granted, <-started
}

func readVariables(output io.Reader, whole chan<- []string) {
	var env []string
	for in := bufio.NewReader(output); ; {
		variable, err := in.ReadString(0)
		if err != nil {
			return
		}
		if variable == "\x00" {
			whole <- env
			return
		}
		env = append(env, strings.TrimSuffix(variable, "\x00"))
	}
}

func (a *Allocation) listen(said io.ReadCloser) {
	defer said.Close()
	named := regexp.MustCompile(`^(?:Pending|Granted) job allocation (\d+)$`)
	for lines := bufio.NewScanner(said); lines.Scan(); {
		line := strings.TrimPrefix(lines.Text(), "salloc: ")
		a.mu.Lock()
		if found := named.FindStringSubmatch(line); found != nil {
			a.id = found[1]
		} else if text, failed := strings.CutPrefix(line, "error: "); failed || strings.Contains(line, "revoked") {
			a.complaint = strings.TrimPrefix(a.complaint+"; "+strings.TrimSuffix(text, "."), "; ")
		}
		a.mu.Unlock()
	}
}

// ID is the job's.
func (a *Allocation) ID() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.id
}

func (a *Allocation) state(ctx context.Context) (state, reason string, _ error) {
	rows, err := a.client.table(ctx, "squeue", "Tr", "--states=all", "--jobs="+a.ID())
	if len(rows) == 0 {
		return "", "", err
	}
	return rows[0][0], strings.TrimPrefix(rows[0][1], "None"), nil
}

// Revoked says whether Slurm has ended the job. Ranks that die of that can be heard of before salloc is.
func (a *Allocation) Revoked(ctx context.Context) bool {
	select {
	case <-a.Gone:
		return true
	default:
		state, _, _ := a.state(ctx)
		return state != "" && state != "RUNNING" && state != "SUSPENDED"
	}
}

// Release gives the allocation back. If the controller is down, the job lasts until its time limit.
func (a *Allocation) Release() {
	if a.input.Close(); a.Env == nil {
		a.signal(syscall.SIGHUP)
	}
	defer time.AfterFunc(releasePatience, func() { a.signal(syscall.SIGKILL) }).Stop()
	if <-a.Gone; a.exit != nil && a.ID() != "" {
		_, _ = a.client.run(context.Background(), "scancel", a.ID()) // salloc may have been killed
	}
}

// Allows cuts a time down to the queue's limit, beyond which a job would wait for ever.
func (q Queue) Allows(wanted time.Duration) time.Duration {
	found := regexp.MustCompile(`^(?:(\d+)-)?(?:(\d+):)?(\d+):\d+$`).FindStringSubmatch(q.Limit)
	if found == nil {
		return wanted
	}
	return min(wanted, time.Duration(max(1, (whole(found[1])*24+whole(found[2]))*60+whole(found[3])))*time.Minute)
}
