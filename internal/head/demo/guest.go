package demo

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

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
	// Extra are more arguments for QEMU.
	Extra []string
}

// A Guest is a machine that was switched on.
type Guest struct {
	// Tap is its port on the switch.
	Tap string
	// Off is closed when it has stopped. Err then says why, unless it shut down.
	Off chan struct{}
	Err error

	qemu *exec.Cmd
}

func (m Machine) command(tap string) *exec.Cmd {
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
	args = append(args, "-accel", "tcg", "-m", strconv.Itoa(m.MemoryMiB), "-nodefaults", "-display", "none",
		"-boot", "reboot-timeout=5000", "-device", "virtio-rng-pci",
		"-chardev", "file,id=console,path="+strings.ReplaceAll(m.Console, ",", ",,"), "-serial", "chardev:console",
		"-netdev", "tap,id=boot,script=no,downscript=no,ifname="+tap, "-device", card)
	return exec.Command(emulators[m.Arch], append(args, m.Extra...)...)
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
	g := &Guest{Tap: tap, Off: make(chan struct{}), qemu: m.command(tap)}
	var complaints bytes.Buffer
	g.qemu.Stderr = &complaints
	g.qemu.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the way of Ctrl-C
	if err := s.Start(g.qemu); err != nil {
		return nil, err
	}
	go func() {
		defer close(g.Off)
		if err := g.qemu.Wait(); err != nil {
			g.Err = fmt.Errorf("QEMU: %w: %s", err, bytes.TrimSpace(complaints.Bytes()))
		}
	}()
	return g, nil
}

// PullPlug stops the guest at once.
func (g *Guest) PullPlug() {
	_ = g.qemu.Process.Signal(os.Kill) // it may be off already
	<-g.Off
}
