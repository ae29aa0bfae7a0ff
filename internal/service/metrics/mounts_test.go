package metrics

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func mountFor(t *testing.T, device, folder, kind, options string) {
	check(t, unix.Mount(device, folder, kind, 0, options))
	t.Cleanup(func() { _ = unix.Unmount(folder, unix.MNT_DETACH) }) // the test may have done so
}

func TestWhichMountsAreWatched(t *testing.T) {
	got := parseMounts(`1 1 0:2 / / rw - rootfs rootfs rw
20 1 0:20 / / rw,relatime shared:1 - overlay overlay rw,lowerdir=/image
21 20 0:21 / /proc rw - proc proc rw
22 20 0:22 / /dev/shm rw - tmpfs  rw
23 20 0:23 / /run/user/1000 rw - tmpfs tmpfs rw
24 20 0:24 / /home rw - autofs systemd-1 rw
25 24 0:25 / /home rw shared:2 master:3 - nfs4 head:/home rw,vers=4.2
26 20 8:1 / /mnt/a\040-\040b\134040\012 rw - ext4 /dev/sda1 ro,errors=remount-ro
27 20 0:27 / /srv/container rw - overlay overlay rw
28 20 8:2 / /runs rw - ext4 /dev/sda2 rw,errors=remount-ro
30 20 8:3 / /x ro - ext4 /dev/sda3 ro
31 20 8:4 / /y rw - ext4 /dev/sda4 rw,emergency_ro
29 20 7:0 / /snap/core ro - squashfs /dev/loop0 ro
`)
	if want := []mount{
		{"20", "overlay", "overlay", "/", false, false},
		{"22", "", "tmpfs", "/dev/shm", false, false},
		{"25", "head:/home", "nfs4", "/home", false, false},
		{"26", "/dev/sda1", "ext4", "/mnt/a - b\\040\n", true, true},
		{"28", "/dev/sda2", "ext4", "/runs", false, false},
		{"30", "/dev/sda3", "ext4", "/x", true, false},
		{"31", "/dev/sda4", "ext4", "/y", true, true},
	}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

// mountRemote mounts a FUSE file system of 4,096,000 bytes, whose server can go away. It
// then leaves requests unread, so that this process can still be killed.
func mountRemote(t *testing.T, folder string) (away *atomic.Bool) {
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	check(t, err)
	mountFor(t, "remote", folder, "fuse", fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fd))
	away = new(atomic.Bool)
	var server sync.WaitGroup
	t.Cleanup(server.Wait)
	server.Go(func() {
		defer unix.Close(fd)
		const opStatfs, opInit = 17, 26
		order, request := binary.NativeEndian, make([]byte, 1<<17)
		for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			if away.Load() {
				continue
			}
			if _, err := unix.Read(fd, request); err != nil {
				continue
			}
			reply := make([]byte, 16+80)
			switch body := reply[16:]; order.Uint32(request[4:]) {
			case opInit:
				order.PutUint32(body, 7)
				order.PutUint32(body[4:], 31)
				reply = reply[:16+64]
			case opStatfs:
				order.PutUint64(body, 1000)
				order.PutUint32(body[40:], 4096)
			}
			order.PutUint32(reply, uint32(len(reply)))
			copy(reply[8:16], request[8:])
			_, _ = unix.Write(fd, reply) // if it fails the mount hangs, which the test sees
		}
	})
	return away
}

func waitingInStatfs() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "metrics.mount.read(")
}

func TestAHungMount(t *testing.T) {
	if !sshtest.Secluded(t) {
		return
	}
	remote, local := t.TempDir(), t.TempDir()
	away := mountRemote(t, remote)
	mountFor(t, "local", local, "tmpfs", "size=1m")
	c := collectorOf("")
	c.timing.patience, c.timing.limit, c.timing.refresh = 5*time.Millisecond, 200*time.Millisecond, time.Hour
	ofRemote := fmt.Sprintf(`{device="remote",fstype="fuse",mountpoint=%q}`, remote)
	localFree := fmt.Sprintf(`node_filesystem_free_bytes{device="local",fstype="tmpfs",mountpoint=%q}`, local)
	var p page
	var troubles []string
	await := func(series string, value float64) {
		t.Helper()
		sshtest.Eventually(t, fmt.Sprint(series, " to be ", value), func() bool {
			p, troubles = measure(t, c)
			return p[series] == value
		})
	}
	await("node_filesystem_size_bytes"+ofRemote, 4096000)

	away.Store(true)
	await("huddle_filesystem_hung"+ofRemote, 1)
	p.has(t, page{"node_filesystem_device_error" + ofRemote: 1})
	if p.count("node_filesystem_size_bytes"+ofRemote) > 0 || p.count("node_cpu") == 0 || !slices.Contains(troubles, "the mount "+remote+" hangs") {
		t.Errorf("troubles %q, with %v", troubles, p)
	}
	check(t, os.WriteFile(local+"/file", make([]byte, 1<<19), 0o600))
	await(localFree, 1<<19)
	for range 30 {
		mountFor(t, "passing", t.TempDir(), "tmpfs", "") // a new table must not forget what hangs
		measure(t, c)
	}
	sshtest.Eventually(t, "one call to be left waiting", func() bool { return waitingInStatfs() == 1 })
	_, err := c.Collect()
	check(t, err)

	away.Store(false)
	await("node_filesystem_size_bytes"+ofRemote, 4096000)
	p.has(t, page{"huddle_filesystem_hung" + ofRemote: 0, "node_filesystem_device_error" + ofRemote: 0})

	// The usual cure: the mount is dropped while it hangs, and made again.
	away.Store(true)
	await("huddle_filesystem_hung"+ofRemote, 1)
	check(t, unix.Unmount(remote, unix.MNT_DETACH))
	mountRemote(t, remote)
	await("node_filesystem_size_bytes"+ofRemote, 4096000)
}

func TestAnOverlayRootHasTheSizeOfItsChanges(t *testing.T) {
	if !sshtest.Secluded(t) {
		return
	}
	changes, root := t.TempDir(), t.TempDir()
	mountFor(t, "changes", changes, "tmpfs", "size=2m")
	for _, folder := range []string{"/lower/proc", "/upper", "/work"} {
		check(t, os.MkdirAll(changes+folder, 0o755))
	}
	mountFor(t, "overlay", root, "overlay", fmt.Sprintf("lowerdir=%s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", changes))
	mountFor(t, "proc", root+"/proc", "proc", "")
	t.Chdir("/")
	check(t, unix.Chroot(root))
	defer func() { check(t, unix.Chroot(".")) }()
	check(t, os.WriteFile("/file", make([]byte, 1<<19), 0o600))
	p, _ := measure(t, collectorOf(""))
	const labels = `{device="overlay",fstype="overlay",mountpoint="/"}`
	p.has(t, page{"node_filesystem_size_bytes" + labels: 2 << 20, "node_filesystem_avail_bytes" + labels: 3 << 19})
}
