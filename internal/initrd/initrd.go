// Package initrd takes a node from its kernel to its system. One program plays four parts:
//
//   - The first process mounts the basics, has the root prepared, and starts the system in
//     it. It never exits, which would make the kernel panic: after a failure it reboots.
//   - Its child prepares the root. That is all the work that could crash or run out of memory.
//   - For a shared root, a process that stays for good serves the image to the kernel.
//   - The kernel runs it as modprobe for the modules that it asks for by itself.
package initrd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/boot"
)

// The parts go by the names that they are started under.
const (
	preparerName = "huddle-init-prepare"
	// serverName begins with the mark by which systemd spares a process when it shuts down.
	serverName   = "@huddle-root"
	modprobeName = "/sbin/modprobe"
)

const (
	self    = "/init"
	newRoot = "/sysroot"
	// explained is the exit code of a part that has said why it failed. Go's own for a crash is 2.
	explained = 3
	// readingTime is how long a failure stays on the console.
	readingTime = 30 * time.Second
)

// Main plays the part that args[0] names, and returns the exit code.
func Main(args []string) int {
	var err error
	switch {
	case os.Getpid() == 1 && inInitrd():
		lead(args[1:])
	case args[0] == preparerName:
		err = prepare()
	case args[0] == serverName:
		err = serveShared()
	case args[0] == modprobeName:
		err = modprobe(args[len(args)-1])
	default:
		fmt.Fprintln(os.Stderr, "huddle-init is not run by hand: huddle-head serve sends it to booting nodes")
		return 2
	}
	if err != nil {
		return explained
	}
	return 0
}

// inInitrd is false for a container's first process, whose files are not ours to discard.
func inInitrd() bool {
	var root unix.Statfs_t
	return unix.Statfs("/", &root) != nil || root.Type == unix.TMPFS_MAGIC || root.Type == unix.RAMFS_MAGIC
}

func lead(args []string) {
	err := start(args)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != explained {
		sayFailure(err)
	}
	for {
		say(fmt.Sprintf("rebooting in %v to try again", readingTime))
		time.Sleep(readingTime)
		say(fmt.Sprint("cannot reboot: ", unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)))
	}
}

var basics = []struct {
	path, kind string
	flags      uintptr
}{
	{"/dev", "devtmpfs", unix.MS_NOSUID},
	{"/proc", "proc", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
	{"/sys", "sysfs", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
}

// start returns only if it fails.
func start(args []string) error {
	for _, b := range basics {
		if err := mount(b.kind, b.path, b.kind, b.flags, ""); err != nil {
			return err
		}
	}
	preparer := &exec.Cmd{Path: self, Args: []string{preparerName}, Stderr: os.Stderr}
	if err := preparer.Run(); err != nil {
		return fmt.Errorf("huddle-init crashed or ran out of memory: %w", err)
	}
	program := systemInit(kernelLine())
	if err := switchRoot(); err != nil {
		return fmt.Errorf("switching to the image: %w", err)
	}
	return fmt.Errorf("starting the image's %s: %w", program, unix.Exec(program, append([]string{program}, args...), os.Environ()))
}

func kernelLine() string {
	line, _ := os.ReadFile("/proc/cmdline") // without it, boot.ParseLine says what is missing
	return string(line)
}

func systemInit(kernelLine string) string {
	program := "/sbin/init"
	for _, arg := range boot.KernelArgs(kernelLine) {
		if named, ok := strings.CutPrefix(arg, "init="); ok {
			program = named
		}
	}
	return program
}

func switchRoot() error {
	for _, b := range basics {
		if err := mount(b.path, newRoot+b.path, "", unix.MS_MOVE, ""); err != nil {
			return err
		}
	}
	discard(self, "/lib")
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return err
	}
	return unix.Chroot(".")
}

// discard frees a part of the initrd, which is otherwise in memory for good.
func discard(paths ...string) {
	for _, path := range paths {
		_ = os.RemoveAll(path) // the node runs all the same
	}
}
