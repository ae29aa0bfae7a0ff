package render

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const everyInterface = `gateway: 10.2.0.9, interfaces: {
  bond0: {members: [eno1, eno2], mode: 802.3ad, boot: true, mtu: 9000}, eno2: {mac: '52:54:00:00:00:02'},
  data: {id: 20, address: 10.2.0.1}, ib0: {address: 10.1.0.1},
  link: {mac: '52:54:00:00:00:03', address: 192.168.7.1, peer: 192.168.7.2}}`

func TestEveryKindOfInterface(t *testing.T) {
	f := newFixture(t)
	b := f.node(image.Debian, everyInterface)
	fileHas(t, b, heldFolder+"05-huddle-boot.network", "PermanentMACAddress=52:54:00:00:00:01", "Bond=bond0", "!Address=10")
	fileHas(t, b, heldFolder+"06-huddle-eno2.network", "PermanentMACAddress=52:54:00:00:00:02", "Bond=bond0")
	fileHas(t, b, heldFolder+"07-huddle-bond0.netdev", "MACAddress=52:54:00:00:00:01", "Mode=802.3ad")
	fileHas(t, b, heldFolder+"07-huddle-bond0.network", "Address=10.0.1.1/16", "VLAN=data", "MTUBytes=9000", "!Gateway")
	fileHas(t, b, heldFolder+"07-huddle-data.network", "Gateway=10.2.0.9")
	fileHas(t, b, networkdFolder+"08-huddle-link.network", "Address=192.168.7.1/32\nPeer=192.168.7.2/32")
	fileHas(t, b, networkdFolder+"09-huddle-ib0.network", "Name=ib0", "MTUBytes=2044")

	const profiles = "/etc/NetworkManager/system-connections/huddle-"
	b = f.node(image.RedHat, everyInterface)
	fileHas(t, b, profiles+"the-card-that-booted.nmconnection", "master=bond0", "mac-address=52:54:00:00:00:01")
	fileHas(t, b, profiles+"data.nmconnection", "id=20\nparent=bond0", "gateway=10.2.0.9")
	fileHas(t, f.node(image.Minimal, everyInterface), "/etc/huddle/network", `join bond0 "$card_525400000001"`, "via 10.2.0.9 dev data")
}

func TestASharedRootKeepsItsAddress(t *testing.T) {
	f := newFixture(t)
	const keys = "root: shared, gateway: 10.0.0.9"
	fileHas(t, f.node(image.Debian, keys), heldFolder+"05-huddle-boot.network", "KeepConfiguration=yes", "IgnoreCarrierLoss=yes")
	for _, file := range f.node(image.RedHat, keys) {
		has(t, file.Path+string(file.Data), "!nmconnection", "!keep-configuration")
	}
	fileHas(t, f.node(image.Minimal, keys), "/etc/huddle/network", "!ip address", "!join")
}

func TestDaemonsAcceptTheirFiles(t *testing.T) {
	f := newFixture(t)
	root := f.install(f.node(image.Debian, "disks: {/dev/disk/by-path/pci-0.1: {path: /scratch}}"))
	has(t, sshtest.Run(t, "chronyd", "-p", "-f", root+"/etc/chrony/chrony.conf"), "server 10.0.0.1 iburst", "makestep")

	key := sshtest.NewKey(t)
	key.Certify(t, key, "-h")
	settings := strings.ReplaceAll(sshtest.Read(t, root+"/etc/ssh/sshd_config.d/00-huddle.conf"), boot.HostKeyPath, key.Path)
	if os.Getuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // sshd says so if it is missing
	}
	has(t, sshtest.Run(t, "sshd", "-T", "-f", sshtest.Write(t, settings)), "hostcertificate "+key.Path, "!ssh_host_", "!permitrootlogin yes")

	units, _ := filepath.Glob(root + unitFolder + "huddle-*")
	out := sshtest.Run(t, "systemd-analyze", append([]string{"verify", "--man=no", "--generators=no", root + unitFolder + "ssh.service"}, units...)...)
	has(t, out, "!"+root, "!huddle-", "!ssh.service")
}

func TestNothingCanBeWrittenWhereAMountWillHideIt(t *testing.T) {
	if !sshtest.Secluded(t) {
		return
	}
	if exec.Command("chattr", "-i", "/run").Run() != nil {
		sshtest.Lacks(t, "this kernel's tmpfs has no flags")
	}
	// Like squashfs, ramfs has none.
	sshtest.Run(t, "sh", "-ec", `cd /run; mkdir image changes work; mount -t ramfs image image; mkdir image/ana
		mount -t overlay -o lowerdir=image,upperdir=changes,workdir=work root /mnt`)
	b := newFixture(t).node(image.Debian, "mounts: {/mnt: {source: 'store:/a'}, /var/log: {source: 'store:/log'}}")
	fileHas(t, b, unitFolder+"huddle-seal-var-log.service", "!chattr")
	_, seal, _ := strings.Cut(string(find(b, unitFolder+"huddle-seal-mnt.service").Data), "ExecStart=-")
	const write = "for f in /mnt/new /mnt/ana/new; do touch $f 2>/dev/null && echo $f; done; :"
	has(t, sshtest.Run(t, "sh", "-c", strings.ReplaceAll(seal, "$$", "$")+write), "!new")
	undo := "systemctl() { :; }; " + find(b, unitFolder+"huddle-mount-mnt.service").Gone + "; "
	has(t, sshtest.Run(t, "sh", "-c", undo+write), "/mnt/new", "/mnt/ana/new")
}

// awkward is text that some file or shell would take for something else.
var awkward = []string{"/a b", `/a'b"c`, "/a$HOME`id`", "/100%h", `/a\040b`, "/.a-b/#c", "/é;&"}

func TestNamesStayText(t *testing.T) {
	for _, text := range awkward {
		if want := strings.TrimSpace(sshtest.Run(t, "systemd-escape", "--path", text)); unitName(text) != want {
			t.Errorf("the unit of %q is %q, not %q", text, want, unitName(text))
		}
		fstab := sshtest.Write(t, "none "+fstabEscapes.Replace(text)+" tmpfs defaults 0 0")
		sshtest.Run(t, "findmnt", "--tab-file", fstab, "--mountpoint", text)
	}
}

func TestOnlyABlankDiskOrOurOwnIsFormatted(t *testing.T) {
	sshtest.NeedRoot(t)
	script, folder := sshtest.Write(t, string(diskScript)), sshtest.Dir(t)+"/it's scratch"
	const ours = "mkfs.ext4 -q -L huddle-tmp -d $1 $0"
	for _, c := range []struct{ prepare, use, want string }{
		{"true", "ext4", "1777 lost+found"},
		{ours, "ext4", "1777 file lost+found"},
		{"mkswap -L huddle-swap $0", "ext4", "1777 lost+found"},
		{ours, "swap", "left alone: it holds ext4"},
		{"mkfs.ext4 -q $0", "ext4", "left alone: it holds ext4"},
		{"mkfs.ext2 -q -L : $0", "ext4", "left alone: it holds ext2"},
		{"mkfs.ext2 -q -L x:huddle-tmp $0", "ext4", "left alone: it holds ext2"},
		{"echo a database | dd of=$0 bs=1K seek=600 conv=notrunc", "ext4", "left alone: it holds data of an unknown kind"},
		{"mkfs.ext4 -q $0 && wipefs -a $0 && dd if=/dev/zero of=$0 bs=1M count=1 conv=notrunc", "ext4", "1777 lost+found"},
		{"mkswap $0", "swap", "left alone: it holds swap"},
		{"printf 'n\\np\\n1\\n\\n\\nw\\n' | busybox fdisk $0; true", "ext4", "left alone: it has a partition table"},
	} {
		file := sshtest.Write(t)
		if err := os.WriteFile(file, make([]byte, 8<<20), 0o600); err != nil {
			t.Fatal(err)
		}
		sshtest.Run(t, "sh", "-c", c.prepare, file, filepath.Dir(sshtest.Write(t)))
		before := sshtest.Read(t, file)
		// Detaching a loop device that is open takes effect at the end of its use.
		out, _ := exec.Command("unshare", "--mount", "sh", "-c", `disk=$(losetup --find --show "$1") && exec 3<$disk && losetup -d $disk &&
			sh "$0" use $disk $2 "$3" && sh "$0" use $disk $2 "$3" && echo $(stat -c %a "$3") $(ls "$3") && sh "$0" release $disk && ls "$3"`,
			script, file, c.use, folder).CombinedOutput()
		if strings.HasPrefix(c.want, "1777") && string(out) != c.want+"\n" {
			t.Errorf("after %s: %s", c.prepare, out)
		}
		if has(t, string(out), c.want); strings.HasPrefix(c.want, "left") && sshtest.Read(t, file) != before {
			t.Errorf("after %s, the disk was changed", c.prepare)
		}
	}
}
