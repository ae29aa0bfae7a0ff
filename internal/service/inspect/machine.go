package inspect

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/service/metrics"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

// Up is the state of a link that carries data.
const Up = "up"

// A Link is a network card, an expected interface, or an InfiniBand port such as mlx5_0/1.
type Link struct {
	Name, State string
	// Rate is in Mb/s, and zero if the driver gives none.
	Rate     int
	Physical bool
}

func (n *Node) text(names ...string) (string, error) {
	data, err := os.ReadFile(n.path(names...))
	return strings.TrimSpace(string(data)), err
}

// readCores counts the CPUs that are online, whichever of them the caller may use.
func (n *Node) readCores(f *Facts) error {
	list, err := n.text("sys/devices/system/cpu/online")
	if err != nil {
		return err
	}
	for run := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(run, "-")
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(cmp.Or(to, from))
		if firstErr != nil || lastErr != nil {
			return fmt.Errorf("%q is no list of CPUs", list)
		}
		f.Cores += last - first + 1
	}
	return nil
}

func (n *Node) readMemory(f *Facts) error {
	memory, err := (&proc.Table{Root: n.path("proc")}).Memory()
	f.Memory = memory.Total
	return err
}

func (n *Node) readIdentity(f *Facts, note func(error, ...string)) {
	// A machine may well have no BIOS, or no name for its system.
	optional := func(subject, file string) string {
		text, err := n.text(file)
		if !errors.Is(err, fs.ErrNotExist) {
			note(err, subject)
		}
		return text
	}
	kernel, err := n.text("proc/sys/kernel/osrelease")
	note(err, Kernel)
	release := optional(System, "etc/os-release")
	if release == "" {
		release = optional(System, "usr/lib/os-release")
	}
	f.Kernel, f.System, f.BIOS = clip(kernel), clip(settings(release)["PRETTY_NAME"]), clip(optional(BIOS, "sys/class/dmi/id/bios_version"))
	f.CPU, err = n.cpuModel()
	note(err, CPU)
}

// cpuModel reads only the first CPU's entry, since the kernel takes long over all. Arm's has no name.
func (n *Node) cpuModel() (string, error) {
	file, err := os.Open(n.path("proc/cpuinfo"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	var model []string
	lines := bufio.NewScanner(file)
	for lines.Scan() && lines.Text() != "" {
		switch key, value, _ := strings.Cut(lines.Text(), ":"); strings.TrimSpace(key) {
		case "model name", "cpu", "uarch":
			return clip(value), nil
		case "CPU implementer", "CPU part":
			model = append(model, strings.TrimPrefix(key, "CPU "), value)
		}
	}
	return clip(strings.Join(model, " ")), lines.Err()
}

func (n *Node) readGPUs(ctx context.Context, f *Facts) error {
	found, err := patiently(ctx, n, "GPUs", func() (found Facts, err error) {
		found.GPUs, found.Driver, err = metrics.GPUs(n.path("sys"))
		return found, err
	})
	if errors.Is(err, errSilent) {
		return errors.New("nvidia-smi hangs")
	}
	f.GPUs, f.Driver = found.GPUs, found.Driver
	return err
}

// readLinks is patient, since a driver that is stuck holds up every reader of a card's speed.
func (n *Node) readLinks(ctx context.Context, f *Facts, expected map[string]int) error {
	all, err := patiently(ctx, n, "links", func() ([]Link, error) {
		interfaces, err := n.interfaces()
		return append(interfaces, n.ports()...), err
	})
	for _, l := range all {
		if _, named := expected[l.Name]; named || l.Physical && len(f.Links) < mostItems {
			f.Links = append(f.Links, l)
		}
	}
	return err
}

func (n *Node) interfaces() (all []Link, err error) {
	entries, err := os.ReadDir(n.path("sys/class/net"))
	for _, entry := range entries {
		folder := "sys/class/net/" + entry.Name()
		state, err := n.text(folder, "operstate")
		if err != nil { // it has just gone, or is no interface
			continue
		}
		_, err = os.Lstat(n.path(folder, "device"))
		l := Link{Name: entry.Name(), State: state, Physical: err == nil}
		if state == Up || state == "unknown" { // some drivers never tell
			speed, _ := n.text(folder, "speed")
			rate, _ := strconv.Atoi(speed)
			l.State, l.Rate = Up, max(0, rate)
		}
		all = append(all, l)
	}
	return all, err
}

func (n *Node) ports() (all []Link) {
	folders, _ := fs.Glob(os.DirFS(n.Root), "sys/class/infiniband/*/ports/*")
	for _, folder := range folders {
		state, _ := n.text(folder, "state") // as in "4: ACTIVE"
		rate, _ := n.text(folder, "rate")   // as in "100 Gb/sec (4X EDR)"
		_, state, _ = strings.Cut(strings.ToLower(state), ": ")
		rate, _, _ = strings.Cut(rate, " (")
		l := Link{Name: filepath.Base(filepath.Join(folder, "../..")) + "/" + filepath.Base(folder), State: "down", Physical: true}
		l.Rate, _ = megabits(rate)
		switch state {
		case "active":
			l.State = Up
		case "init", "armed":
			l.State = "waiting for a subnet manager"
		}
		all = append(all, l)
	}
	return all
}
