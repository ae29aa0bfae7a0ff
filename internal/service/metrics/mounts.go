package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const maxMounts = 256

// A mount is a line of mountinfo.
type mount struct {
	id                  string // a mount that takes a hung one's place has another
	device, kind, point string
	readOnly            bool
	// stopped says that it was mounted for writing, and the kernel has put an end to that.
	stopped bool
}

// The kinds that cannot fill up or hang, and the folders of mounts that come and go with
// logins and containers.
var (
	unwatchedKinds = []string{
		"autofs", "binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "debugfs", "devpts", "devtmpfs", "erofs", "fusectl",
		"hugetlbfs", "iso9660", "mqueue", "nfsd", "nsfs", "overlay", "proc", "pstore", "rootfs", "rpc_pipefs", "securityfs",
		"selinuxfs", "squashfs", "sysfs", "tracefs",
	}
	unwatchedFolders = []string{"/dev/", "/proc/", "/sys/", "/run/", "/var/lib/docker/", "/var/lib/containers/storage/", "/var/lib/kubelet/"}
)

func (m mount) watched() bool {
	if m.point == "/dev/shm" || m.point == "/" && (m.kind == "overlay" || m.kind == "rootfs") {
		return true
	}
	return m.point != "/dev" && !slices.Contains(unwatchedKinds, m.kind) &&
		!slices.ContainsFunc(unwatchedFolders, func(folder string) bool { return strings.HasPrefix(m.point, folder) })
}

// parseMounts returns those that are watched or named, in the order of their paths. Of several on
// one folder only the last can be seen.
func parseMounts(text string, also ...string) (all []mount) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`, `\043`, "#").Replace
	byPoint := map[string]mount{}
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		place, system := strings.Split(before, " "), strings.Split(after, " ")
		if len(place) >= 6 && len(system) >= 3 {
			own, shared := strings.Split(place[5], ","), strings.Split(system[2], ",")
			meant, isSo := slices.Contains(own, "ro"), slices.Contains(shared, "ro") || slices.Contains(shared, "emergency_ro")
			byPoint[place[4]] = mount{place[0], unescape(system[1]), unescape(system[0]), unescape(place[4]), meant || isSo, isSo && !meant}
		}
	}
	for _, m := range byPoint {
		if m.watched() || slices.Contains(also, m.point) {
			all = append(all, m)
		}
	}
	slices.SortFunc(all, func(a, b mount) int { return cmp.Compare(a.point, b.point) })
	return all
}

// mounts has an errand for each, so that one that hangs hides no other.
type mounts struct {
	timing  timing
	read    time.Time
	text    string // that the rest comes from
	known   map[mount]*errand
	errands []*errand
	excess  error
}

func (ms *mounts) update(k *kernel) error {
	// The table is slow to read. The kernel tells of changes, except that errors have
	// made a file system read-only.
	const table = "self/mountinfo"
	if !k.signals(table) && time.Since(ms.read) < ms.timing.refresh {
		return ms.excess
	}
	ms.read = time.Now()
	text, err := k.read(k.root, table)
	if err != nil || text == ms.text {
		return cmp.Or(err, ms.excess)
	}
	before := ms.known
	*ms = mounts{timing: ms.timing, read: ms.read, text: strings.Clone(text), known: map[mount]*errand{}}
	all := parseMounts(ms.text)
	if len(all) > maxMounts {
		ms.excess = fmt.Errorf("only %d of %d mounts are measured", maxMounts, len(all))
		slices.SortStableFunc(all, func(a, b mount) int { return strings.Count(a.point, "/") - strings.Count(b.point, "/") })
		all = all[:maxMounts]
	}
	for _, m := range all {
		ms.known[m] = cmp.Or(before[m], &errand{read: m.read, hung: m.hung, limit: ms.timing.limit})
		ms.errands = append(ms.errands, ms.known[m])
	}
	return ms.excess
}

func (m mount) add(s *sheet, name string, value float64) {
	s.add(name, value, Label{"device", m.device}, Label{"fstype", m.kind}, Label{"mountpoint", m.point})
}

func (m mount) addState(s *sheet, unread, hung, failed bool) {
	m.add(s, "node_filesystem_device_error", oneIf(unread))
	m.add(s, "huddle_filesystem_hung", oneIf(hung))
	m.add(s, "huddle_filesystem_failed", oneIf(failed || m.stopped))
	m.add(s, "node_filesystem_readonly", oneIf(m.readOnly))
}

func (m mount) hung(s *sheet) {
	m.addState(s, true, true, false)
	s.trouble("the mount %s hangs", m.point)
}

func (m mount) read(s *sheet) {
	var stat unix.Statfs_t
	err := unix.Statfs(m.point, &stat)
	for err == unix.EINTR {
		err = unix.Statfs(m.point, &stat)
	}
	// One that is another user's, or lies under a later mount, has not failed.
	failed := err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist)
	if m.addState(s, err != nil, false, failed); err != nil {
		s.trouble("the mount %s cannot be measured: %v", m.point, err)
		return
	} else if m.stopped {
		s.trouble("the mount %s is meant for writing, but its file system has become read-only", m.point)
	}
	block := float64(stat.Bsize)
	m.add(s, "node_filesystem_size_bytes", float64(stat.Blocks)*block)
	m.add(s, "node_filesystem_free_bytes", float64(stat.Bfree)*block)
	m.add(s, "node_filesystem_avail_bytes", float64(stat.Bavail)*block)
	m.add(s, "node_filesystem_files", float64(stat.Files))
	m.add(s, "node_filesystem_files_free", float64(stat.Ffree))
}
