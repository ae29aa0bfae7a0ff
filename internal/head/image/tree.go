package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The parts of a work folder.
const (
	treeFolder = "root"
	runFolder  = "run" // is /run inside, and holds what the head lends
)

var mountPoints = []string{"dev", "proc", "run", "sys"}

// epoch is the time that tools write into files, so that a build can be repeated.
const epoch = 1700000000

// A Tree is an image's files, open for change.
type Tree struct {
	// Dir is where they are, until the work ends. It may lead through /proc: do not resolve it.
	Dir    string
	Family Family

	files
	turn     *turn
	arch     string
	imported bool
	work     string
	started  time.Time // by the clock that stamps files
	// The work's processes end when lifeline's other end is closed, and its mounts with namespace.
	lifeline, namespace *os.File
	held                []io.Closer
}

// newTree returns an empty tree, which must be closed before the turn ends.
func (t *turn) newTree(arch string) (*Tree, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("only root can make or change an image")
	}
	if err := need("mksquashfs", "squashfs-tools"); err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp(t.dir, "work-")
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(work)
	if err != nil {
		return nil, err
	}
	lifeline, end, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	tree := &Tree{turn: t, arch: arch, work: work, started: info.ModTime(), lifeline: lifeline, held: []io.Closer{end, lifeline}}
	for _, name := range []string{treeFolder, runFolder} {
		err = errors.Join(err, os.Mkdir(tree.beside(name), 0o755), os.Chmod(tree.beside(name), 0o755))
	}
	if err = errors.Join(err, tree.open(tree.beside(treeFolder))); err != nil {
		tree.close()
	}
	return tree, err
}

func (t *Tree) open(dir string) (err error) {
	t.Dir = dir
	t.files, err = t.view(dir)
	return err
}

func (t *Tree) close() {
	for _, held := range t.held {
		held.Close()
	}
}

// setAside moves all of the tree to another folder of the work, and leaves the tree empty.
func (t *Tree) setAside(name string) (files, error) {
	dir := t.beside(treeFolder)
	if err := errors.Join(os.Rename(dir, t.beside(name)), os.Mkdir(dir, 0o755), t.open(dir)); err != nil {
		return files{}, err
	}
	return t.view(t.beside(name))
}

// view opens a folder until the work ends.
func (t *Tree) view(dir string) (files, error) {
	root, err := os.OpenRoot(dir)
	if err == nil {
		t.held = append(t.held, root)
	}
	return files{root}, err
}

// beside returns a place in the work folder.
func (t *Tree) beside(name string) string { return filepath.Join(t.work, name) }

func (t *Tree) say(format string, args ...any) {
	t.turn.say("%s: %s", t.turn.name, fmt.Sprintf(format, args...))
}

func need(program, debianPackage string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is needed: install the package %s", program, debianPackage)
	}
	return nil
}

// overlay fills the tree by laying it over what the head's mount program makes of the
// arguments, which copies nothing. Not every head can, so the caller needs another way.
func (t *Tree) overlay(mountArgs ...string) error {
	for _, name := range []string{"lower", "upper", "spare"} {
		if err := os.Mkdir(t.beside(name), 0o755); err != nil {
			return err
		}
	}
	var view, namespace *os.File
	err := onSpareThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		if err := errors.Join(mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Chdir(t.work)); err != nil {
			return err
		}
		if err := exec.Command("mount", slices.Concat([]string{"-n"}, mountArgs, []string{t.beside("lower")})...).Run(); err != nil {
			return err
		}
		// index keeps hard links whole, and redirect_dir lets folders be renamed.
		if err := mount("overlay", treeFolder, "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=spare,index=on,redirect_dir=on"); err != nil {
			return err
		}
		if namespace, err = os.Open("/proc/thread-self/ns/mnt"); err == nil {
			view, err = os.Open(".")
			t.held = append(t.held, namespace, view)
		}
		return err
	})
	if err != nil {
		return err
	}
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return err
	}
	t.namespace = namespace
	return t.open(fmt.Sprintf("/proc/%s/fd/%d/%s", self, view.Fd(), treeFolder))
}

// onSpareThread calls f on a thread that ends with it.
func onSpareThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the main thread never ends, so it is kept busy instead
			defer runtime.UnlockOSThread()
			done <- onSpareThread(f)
			return
		}
		done <- f()
	}()
	return <-done
}

// Command returns a command that runs inside the tree as root, with the head's network and
// apt settings. Whatever it starts ends with it. Add to its Env rather than replacing it.
func (t *Tree) Command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := t.command(ctx, true, t.arch, argv)
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8",
		"DEBIAN_FRONTEND=noninteractive", "APT_CONFIG=/run/apt.conf", "SYSTEMD_OFFLINE=1", "HISTFILE=/dev/null", sourceDate(epoch)}
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); name == "TERM" || strings.HasSuffix(strings.ToLower(name), "_proxy") {
			cmd.Env = append(cmd.Env, setting)
		}
	}
	return cmd
}

// outside returns a command of the head's own, which runs in the work folder.
func (t *Tree) outside(ctx context.Context, argv ...string) *exec.Cmd {
	return t.command(ctx, false, runtime.GOARCH, argv)
}

// command returns one that can run programs of an architecture.
func (t *Tree) command(ctx context.Context, inside bool, arch string, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	e := entry{Work: t.work, Hostname: t.turn.name, Join: t.namespace != nil, Inside: inside}
	if arch != runtime.GOARCH {
		e.Emulator, cmd.Err = emulator(arch)
	}
	if len(argv) == 0 {
		cmd.Err = errors.New("no command to run in the image")
	}
	how, _ := json.Marshal(e)
	cmd.Args = append([]string{joinName, string(how)}, argv...)
	cmd.ExtraFiles = []*os.File{t.lifeline, t.namespace}
	cmd.Env = os.Environ()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func sourceDate(seconds int64) string { return fmt.Sprint("SOURCE_DATE_EPOCH=", seconds) }

// run runs a command, and if it fails says why in its own words.
func (t *Tree) run(what string, cmd *exec.Cmd) error {
	var said lastWords
	cmd.Stderr = &said
	if t.turn.Output != nil {
		cmd.Stderr = io.MultiWriter(&said, t.turn.Output)
	}
	if cmd.Stdout == nil {
		cmd.Stdout = cmd.Stderr
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s failed (%w)%s", what, err, said.cause())
	}
	return nil
}

// output is run for a command that answers.
func (t *Tree) output(what string, cmd *exec.Cmd) (string, error) {
	var answer strings.Builder
	cmd.Stdout = &answer
	err := t.run(what, cmd)
	return answer.String(), err
}

// lastWords keeps the end of what is written to it.
type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	*w = (*w)[max(0, len(*w)-16<<10):]
	return len(p), nil
}

// cause returns apt's first errors, which the later ones only follow from, or else the last lines.
func (w lastWords) cause() string {
	lines := strings.FieldsFunc(withoutPasswords(string(w)), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return ""
	}
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "E: ") })
	if first < 0 {
		return ": " + strings.Join(lines[max(0, len(lines)-3):], "; ")
	}
	return ": " + lines[first]
}
