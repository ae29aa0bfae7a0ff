package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Go cannot run code between fork and exec, so a command is started by two more copies of
// this program, which know their parts by their names. The first joins the work's mount
// namespace. The second is process 1 of new namespaces, and takes all in them with it.
const (
	joinName = "huddle-image-join"
	initName = "huddle-image-init"

	lifelineFD  = 3 // reads as ended when the work has
	namespaceFD = 4

	cannotRun = 127
)

// An entry says how a command is to run.
type entry struct {
	Work, Hostname string
	// Join says that namespaceFD is open.
	Join bool
	// Inside makes the tree the root, and takes away the power to change the head.
	Inside bool
	// Emulator, if set, is a line for binfmt_misc.
	Emulator string
}

// Being here, this works in every program that has the package, tests too. It runs on the
// main thread, which matters: namespaces and capabilities belong to a thread.
func init() {
	if len(os.Args) < 3 || (os.Args[0] != joinName && os.Args[0] != initName) {
		return
	}
	var e entry
	code, err := 0, json.Unmarshal([]byte(os.Args[1]), &e)
	// A terminal sends these to the command as well, which decides.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	if err == nil && os.Args[0] == joinName {
		code, err = e.join()
	} else if err == nil {
		code, err = e.supervise(os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = cannotRun
	}
	os.Exit(code)
}

func (e entry) join() (int, error) {
	if e.Join {
		syscall.CloseOnExec(namespaceFD)
		if err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(namespaceFD, unix.CLONE_NEWNS)); err != nil {
			return 0, fmt.Errorf("cannot reach the image's mounts: %w", err)
		}
	}
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL,
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC}
	if e.Emulator != "" { // only a user namespace has a binfmt_misc of its own
		same := []syscall.SysProcIDMap{{Size: math.MaxInt32}}
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups = same, same, true
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	child, err := os.StartProcess("/proc/self/exe", append([]string{initName}, os.Args[1:]...), &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr, os.NewFile(lifelineFD, "lifeline")}, Sys: attr})
	if err != nil {
		return 0, fmt.Errorf("cannot make namespaces for the image: %w", err)
	}
	go func() {
		<-stop
		_ = child.Kill()
	}()
	state, err := child.Wait()
	if err != nil {
		return 0, err
	}
	return exitCode(state.Sys().(syscall.WaitStatus)), nil
}

func (e entry) supervise(argv []string) (int, error) {
	syscall.CloseOnExec(lifelineFD)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		os.Exit(cannotRun)
	}()
	syscall.Umask(0o022)
	err := errors.Join(mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), os.Chdir(e.Work))
	if err == nil {
		err = errors.Join(unix.Sethostname([]byte(e.Hostname)), mount("proc", "/proc", "proc", 0, ""))
	}
	if err == nil && e.Emulator != "" {
		if err = mount("none", binfmtDir, "binfmt_misc", 0, ""); err != nil {
			return 0, fmt.Errorf("before Linux 6.7, QEMU must be registered in %s (systemctl restart systemd-binfmt): %w", binfmtDir, err)
		}
		// The file stays open, or the entry would go when confine lets go of the head's mounts.
		var register int
		if register, err = unix.Open(binfmtDir+"/register", unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
			_, err = unix.Write(register, []byte(e.Emulator))
		}
	}
	if err == nil && e.Inside {
		err = confine()
	}
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		if pid, err := syscall.Wait4(-1, &status, 0, nil); pid == cmd.Process.Pid {
			return exitCode(status), nil
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
	}
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// keptPowers are enough to install packages. Without the others, a package's script
// cannot load a module, set the clock or change the network of the head.
var keptPowers = []int{unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL,
	unix.CAP_SETGID, unix.CAP_SETUID, unix.CAP_SETPCAP, unix.CAP_SETFCAP, unix.CAP_SYS_CHROOT,
	unix.CAP_AUDIT_WRITE, unix.CAP_NET_RAW, unix.CAP_NET_BIND_SERVICE}

// confine makes the tree, in the working folder, the root.
func confine() error {
	in := func(name string) string { return filepath.Join(treeFolder, name) }
	const readOnly = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	for _, name := range mountPoints {
		if info, err := os.Lstat(in(name)); err != nil || !info.IsDir() {
			return fmt.Errorf("the image's /%s is not a folder", name)
		}
	}
	if err := errors.Join(
		mount(treeFolder, treeFolder, "", unix.MS_BIND, ""),
		mount("proc", in("proc"), "proc", readOnly, ""),
		mount(runFolder, in("run"), "", unix.MS_BIND, ""),
		mount("tmpfs", in("dev"), "tmpfs", unix.MS_NOSUID, "mode=755"),
	); err != nil {
		return err
	}
	_ = mount("sysfs", in("sys"), "sysfs", readOnly, "") // a user namespace may not, and little needs it
	err := errors.Join(os.Mkdir(in("dev/pts"), 0o755), os.Mkdir(in("dev/shm"), 0o755),
		mount("devpts", in("dev/pts"), "devpts", 0, "newinstance,ptmxmode=666"),
		mount("tmpfs", in("dev/shm"), "tmpfs", 0, ""))
	for name := range strings.FieldsSeq("null zero full random urandom tty") {
		err = errors.Join(err, copyDevice("/dev/"+name, in("dev/"+name)))
	}
	for name, target := range map[string]string{"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		err = errors.Join(err, os.Symlink(target, in("dev/"+name)))
	}
	if err = errors.Join(err, os.Chdir(treeFolder)); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("cannot make the image the root: %w", err)
	}
	err = errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
	for power := range 64 {
		if !slices.Contains(keptPowers, power) {
			if refused := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(power), 0, 0, 0); !errors.Is(refused, unix.EINVAL) {
				err = errors.Join(err, refused)
			}
		}
	}
	return err
}

// copyDevice sees to it that a chmod in the image, as through the link of a masked unit, leaves the head's device alone.
func copyDevice(from, to string) error {
	var device unix.Stat_t
	if unix.Stat(from, &device) == nil && unix.Mknod(to, unix.S_IFCHR, int(device.Rdev)) == nil {
		return os.Chmod(to, 0o666)
	}
	// A user namespace can make none. On a read-only mount, a device can still be written to.
	return errors.Join(os.WriteFile(to, nil, 0o600), mount(from, to, "", unix.MS_BIND, ""),
		unix.MountSetattr(unix.AT_FDCWD, to, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &os.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}

const binfmtDir = "/proc/sys/fs/binfmt_misc"

// machines has the kernel's names for the architectures.
var machines = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// emulator returns what to register so that another architecture's programs run, unless the head has.
func emulator(arch string) (string, error) {
	name := "qemu-" + machines[arch]
	if _, err := os.Stat(filepath.Join(binfmtDir, name)); err == nil {
		return "", nil
	}
	for _, file := range []string{name + ".conf", name + "-static.conf"} {
		if line, err := os.ReadFile("/usr/lib/binfmt.d/" + file); err == nil {
			return strings.TrimSpace(string(line)), nil
		}
	}
	return "", fmt.Errorf("running %s programs on this head needs the package qemu-user-static", arch)
}
