package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/huddle-hpc/huddle/internal/service/inspect"
)

const (
	usualClock = 2 * time.Second
	usualFull  = 98
	// Firmware and the kernel keep some of what is installed: allow a part in so many, and a fixed amount.
	memoryKeptPart, memoryKeptBytes = 25, 256 << 20
)

// judge tests a node by itself.
func (x *examination) judge() {
	e := x.expect
	for _, subject := range slices.Sorted(maps.Keys(x.Unknown)) {
		x.add(Unknown, subject, "", "not examined: %s", x.Unknown[subject])
	}
	if x.knows(inspect.Cores) && x.Cores < e.Cores {
		x.add(Fault, inspect.Cores, "", "%d, expected %d", x.Cores, e.Cores)
	}
	if x.knows(inspect.Memory) && x.Memory+e.Memory/memoryKeptPart+memoryKeptBytes < e.Memory {
		x.add(Fault, inspect.Memory, "", "%s, expected %s", size(x.Memory), size(e.Memory))
	}
	if x.knows(inspect.GPUs) && len(x.GPUs) < e.GPUs {
		x.add(Fault, inspect.GPUs, "", "%d, expected %d", len(x.GPUs), e.GPUs)
	}
	x.judgeClock()
	x.judgeMounts()
	x.judgeLinks()
	for _, name := range slices.Sorted(maps.Keys(x.Stopped)) {
		x.add(Fault, inspect.Services, name, "is %s", x.Stopped[name])
	}
	failed := slices.DeleteFunc(slices.Clone(x.FailedUnits), func(unit string) bool { return x.expect.Ignores(inspect.Units, unit) })
	if e.FailedUnits != nil && len(failed) > *e.FailedUnits {
		for _, unit := range failed {
			x.add(Fault, inspect.Units, unit, "has failed")
		}
	}
	for _, script := range x.Scripts {
		x.add(Fault, inspect.Scripts, script.Path, "%s", script.Failure)
	}
}

func (x *examination) knows(subject string) bool {
	if subject == inspect.Driver {
		subject = inspect.GPUs
	}
	_, unknown := x.Unknown[subject]
	return !unknown && !x.expect.Ignores(subject, "")
}

func (x *examination) clockLimit() time.Duration { return cmp.Or(x.expect.Clock, usualClock) }

// clockInDoubt says that the round trip leaves room for an offset on either side of the limit.
func (x *examination) clockInDoubt() bool {
	return !x.expect.Ignores(inspect.Clock, "") && (x.offset.Ahead.Abs()-x.clockLimit()).Abs() < x.offset.Doubt
}

func (x *examination) judgeClock() {
	switch off := x.offset.Ahead.Abs(); {
	case x.clockInDoubt():
		x.add(Unknown, inspect.Clock, "", "not examined: the round trip is too long to tell an offset of %v", x.clockLimit())
	case off > x.clockLimit():
		way := map[bool]string{true: "ahead of", false: "behind"}[x.offset.Ahead > 0]
		x.add(Fault, inspect.Clock, "", "%v %s this machine's, limit %v", roughly(off), way, x.clockLimit())
	}
}

// roughly keeps two digits, so that nodes with one wrong time share a line.
func roughly(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(min(unit, time.Second))
}

func (x *examination) judgeMounts() {
	for _, path := range x.expect.Mounts {
		if x.knows(inspect.Mounts) && !slices.ContainsFunc(x.Mounts, func(m inspect.Mount) bool { return m.Path == path }) {
			x.add(Fault, inspect.Mounts, path, "is not mounted")
		}
	}
	for _, path := range slices.Sorted(maps.Keys(x.expect.Disks)) {
		if x.knows(inspect.Disks) && path != inspect.AllDisks && !slices.ContainsFunc(x.Mounts, func(m inspect.Mount) bool { return m.Path == path }) {
			x.add(Unknown, inspect.Disks, path, "not examined: nothing is mounted there")
		}
	}
	// A disk that is mounted in several places is judged where it has a limit of its own, or else at the first.
	judged := map[string]bool{}
	for _, m := range x.Mounts {
		judged[m.Device] = judged[m.Device] || x.expect.Disks[m.Path] > 0
	}
	for _, m := range x.Mounts {
		limit := x.expect.Disks[m.Path]
		if limit == 0 && m.Local && !m.ReadOnly && (m.Device == "" || !judged[m.Device]) {
			limit, judged[m.Device] = cmp.Or(x.expect.Disks[inspect.AllDisks], usualFull), true
		}
		switch {
		case m.Trouble != "":
			x.add(Fault, inspect.Mounts, m.Path, "%s", m.Trouble)
		case limit > 0 && m.ReadOnly:
			x.add(Fault, inspect.Disks, m.Path, "is read-only")
		case limit > 0 && m.Used > limit:
			x.add(Fault, inspect.Disks, m.Path, "is %d%% full, limit %d%%", m.Used, limit)
		case limit > 0 && m.InodesUsed > limit:
			x.add(Fault, inspect.Disks, m.Path, "has used %d%% of its inodes, limit %d%%", m.InodesUsed, limit)
		}
	}
}

func (x *examination) judgeLinks() {
	for _, name := range slices.Sorted(maps.Keys(x.expect.Links)) {
		least := x.expect.Links[name]
		at := slices.IndexFunc(x.Links, func(l inspect.Link) bool { return l.Name == name })
		if at < 0 { // a card stands for its first port
			at = slices.IndexFunc(x.Links, func(l inspect.Link) bool { return l.Name == name+"/1" })
		}
		switch {
		case !x.knows(inspect.Links):
		case at < 0:
			x.add(Fault, inspect.Links, name, "does not exist")
		case x.Links[at].State != inspect.Up:
			x.add(Fault, inspect.Links, name, "is %s", x.Links[at].State)
		case least > 0 && x.Links[at].Rate == 0:
			x.add(Unknown, inspect.Links, name, "not examined: its driver gives no rate")
		case x.Links[at].Rate < least:
			x.add(Fault, inspect.Links, name, "runs at %s, expected %s", rate(x.Links[at].Rate), rate(least))
		}
	}
}

func size(bytes uint64) string {
	if bytes < 1<<30 {
		return fmt.Sprint(bytes>>20, " MiB")
	}
	return strconv.FormatFloat(float64(bytes*10>>30)/10, 'f', -1, 64) + " GiB"
}

func rate(megabits int) string {
	if megabits < 1000 {
		return fmt.Sprint(megabits, " Mb/s")
	}
	return fmt.Sprint(float64(megabits)/1000, " Gb/s")
}
