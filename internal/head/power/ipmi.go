package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// ipmitool speaks IPMI for us: it knows the vendors' faults, and checks that replies are authentic.
type ipmitool struct{ program, home string }

func findIpmitool(p paths.Paths) (ipmitool, error) {
	program, err := exec.LookPath("ipmitool")
	if err != nil {
		return ipmitool{}, errors.New("IPMI needs the program ipmitool, which is not installed")
	}
	// It spends most of a call on reading the names of all vendors, unless its home has a list.
	home := p.InState("power/ipmitool")
	list := filepath.Join(home, ".local/usr/share/misc/enterprise-numbers.txt")
	if _, err := os.Stat(list); err != nil && os.MkdirAll(filepath.Dir(list), 0o700) == nil {
		_ = renameio.WriteFile(list, []byte("0\n  Reserved\n"), 0o600) // it is only slower without
	}
	return ipmitool{program, home}, nil
}

// An ipmi is one controller, and what was learnt of how to log in to it.
type ipmi struct {
	ipmitool
	host, port, user, password string
	// suites are the cipher suites still to try. Asking for the list stalls 10 s on some controllers.
	suites []string
	role   string
}

func (d *directory) ipmi(n *config.Node) (*ipmi, error) {
	password, err := d.password(n)
	if err := cmp.Or(d.alone(n, true), err); err != nil {
		return nil, err
	}
	if len(password) > 20 || strings.Contains(password, "\t") {
		return nil, fmt.Errorf("%s: the password of %s has a tab or more than 20 bytes, which IPMI cannot carry", n.BMC.PasswordFile, n.Name)
	}
	host, port := splitAddress(n.BMC.Address)
	if n.BMC.Protocol != "ipmi" { // that port is Redfish's
		port = ""
	}
	tool, err := d.ipmitool()
	return &ipmi{tool, host, cmp.Or(port, "623"), n.BMC.User, password, []string{"17", "3"}, "ADMINISTRATOR"}, err
}

// run has the password read from a private file in RAM, where no list of processes shows it.
// A pipe would not do: Red Hat's build of ipmitool reads only regular files that have a name.
func (i *ipmi) run(ctx context.Context, args []string, run func(*exec.Cmd) error) error {
	secret, err := os.CreateTemp("/dev/shm", "huddle-ipmi-")
	if err != nil {
		return err
	}
	defer os.Remove(secret.Name())
	_, err = secret.WriteString(i.password + "\n")
	if err := errors.Join(err, secret.Close()); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, i.program, slices.Concat([]string{"-I", "lanplus", "-H", i.host, "-p", i.port,
		"-U", i.user, "-f", secret.Name(), "-C", i.suites[0], "-L", i.role}, args)...)
	cmd.Env = []string{"HOME=" + i.home, "LC_ALL=C"}
	// At SIGINT it closes its session, which would else hold one of the controller's few for a minute.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGINT) }, rest
	return run(cmd)
}

// answerSeconds is how long ipmitool waits before it sends a request again. Tests give a busy machine more.
var answerSeconds = "1"

// output goes through a file: on a busy head, a pipe would not be read within the command's WaitDelay.
func (i *ipmi) output(ctx context.Context, args []string) (string, error) {
	fd, err := unix.MemfdCreate("ipmitool", unix.MFD_CLOEXEC)
	if err != nil {
		return "", err
	}
	file := os.NewFile(uintptr(fd), "ipmitool")
	defer file.Close()
	err = i.run(ctx, append([]string{"-v", "-N", answerSeconds, "-R", "2"}, args...), func(cmd *exec.Cmd) error {
		cmd.Stdout, cmd.Stderr = file, file
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the way of Ctrl-C, for a cycle's sake
		return cmd.Run()
	})
	text, _ := io.ReadAll(io.NewSectionReader(file, 0, 64<<10))
	return strings.TrimSpace(string(text)), err
}

func (i *ipmi) call(ctx context.Context, args ...string) (string, error) {
	for {
		text, err := i.output(ctx, args)
		says := func(words ...string) bool {
			return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(text, w) })
		}
		lowRole := says("unauthorized role", "invalid role", "Privilege Level to "+i.role+" failed: ")
		badSuite := !lowRole && says("Error in open session response", "algorithm 0x", "Unsupported cipher suite")
		switch last := text[strings.LastIndexByte(text, '\n')+1:]; {
		case err == nil:
			return text, nil
		case ctx.Err() != nil:
			return "", errNoAnswer
		case !errors.As(err, new(*exec.ExitError)):
			return "", err
		case says("insufficient resources"):
			return "", busy{error: errors.New("its controller has no session free")}
		case badSuite && len(i.suites) > 1:
			i.suites = i.suites[1:]
		case lowRole && i.role != "OPERATOR":
			i.role = "OPERATOR"
		case lowRole:
			return "", errors.New("its controller's user is neither an operator nor an administrator")
		case badSuite:
			return "", errors.New("its controller offers neither cipher suite 17 nor 3")
		case says("RAKP 2 HMAC is invalid", "RAKP 2 message indicates", "RAKP 4 message"):
			return "", errLogin
		case says("does not support IPMI v2"):
			return "", errors.New("its controller does not speak IPMI 2.0")
		case says("Address lookup for"):
			return "", unsent{silence{errors.New("its controller's name cannot be resolved")}}
		case says("Unable to establish"):
			return "", unsent{errNoAnswer}
		case says("Unable to get Chassis", "Unable to set Chassis", "No response"),
			says("Unable to send RAW") && !says("rsp="):
			return "", errNoAnswer
		case says("Node busy", "not supported in present state"):
			return "", busy{error: errors.New("its controller says: " + last)}
		default:
			return "", errors.New("ipmitool: " + cmp.Or(last, err.Error()))
		}
	}
}

func (i *ipmi) read(ctx context.Context) (string, error) {
	text, err := i.call(ctx, "chassis", "power", "status")
	for _, power := range []string{on, off} {
		if strings.Contains(text, "Chassis Power is "+power) {
			return power, nil
		}
	}
	return "", cmp.Or(err, errors.New("ipmitool did not give the power"))
}

func (i *ipmi) set(ctx context.Context, power string) error {
	_, err := i.call(ctx, "chassis", "power", power)
	return err
}

// netboot sets three of the System Boot Options, by number since ipmitool's names for them vary.
func (i *ipmi) netboot(ctx context.Context, firmware Firmware) error {
	for _, option := range [][]string{ // which not all controllers have
		{"3", "0x1f"},   // keep the flags until the firmware has used them, and not just for a minute
		{"4", "1", "1"}, // the firmware has yet to see them
	} {
		if _, err := i.call(ctx, append([]string{"raw", "0", "8"}, option...)...); errors.As(err, &silence{}) {
			return err
		}
	}
	flags := "0xa0" // valid, once, UEFI
	if firmware == BIOS {
		flags = "0x80"
	}
	_, err := i.call(ctx, "raw", "0", "8", "5", flags, "0x04", "0", "0", "0")
	return err
}
