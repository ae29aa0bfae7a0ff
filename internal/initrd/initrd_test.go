package initrd

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/kmod"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error %v lacks %q", err, part)
		}
	}
}

func put(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
}

// enclose gives the test's thread, which ends with it, mounts and a network of its own.
func enclose(t *testing.T) {
	if os.Getuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("needs root")
	}
	runtime.LockOSThread()
	check(t, unix.Unshare(unix.CLONE_NEWNS|unix.CLONE_NEWNET))
	check(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
}

func mac(last byte) net.HardwareAddr { return net.HardwareAddr{2, 0, 0, 0, 0, last} }

// machine has a card on PCI, one behind a USB controller, one whose driver fails and one with no driver.
func machine(t *testing.T) (*search, *[]string) {
	root := t.TempDir()
	index := &kmod.Index{Modules: map[string]*kmod.Module{}}
	encoder, _ := zstd.NewWriter(nil)
	for name, pattern := range map[string]string{"xhci": "pci:*bc0Csc03*", "stick": "usb:v1*", "card": "pci:v2*", "broken": "pci:v3*"} {
		index.Modules[name], index.Aliases = &kmod.Module{}, append(index.Aliases, kmod.Alias{pattern, name})
		put(t, filepath.Join(root, kmod.ModuleDir, name), string(encoder.EncodeAll([]byte(name), nil)))
	}
	encoded, _ := index.Encode()
	put(t, filepath.Join(root, kmod.IndexPath), string(encoded))
	plug := func(bus, name, alias string) {
		put(t, filepath.Join(root, "sys/bus", bus, "devices", name, "modalias"), alias+"\n")
	}
	for _, alias := range []string{"pci:v1bc0Csc03", "pci:v2bc02sc00", "pci:v3bc02sc00", "pci:v4bc02sc00"} {
		plug("pci", alias, alias)
	}
	drivers, err := kmod.NewLoader(root)
	check(t, err)
	var loaded []string
	var links []netlink.Link
	add := func(card netlink.LinkAttrs) { links = append(links, &netlink.Device{LinkAttrs: card}) }
	drivers.Insert = func(module []byte, _ string) error {
		switch loaded = append(loaded, string(module)); string(module) {
		case "xhci":
			plug("usb", "1-1", "usb:v1p2")
		case "stick":
			add(netlink.LinkAttrs{Name: "usb0", HardwareAddr: mac(1)})
		case "card":
			add(netlink.LinkAttrs{Name: "vf0", HardwareAddr: mac(2), MasterIndex: 9})
			add(netlink.LinkAttrs{Name: "eth0", HardwareAddr: mac(2)})
		default:
			return unix.ENOEXEC
		}
		return nil
	}
	return &search{drivers: drivers, sysfs: root + "/sys", links: func() ([]netlink.Link, error) { return links, nil }}, &loaded
}

func TestDriversAreLoadedUntilTheCardAppears(t *testing.T) {
	for last, want := range map[byte]string{2: "card eth0", 1: "card broken xhci stick usb0"} {
		s, loaded := machine(t)
		card, err := s.find(mac(last))
		check(t, err)
		if got := strings.Join(append(*loaded, card.Attrs().Name), " "); got != want {
			t.Errorf("got %q, not %q", got, want)
		}
	}
	s, _ := machine(t)
	_, err := s.find(mac(3))
	wantError(t, err, "address 02:00:00:00:00:03", "eth0 02:00:00:00:00:02, usb0 02:00:00:00:00:01",
		"no driver for the card pci:v4", "module broken: exec format error")
}

func TestTheCardGetsItsAddress(t *testing.T) {
	enclose(t)
	check(t, netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "card", HardwareAddr: mac(1)}, PeerName: "far"}))
	card, err := (&search{links: netlink.LinkList}).find(mac(1))
	check(t, err)
	check(t, raise(card, netip.MustParsePrefix("10.1.2.3/16")))
	routes, err := netlink.RouteGet(net.IP{10, 1, 0, 1})
	if err != nil || routes[0].LinkIndex != card.Attrs().Index || routes[0].Src.String() != "10.1.2.3" {
		t.Errorf("the way to the head is %v: %v", routes, err)
	}
}

func TestAnImageThatDoesNotFit(t *testing.T) {
	const free = 150 * mebibyte
	check(t, checkRoom(120*mebibyte, free))
	wantError(t, checkRoom(124*mebibyte, free), "takes 155 MiB, and 150 MiB are free", "root: shared")
	wantError(t, checkRoom(5<<30, free), "takes 5184 MiB")
}

func TestTheOverlay(t *testing.T) {
	enclose(t)
	top := t.TempDir()
	check(t, mount("tmpfs", top, "tmpfs", 0, ""))
	defer func() { check(t, unix.Unmount(top, unix.MNT_DETACH)) }()
	image, changes, root := top+"/image", top+"/changes", top+"/root"
	check(t, mount("tmpfs", image, "tmpfs", 0, ""))
	put(t, image+"/bin/ping", "program")
	put(t, image+"/lib/init", "program")
	put(t, image+"/usr/etc/ssh/ssh_host_ed25519_key", "a key that all can read")
	netRaw := append([]byte{1, 0, 0, 2, 0, 0x20}, make([]byte, 14)...)
	check(t, os.Symlink("/usr/etc", image+"/etc"), os.Symlink("/lib", image+"/sbin"),
		unix.Chmod(image+"/bin/ping", 0o4755), unix.Setxattr(image+"/bin/ping", "security.capability", netRaw, 0))

	for _, size := range []string{"", "0", "0%", "1m,mode=777", "much"} {
		wantError(t, mountOverlay(image, changes, root, size), "overlay")
	}
	check(t, mountOverlay(image, changes, root, "1m"))
	for _, layer := range []string{image, changes} {
		if seen, _ := os.ReadDir(layer); len(seen) > 0 {
			t.Errorf("%s can still be read", layer)
		}
	}

	check(t, os.Rename(root+"/bin", root+"/tools"), os.Link(root+"/tools/ping", root+"/copied"))
	kept := make([]byte, len(netRaw))
	_, err := unix.Getxattr(root+"/copied", "security.capability", kept)
	if info, _ := os.Stat(root + "/copied"); err != nil || !bytes.Equal(kept, netRaw) || info.Mode()&os.ModeSetuid == 0 {
		t.Errorf("a copied file has %v and the capabilities %x: %v", info.Mode(), kept, err)
	}

	plan := &boot.Plan{Overlay: "1m", HostKey: []byte("key"), HostPublic: []byte("public"), Files: bundle.Bundle{{Path: "/etc/motd", Mode: 0o644}}}
	roster := accounts.Roster{Users: []accounts.User{{Name: "ann", UID: 2000, GID: 2000, Group: "ann"}}}
	plan.Files = append(plan.Files, bundle.File{Path: accounts.Path, Data: roster.Encode(), Mode: 0o644})
	check(t, furnish(root, plan, "/sbin/init"))
	if passwd, err := os.ReadFile(root + "/usr/etc/passwd"); !bytes.Contains(passwd, []byte("ann:*:2000:2000:")) {
		t.Errorf("the users are %q: %v", passwd, err)
	}
	if info, err := os.Stat(root + "/usr" + boot.HostKeyPath); err != nil || info.Mode() != 0o600 || info.Size() != 3 {
		t.Errorf("the host key is %v: %v", info, err)
	}
	if public, err := os.ReadFile(root + "/usr" + boot.HostPublicPath); string(public) != "public" {
		t.Errorf("its public half is %q: %v", public, err)
	}
	wantError(t, furnish(root, plan, systemInit(`quiet init="/bin/sh" -- init=3`)), "has no /bin/sh")
	plan.Files[0].Data = make([]byte, 2*mebibyte)
	plan.Files[0].Path = "/large"
	wantError(t, furnish(root, plan, "/sbin/init"), "do not fit in its overlay of 1m")
}

// A troubledImage has a block that is damaged, and one that is read only once gate is closed.
type troubledImage struct {
	*bytes.Reader
	gate chan struct{}
}

const damagedAt, slowAt = 1, 2

var errDamaged = errors.New("damaged")

func (i troubledImage) ReadAt(p []byte, offset int64) (int, error) {
	switch offset {
	case damagedAt:
		return 0, errDamaged
	case slowAt:
		<-i.gate
	}
	return i.Reader.ReadAt(p, offset)
}

func TestEveryReadGetsItsOwnAnswer(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	data := make([]byte, 300_000)
	_, _ = source.Read(data)
	type request struct {
		Magic, Command uint32
		Handle, Offset uint64
		Length         uint32
	}
	requests := []request{{nbdRequestMagic, nbdRead, 0, slowAt, 512}, {nbdRequestMagic, nbdRead, 1, damagedAt, 512}}
	for random := rand.New(source); len(requests) < 200; {
		requests = append(requests, request{nbdRequestMagic, nbdRead, uint64(len(requests)), 3 + random.Uint64N(300_000), 1 + random.Uint32N(100_000)})
	}
	kernel, far := net.Pipe()
	defer kernel.Close()
	image, complaints, ended := troubledImage{bytes.NewReader(data), make(chan struct{})}, make(chan error, 1), make(chan error)
	go func() { ended <- serveNBD(far, image, func(err error) { complaints <- err }) }()
	go func() { _ = binary.Write(kernel, binary.BigEndian, requests) }()

	padded := slices.Concat(data, make([]byte, 200_000))
	for i := range requests {
		if i == len(requests)-1 { // all others have passed the one that waits
			close(image.gate)
		}
		var reply struct {
			Magic, Error uint32
			Handle       uint64
		}
		check(t, binary.Read(kernel, binary.BigEndian, &reply))
		asked := requests[reply.Handle]
		if asked.Offset == damagedAt {
			if reply.Error != uint32(unix.EIO) || !errors.Is(<-complaints, errDamaged) {
				t.Errorf("a damaged block got %+v", reply)
			}
			continue
		}
		got := make([]byte, asked.Length)
		if _, err := io.ReadFull(kernel, got); err != nil || reply.Magic != nbdReplyMagic || reply.Error != 0 || !bytes.HasPrefix(padded[asked.Offset:], got) {
			t.Fatalf("%+v got %+v and other bytes: %v", asked, reply, err)
		}
	}
	check(t, binary.Write(kernel, binary.BigEndian, request{Magic: nbdRequestMagic, Command: 1}))
	wantError(t, <-ended, "is not a read")
}

func TestTheServerComesBackFromBeingStopped(t *testing.T) {
	const asServer = "HUDDLE_TEST_STOPPED"
	if os.Getenv(asServer) != "" {
		check(t, withstandStops())
		runtime.LockOSThread()
		check(t, unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGSTOP))
		return
	}
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
	server.Env, server.SysProcAttr = []string{asServer + "=1"}, &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if out, err := server.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestWhatIsSaidIsOneHarmlessLine(t *testing.T) {
	if got := logLine(levelError, "a\nb\x1b[2J"); got != "<3>huddle: a b [2J\n" {
		t.Errorf("got %q", got)
	}
	if got := logLine(levelError, strings.Repeat("x", 5000)); len(got) > 976 {
		t.Errorf("the kernel refuses %d bytes", len(got))
	}
}
