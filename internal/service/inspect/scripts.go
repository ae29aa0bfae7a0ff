package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/exec"
)

// SearchPath is the scripts' PATH, and serves where there is none.
const SearchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

const (
	mostScripts = 64
	// dying is how long a script that was stopped is waited for.
	dying = 5 * time.Second
)

// A Script is a site's own test that did not pass.
type Script struct{ Path, Failure string }

// runScripts runs all at once, so that they share one time limit.
func (n *Node) runScripts(ctx context.Context, e *Expect) (failed []Script) {
	limit := cmp.Or(e.ScriptLimit, usualScriptLimit)
	stopping, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var mu sync.Mutex
	var running sync.WaitGroup
	note := func(path, outcome string, err error) {
		if err != nil {
			mu.Lock()
			defer mu.Unlock()
			failed = append(failed, Script{path, clip(outcome + ": " + err.Error())})
		}
	}
	for _, place := range e.Scripts {
		if e.Ignores(Scripts, place) {
			continue
		}
		running.Go(func() {
			programs, err := patiently(stopping, n, "scripts "+place, func() ([]program, error) { return programsAt(place) })
			note(place, "was not run", err)
			for _, p := range programs {
				if e.Ignores(Scripts, p.path) {
					continue
				}
				running.Go(func() {
					if note(p.path, "was not run", p.refusal); p.refusal == nil {
						note(p.path, "failed", runScript(stopping, p.path, limit))
					}
				})
			}
		})
	}
	running.Wait()
	slices.SortFunc(failed, func(a, b Script) int { return strings.Compare(a.Path, b.Path) })
	return failed[:min(len(failed), mostScripts)]
}

type program struct {
	path    string
	refusal error
}

// programsAt returns a file, or a folder's files but for those that editors and package managers leave.
func programsAt(place string) (programs []program, err error) {
	if err := trusted(place); err != nil {
		return nil, err
	}
	if info, err := os.Stat(place); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return []program{{path: place}}, nil
	}
	entries, err := os.ReadDir(place)
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || strings.Contains(name, ".dpkg-") || strings.Contains(name, ".rpm") {
			continue
		}
		path := filepath.Join(place, name)
		programs = append(programs, program{path, trusted(path)})
	}
	if len(programs) > mostScripts {
		return nil, fmt.Errorf("it has more than %d scripts", mostScripts)
	}
	return programs, err
}

// trusted makes sure that only root and the caller have a say in what a path leads to,
// through every folder and link on the way.
func trusted(path string) error {
	at, links := "/", 0
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return err
		}
		owner, mode := info.Sys().(*syscall.Stat_t), info.Mode()
		// In a sticky folder, nobody can replace another's entry. Anyone can add one, though.
		passedThrough := mode.IsDir() && mode&fs.ModeSticky != 0 && slices.ContainsFunc(rest, func(name string) bool { return name != "" && name != "." })
		switch {
		case owner.Uid != 0 && int(owner.Uid) != os.Geteuid():
			return fmt.Errorf("%s belongs to uid %d, and not to root or the caller", next, owner.Uid)
		case mode&fs.ModeSymlink != 0:
			target, err := os.Readlink(next)
			if links++; err != nil || links > 40 {
				return &fs.PathError{Op: "follow", Path: next, Err: syscall.ELOOP}
			} else if filepath.IsAbs(target) {
				at = "/"
			}
			rest = append(strings.Split(target, "/"), rest...)
		case mode&0o022 != 0 && !passedThrough:
			return fmt.Errorf("others than its owner may write to %s", next)
		default:
			at = next
		}
	}
	return nil
}

func runScript(stopping context.Context, path string, limit time.Duration) error {
	waiting, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(dying, cancel) })()
	environment := []string{"PATH=" + SearchPath, "LANG=C.UTF-8", "HUDDLE_SCRIPT=" + path}
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "SLURM") || strings.HasPrefix(variable, "HOME=") {
			environment = append(environment, variable)
		}
	}
	var output connect.Tail
	runner := exec.NewRunner(connect.Origin{Dir: "/", Env: environment})
	exit, stopped, err := runner.Run(stopping, waiting, `exec "$HUDDLE_SCRIPT"`, nil, &output, &output)
	switch {
	case stopped:
		return service.TimedOut(limit)
	case err != nil:
		return err
	case exit.Signal != "":
		err = errors.New("signal " + exit.Signal)
	case exit.Code != 0:
		err = fmt.Errorf("exit %d", exit.Code)
	}
	if said := strings.TrimSpace(string(output.Bytes())); err != nil && said != "" {
		err = fmt.Errorf("%w: %s", err, said[strings.LastIndexByte(said, '\n')+1:])
	}
	return err
}
