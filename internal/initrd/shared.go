package initrd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/words"
)

// The server has the remote on its standard input and the kernel's log as its standard
// error. On its standard output it tells the preparer why a read failed.
const kernelSocketFD = 3

// shareImage starts the server of a device that reads the image on demand, and has use mount it.
func (p preparer) shareImage(use func(device string) error) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[0])
	complaints, err := startServer(p.Remote(), os.NewFile(uintptr(pair[1]), "nbd"))
	if err != nil {
		return fmt.Errorf("starting the server of the shared root: %w", err)
	}
	defer complaints.Close()
	device, err := connectNBD(pair[0], p.Plan.ImageSize)
	if err == nil {
		err = use(device)
	}
	if err != nil {
		// The kernel says only that a read failed.
		_ = complaints.SetReadDeadline(time.Now().Add(time.Second))
		said, _ := io.ReadAll(io.LimitReader(complaints, 4096))
		if first, _, _ := bytes.Cut(said, []byte("\n")); len(first) > 0 {
			return errors.New(string(first))
		}
	}
	return err
}

func startServer(remote []byte, socket *os.File) (complaints *os.File, _ error) {
	defer socket.Close()
	kmsg, err := os.OpenFile("/dev/kmsg", os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	defer kmsg.Close()
	complaints, far, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	server := &exec.Cmd{
		Path: self, Args: []string{serverName}, Env: []string{"GOMAXPROCS=2", "GOGC=25", "GODEBUG=disablethp=1"},
		Stdin: bytes.NewReader(remote), Stdout: far, Stderr: kmsg, ExtraFiles: []*os.File{socket},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	return complaints, server.Start()
}

// serveShared answers the kernel until the node is switched off. It keeps the initrd as
// its root, so nothing that it does can wait for the device that it serves.
func serveShared() error {
	signal.Ignore(unix.SIGTERM, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGPIPE)
	log := logTo(os.Stderr)
	complain := func(err error) {
		log(err.Error())
		fmt.Fprintln(os.Stdout, words.Line(err.Error())) // which fails once the preparer is gone
	}
	err := fmt.Errorf("the shared root has stopped: %w", serveRemote(log, complain))
	complain(err)
	return err
}

func serveRemote(log func(string), complain func(error)) error {
	if err := errors.Join(withstandPressure(), withstandStops()); err != nil {
		return err
	}
	remote, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	image, err := boot.OpenRemote(remote, log)
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(kernelSocketFD, true); err != nil {
		return err
	}
	return serveNBD(os.NewFile(kernelSocketFD, "nbd"), image, complain)
}

// withstandStops has the kernel continue this process if it is stopped. On shutting down,
// systemd stops all processes and then looks for files, which would otherwise never end.
func withstandStops() error {
	const patience = 2 * time.Second
	event := struct { // a sigevent
		_      uintptr
		signal int32
		_      [52]byte
	}{signal: int32(unix.SIGCONT)}
	var timer int32
	if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer))); errno != 0 {
		return os.NewSyscallError("timer_create", errno)
	}
	period := unix.NsecToTimespec(int64(patience))
	postpone := func() {
		due := unix.ItimerSpec{Value: period, Interval: period}
		_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&due)), 0, 0, 0) // all of it is valid
	}
	postpone()
	go func() {
		for range time.Tick(patience / 2) {
			postpone()
		}
	}()
	return nil
}

// withstandPressure keeps this process from being killed, swapped out or made to wait
// for others when memory is short, which is when the system reads its image most.
func withstandPressure() error {
	// Kernels before 5.6 do not know it. Threads that start later inherit it.
	_, _, _ = syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_IO_FLUSHER, 1, 0, 0, 0, 0)
	return errors.Join(
		os.WriteFile("/proc/self/oom_score_adj", []byte("-1000"), 0),
		os.NewSyscallError("mlockall", unix.Mlockall(unix.MCL_CURRENT|unix.MCL_FUTURE|unix.MCL_ONFAULT)))
}
