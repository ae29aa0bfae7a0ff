package accounts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	recordPath = bundle.Folder + "/accounts.json"
	// lockPatience is that of lckpwdf(3), whose lock this takes.
	lockPatience = 15 * time.Second
	hostMark     = " made-by-huddle\n"
)

type record struct {
	Format int
	Made
}

// Merge brings the node at root to the roster that it was given, or to none. It returns the
// files that it changed. One that was never given a roster is not touched.
func Merge(ctx context.Context, root string) (changed []string, failures []error) {
	given, givenErr := read(root, Path)
	recorded, recordErr := read(root, recordPath)
	if given == nil && recorded == nil { // also for an agent that is not root's
		return nil, nil
	}
	roster, err := decode(given)
	m := merger{root: root}
	if err = cmp.Or(givenErr, recordErr, err); err == nil && recorded != nil {
		err = stored.Decode(recordPath, recorded, format, &m.record)
	}
	if err == nil {
		failures, err = m.merge(ctx, roster)
	}
	if err != nil {
		failures = append(failures, fmt.Errorf("accounts: %w", err))
	}
	return m.changed, failures
}

type merger struct {
	root    string
	record  record
	changed []string
}

// unrestricted are the shells for which sh can stand in without giving more.
var unrestricted = []string{"bash", "csh", "dash", "fish", "ksh", "tcsh", "zsh"}

// shellFor returns what stands in for a shell that is missing, since sshd would let nobody in.
func (m *merger) shellFor(wanted string) string {
	if path, err := securejoin.SecureJoin(m.root, wanted); err == nil && slices.Contains(unrestricted, filepath.Base(wanted)) {
		if _, err := os.Stat(path); err != nil {
			return "/bin/sh"
		}
	}
	return wanted
}

func (m *merger) merge(ctx context.Context, r Roster) (conflicts []error, _ error) {
	shells := map[string]string{}
	for i, u := range r.Users {
		if shells[u.Shell] == "" {
			shells[u.Shell] = m.shellFor(u.Shell)
		}
		r.Users[i].Shell = shells[u.Shell]
	}
	plan, err := NewPlan(ctx, m.root, m.record.Made, r)
	if err == nil && !plan.IsEmpty() {
		plan, err = m.change(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	return plan.Conflicts, errors.Join(m.save(plan.After), m.trust(r.Hosts))
}

// change plans again, now that nobody else can write.
func (m *merger) change(ctx context.Context, r Roster) (*Plan, error) {
	held, err := lock(ctx, m.root)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	p, err := NewPlan(ctx, m.root, m.record.Made, r)
	if err != nil {
		return nil, err
	} else if err := m.save(p.During); err != nil {
		return nil, err
	}
	// A plan follows from group and passwd, so each comes after its shadow and the next finishes what was cut short.
	for _, pair := range [][2]*edit{p.groupEdits(), p.userEdits()} {
		shadow, public := pair[0], pair[1]
		text, err := read(m.root, shadow.path)
		if public.password = "*"; text != nil {
			public.password, err = "x", m.rewrite(shadow.path, shadow.apply)
		}
		if err != nil {
			return nil, err
		} else if err := m.rewrite(public.path, public.apply); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (m *merger) save(made Made) error {
	text, _ := json.Marshal(record{format, made}) // it has nothing that JSON cannot hold
	_, err := rewrite(m.root, recordPath, func(string) string { return string(text) })
	return err
}

func (m *merger) rewrite(path string, change func(string) string) error {
	did, err := rewrite(m.root, path, change)
	if did {
		m.changed = append(m.changed, path)
	}
	return err
}

func (m *merger) trust(hosts []string) error {
	return m.rewrite(HostsPath, func(old string) string { return ReplaceMarked(old, hostMark, hosts) })
}

// Trust has every user's ssh on this machine know these hosts, in place of those from before.
func Trust(hosts []string) error { return (&merger{root: "/"}).trust(hosts) }

// ReplaceMarked puts lines in the place of those that end in a mark, and keeps all others.
func ReplaceMarked(text, mark string, lines []string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, mark) {
			out.WriteString(line)
		}
	}
	if kept := out.String(); lines != nil && kept != "" && !strings.HasSuffix(kept, "\n") {
		out.WriteByte('\n')
	}
	for _, line := range lines {
		out.WriteString(line + mark)
	}
	return out.String()
}

func lock(ctx context.Context, root string) (*os.File, error) {
	path, err := securejoin.SecureJoin(root, "/etc/.pwd.lock")
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err == nil {
			return file, nil
		} else if !errors.Is(err, unix.EAGAIN) || ctx.Err() != nil || time.Since(began) > lockPatience {
			file.Close()
			return nil, fmt.Errorf("another program holds /etc/.pwd.lock: %w", err)
		}
	}
}

// read returns nil for a file that is missing.
func read(root, name string) ([]byte, error) {
	path, err := securejoin.SecureJoin(root, name)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// rewrite replaces a file in one step, and keeps its owner, mode and SELinux label.
func rewrite(root, name string, change func(string) string) (did bool, _ error) {
	old, err := read(root, name)
	text := []byte(change(string(old)))
	if err != nil || bytes.Equal(old, text) {
		return false, err
	}
	path, err := securejoin.SecureJoin(root, name)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return false, err
	}
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return false, err
	}
	defer next.Cleanup() //nolint:errcheck // it only removes what was not used
	was := syscall.Stat_t{Mode: 0o644, Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}
	_ = syscall.Stat(path, &was) // a new file is as above
	label := make([]byte, 256)
	if size, err := unix.Getxattr(path, "security.selinux", label); err == nil {
		_ = unix.Fsetxattr(int(next.Fd()), "security.selinux", label[:size], 0) // where that is refused, nothing is enforced
	}
	_, err = next.Write(text)
	if err = cmp.Or(err, next.Chown(int(was.Uid), int(was.Gid)), next.Chmod(fs.FileMode(was.Mode).Perm())); err == nil {
		err = next.CloseAtomicallyReplace()
	}
	return err == nil, err
}
