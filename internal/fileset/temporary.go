package fileset

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// ownPrefix begins the temporary names of all processes that this one can see.
var ownPrefix = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	machine, _ := os.ReadFile("/etc/machine-id")
	processes, _ := os.Readlink("/proc/self/ns/pid")
	return fmt.Sprintf(".huddle-%08x-", crc32.ChecksumIEEE([]byte(host+string(machine)+processes)))
})

// temporaryName is one that no other copy, here or on another machine, will use.
func temporaryName() string {
	return fmt.Sprintf("%s%d-%s", ownPrefix(), os.Getpid(), rand.Text()[:12])
}

// sweep removes from a folder what copies left behind when they were killed.
func sweep(folder int) {
	names, _ := namesIn(folder, ".")
	for _, name := range names {
		rest, ours := strings.CutPrefix(name, ownPrefix())
		owner, _, _ := strings.Cut(rest, "-")
		if !ours {
			continue
		}
		if pid, err := strconv.Atoi(owner); err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			// Should its owner live after all, it must fail, and not finish with half a folder.
			if doomed := temporaryName(); unix.Renameat(folder, name, folder, doomed) == nil {
				discard(folder, doomed)
			}
		}
	}
}

func discard(folder int, name string) { os.RemoveAll(pathOfDescriptor(folder) + "/" + name) }

// replace makes something under a temporary name, and then gives it its own.
func replace(folder int, name string, create func(temporary string) error) error {
	temporary := temporaryName()
	// This also covers a rename that did nothing, since both names were of one file.
	defer func() { _ = unix.Unlinkat(folder, temporary, 0) }()
	if err := create(temporary); err != nil {
		return err
	}
	return unix.Renameat(folder, temporary, folder, name)
}

// unlock lets this user write to a folder that a copy has made read-only. If that fails,
// so does the writing.
func unlock(folder int) {
	var st unix.Stat_t
	if unix.Fstat(folder, &st) == nil && st.Mode&0o700 != 0o700 {
		_ = unix.Chmod(pathOfDescriptor(folder), st.Mode&0o7777|0o700)
	}
}

// move renames, and merges folders if somebody has made the new one meanwhile.
func move(from int, oldName string, to int, newName string) error {
	err := unix.Renameat(from, oldName, to, newName)
	if !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) {
		return err
	}
	ours, err := openAt(from, oldName, openFolder, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ours)
	theirs, err := openAt(to, newName, openFolder, 0)
	if err != nil {
		return err
	}
	defer unix.Close(theirs)
	unlock(theirs)
	names, err := namesIn(ours, ".")
	for i := 0; err == nil && i < len(names); i++ {
		if err = move(ours, names[i], theirs, names[i]); err == nil {
			_ = unix.Unlinkat(ours, names[i], 0) // a rename does nothing if both names are of one file
		}
	}
	if err != nil {
		return err
	}
	return unix.Unlinkat(from, oldName, unix.AT_REMOVEDIR)
}
