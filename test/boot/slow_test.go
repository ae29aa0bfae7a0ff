//go:build slow

package boot

import (
	"strconv"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/demo"
	"github.com/huddle-hpc/huddle/internal/lab"
)

func TestImageOver4GB(t *testing.T) {
	h := newHead(t)
	reuse(t, h.folder, "packages-cache")
	h.configure(twoNodes(`debian: bookworm, kernel: linux-image-cloud-amd64, run: "`+specialFiles+
		` && head -c 4200M /dev/urandom >/bulk && echo the end >>/bulk"`, "root: shared"))
	h.sh("huddle-head image build")
	h.serve()
	n1 := h.powerOn("n1", demo.Machine{MAC: demo.MAC(1), Arch: "amd64", MemoryMiB: 256})
	h.ready(n1)
	h.prints(onNode("n1", "systemctl is-system-running --wait"), "running")
	sent, err := strconv.Atoi(h.sh("ip -s -j link show " + n1.Tap + ` | sed -E 's/.*"tx":\{"bytes":([0-9]+).*/\1/'`))
	if t.Logf("read %d MB", sent/1e6); err != nil || sent > 150e6 {
		t.Errorf("the node read %d bytes: %v", sent, err)
	}
	h.prints(onNode("n1", "tail -c 8 /bulk"), "the end")
	h.checkSpecialFiles("n1")

	n2 := demo.Machine{MAC: demo.MAC(2), Arch: "amd64", MemoryMiB: 512}
	h.edit("root: shared", "root: ram")
	h.sh("huddle-head apply")
	h.powerOn("n2", n2)
	h.eventually("huddle-head node list n2 | grep 'does not fit'")
}

func TestArm64(t *testing.T) {
	for _, program := range []string{"huddle", "huddle-init"} {
		if err := lab.BuildProgram("./cmd/"+program, scratch+"/"+program+"-linux-arm64", "GOARCH=arm64"); err != nil {
			t.Fatal(err)
		}
	}
	h := newHead(t)
	h.sh(`mmdebstrap --quiet --variant=extract --include=ipxe --aptopt='Acquire::Check-Valid-Until "false"' trixie "$OUTSIDE/trixie"
		mkdir /var/lib/huddle/ipxe; cp -L "$OUTSIDE/trixie/usr/lib/ipxe/ipxe-arm64.efi" /var/lib/huddle/ipxe/`)
	h.configure(twoNodes("debian: bookworm, arch: arm64, kernel: linux-image-cloud-arm64", ""))
	h.sh("huddle-head image build")
	h.serve()
	h.ready(h.powerOn("n1", demo.Machine{MAC: demo.MAC(1), Arch: "arm64", MemoryMiB: 768}))
	h.prints(onNode("n1", "uname -m; systemctl is-system-running --wait"), "aarch64\nrunning")
}
