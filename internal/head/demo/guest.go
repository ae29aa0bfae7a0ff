package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// translatedMiB is what QEMU may keep of translated code, beside the guest's memory.
const translatedMiB = 512

var emulators = map[string]string{"amd64": "qemu-system-x86_64", "arm64": "qemu-system-aarch64"}

// A Machine is a guest with one core, no disk and one network card, which it boots from.
type Machine struct {
	MAC       string
	Arch      string // amd64 or arm64
	MemoryMiB int
	// UEFI boots by the firmware's own PXE and TFTP, as arm64 always does. QEMU's BIOS has iPXE built in.
	UEFI bool
	// Accelerate uses KVM where it works.
	Accelerate bool
	// Console is the file for its serial port.
	Console string
}

// A Guest is a machine that was switched on.
type Guest struct {
	// Tap is its port on the switch.
	Tap string
	// Off is closed when it has stopped. Err then says why, unless it shut down.
	Off chan struct{}
	Err error

	cut func()
}

func (m Machine) command(ctx context.Context, tap string) *exec.Cmd {
	card := "virtio-net-pci,netdev=boot,bootindex=1,mac=" + m.MAC
	args := []string{"-machine", "q35"}
	switch {
	case m.Arch == "arm64":
		card += ",romfile="
		args = []string{"-machine", "virt", "-cpu", "cortex-a57", "-bios", "/usr/share/qemu-efi-aarch64/QEMU_EFI.fd"}
	case m.UEFI:
		card += ",romfile="
		args = append(args, "-drive", "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.fd",
			"-drive", "if=pflash,format=raw,snapshot=on,file=/usr/share/OVMF/OVMF_VARS_4M.fd")
	}
	if m.Accelerate && m.Arch == runtime.GOARCH && hasHypervisor() {
		args = append(args, "-accel", "kvm")
	}
	args = append(args, "-accel", fmt.Sprint("tcg,tb-size=", translatedMiB), "-m", strconv.Itoa(m.MemoryMiB), "-nodefaults", "-display", "none",
		"-no-reboot", "-qmp", "stdio", "-boot", "reboot-timeout=5000", "-device", "virtio-rng-pci",
		"-chardev", "file,id=console,append=on,path="+strings.ReplaceAll(m.Console, ",", ",,"), "-serial", "chardev:console",
		"-netdev", "tap,id=boot,script=no,downscript=no,ifname="+tap, "-device", card)
	return exec.CommandContext(ctx, emulators[m.Arch], args...)
}

// hasHypervisor asks the processor, since some virtual machines have a /dev/kvm on which firmware hangs.
func hasHypervisor() bool {
	info, _ := os.ReadFile("/proc/cpuinfo")
	flags := strings.Fields(string(info))
	return runtime.GOARCH != "amd64" || slices.Contains(flags, "vmx") || slices.Contains(flags, "svm")
}

// PowerOn plugs a machine into the switch and starts it.
func (s *Sandbox) PowerOn(m Machine) (*Guest, error) {
	tap, err := s.plug()
	if err != nil {
		return nil, fmt.Errorf("making a tap: %w", err)
	}
	if err := os.WriteFile(m.Console, nil, 0o600); err != nil {
		return nil, err
	}
	power, cut := context.WithCancel(context.Background())
	g := &Guest{Tap: tap, Off: make(chan struct{}), cut: cut}
	go func() {
		defer close(g.Off)
		for again := true; again; {
			again, g.Err = s.emulate(m.command(power, tap))
		}
	}()
	return g, nil
}

// emulate runs QEMU until the guest stops, and says whether that was to reboot. A new process
// is ten times as quick at that as one that still has the last system's code translated.
func (s *Sandbox) emulate(qemu *exec.Cmd) (reboots bool, err error) {
	var events, complaints bytes.Buffer
	qemu.Stdout, qemu.Stderr = &events, &complaints
	qemu.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the way of Ctrl-C
	monitor, err := qemu.StdinPipe()
	if err != nil {
		return false, err
	}
	if err := s.Start(qemu); err != nil {
		return false, err
	}
	fmt.Fprintln(monitor, `{"execute": "qmp_capabilities"}`) // which turns the events on
	if err := qemu.Wait(); err != nil {
		return false, fmt.Errorf("QEMU: %w: %s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	return bytes.Contains(events.Bytes(), []byte(`"guest-reset"`)), nil
}

// PullPlug stops the guest at once. All must be off before their sandbox is closed.
func (g *Guest) PullPlug() {
	g.cut()
	<-g.Off
}
