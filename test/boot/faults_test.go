package boot

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/demo"
)

// twoNodes describes n1 and n2, whose image is as given.
func twoNodes(image, defaults string) string {
	return "head: {interface: " + demo.Switch + ", address: 10.42.0.1/16}\nimages: {default: {" + image + "}}\ndefaults: {kernel_args: no_timer_check, " + defaults + "}\n" +
		"nodes:\n  n[1-2]: {address: 10.42.1.1}\n  n1: {mac: " + demo.MAC(1) + "}\n  n2: {mac: " + demo.MAC(2) + "}"
}

func TestMinimalImageAndFaults(t *testing.T) {
	h := newHead(t)
	reuse(t, h.folder, "packages-cache")
	h.configure(twoNodes("minimal: true, kernel: linux-image-cloud-amd64", ""))
	h.sh("huddle-head image build")

	// One byte is wrong.
	const image = "/var/lib/huddle/images/default/1/root.squashfs"
	h.sh(`cp ` + image + ` "$OUTSIDE/whole"; printf damaged | dd of=` + image + ` bs=1 seek=2000000 conv=notrunc`)
	h.serve()
	n1 := h.powerOn("n1", demo.Machine{MAC: demo.MAC(1), Arch: "amd64", MemoryMiB: 192})
	if r := h.reaches(n1, func(r board.Record) bool { return r.Trouble != "" }); r.Stage != board.Image {
		t.Fatalf("a damaged image got to %+v", r)
	}
	h.says("huddle-head node list n1", "corrupt")
	h.eventually(`grep -a corrupt "$OUTSIDE/n1.console"`)
	n1.PullPlug()

	// The head is gone just as the kernel starts.
	h.sh(`cp "$OUTSIDE/whole" ` + image)
	n2 := h.powerOn("n2", demo.Machine{MAC: demo.MAC(2), Arch: "amd64", MemoryMiB: 192})
	h.reaches(n2, func(r board.Record) bool { return r.Stage == board.Kernel })
	h.server.Stop(syscall.SIGKILL)
	h.eventually(`grep -ai 'waiting for' "$OUTSIDE/n2.console"`)
	h.serve()
	h.ready(n2)
	h.prints("ssh -o BatchMode=yes n2 hostname", "n2")
	h.prints(`echo carried >"$OUTSIDE/file"; huddle put -w n2 "$OUTSIDE/file" /tmp/ >/dev/null 2>&1; `+onNode("n2", "cat /tmp/file; which systemctl; :"), "carried")
}

func TestDemo(t *testing.T) {
	folder := filepath.Join(scratch, t.Name())
	reuse(t, folder, "images")
	cmd := exec.CommandContext(t.Context(), scratch+"/huddle-head", "--dir", folder, "demo", "--boot", "1", "--", "huddle", "run", "--connect-timeout", "2m", "--lost-after", "2m", "-a", "cat /etc/motd; exit 7")
	var said strings.Builder
	cmd.Stderr = &said
	out, _ := cmd.Output()
	if string(out) != "n1: A diskless Huddle node\n" || cmd.ProcessState.ExitCode() != 1 {
		console, _ := os.ReadFile(folder + "/n1.console")
		t.Errorf("%v: %s\n%s\n%s", cmd.ProcessState, out, &said, console)
	}
	if left, _ := exec.Command("pgrep", "-af", folder).Output(); len(left) > 0 {
		t.Errorf("still running: %s", left)
	}
}
