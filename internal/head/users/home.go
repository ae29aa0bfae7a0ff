package users

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/prometheus/procfs"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

const (
	// keyMark ends each line that Huddle puts in a user's files.
	keyMark     = " made-by-huddle\n"
	largestKeys = 1 << 20
)

var (
	// homePatience is how long the server of the homes may take over one request.
	homePatience = 10 * time.Second
	errHung      = errors.New("the server of the homes does not answer")
)

// patiently gives up on work in the homes that hangs, since locks are held meanwhile. The work may yet be done.
func patiently[T any](ctx context.Context, path string, work func() (T, error)) (nothing T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nothing, context.Cause(ctx)
	case <-time.After(homePatience):
		return nothing, fmt.Errorf("%s: %w within %v", path, errHung, homePatience)
	}
}

// owner is ownerOf for a home that may hang.
func owner(ctx context.Context, path string) (int, error) {
	return patiently(ctx, path, func() (int, error) { return ownerOf(path), nil })
}

// furnish gives a home a key for the cluster, and authorizes that and the user's own. It
// does so again only when they change, so that what users make of their files stays.
func (l *ledger) furnish(ctx context.Context, u *config.User) error {
	hash := fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, u.UID, u.Key)))
	if l.Furnished[u.Home] == hash {
		return nil
	}
	if _, err := patiently(ctx, u.Home, func() (any, error) { return nil, writeHome(u) }); err != nil {
		return fmt.Errorf("%s has no keys for ssh: %w", u.Name, err)
	}
	l.Furnished[u.Home] = hash
	return nil
}

func writeHome(u *config.User) error {
	err := os.Mkdir(u.Home, 0o700) // useradd may have been cut short
	if err == nil {
		err = os.Lchown(u.Home, u.UID, u.GID)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return as(u, func() error { return authorize(filepath.Join(u.Home, ".ssh"), u.Key) })
}

// as has files opened with a user's rights alone, so that no link of theirs leads where they cannot go.
func as(u *config.User, do func() error) error {
	groups, err := unix.Getgroups()
	if err != nil {
		return err
	}
	// These calls change one thread. It is given back, since children that it started would end with it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Setgroups(nil); err != nil {
		return errNotRoot
	}
	defer func() {
		_, _ = unix.SetfsuidRetUid(os.Geteuid())
		_, _ = unix.SetfsgidRetGid(os.Getegid())
		_ = unix.Setgroups(groups) // it has just worked
	}()
	_, _ = unix.SetfsgidRetGid(u.GID) // these two never say that they failed
	_, _ = unix.SetfsuidRetUid(u.UID)
	if uid, _ := unix.SetfsuidRetUid(-1); uid != u.UID {
		return errNotRoot
	}
	return do()
}

var errNotRoot = errors.New("only root can write in the user's name")

func authorize(folder, own string) error {
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	public, err := clusterKey(folder)
	if err != nil {
		return err
	}
	path := filepath.Join(folder, "authorized_keys")
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := readKeys(path)
	if err != nil {
		return err
	}
	text := accounts.ReplaceMarked(old, keyMark, strings.FieldsFunc(public+"\n"+own, func(r rune) bool { return r == '\n' }))
	return writeKeys(path, text)
}

func writeKeys(path, text string) error {
	return renameio.WriteFile(path, []byte(text), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// clusterKey returns the public half of a key that ssh tries by itself. One that the user
// has already may have a passphrase, or be known to others, so it is passed over.
func clusterKey(folder string) (string, error) {
	for _, name := range []string{"id_ed25519", "id_ecdsa"} {
		path := filepath.Join(folder, name)
		line, _ := readKeys(path + ".pub") // what cannot be read is not ours
		public, ours := strings.CutSuffix(line, keyMark)
		if _, err := os.Lstat(path); err == nil && ours {
			return public, nil
		} else if !errors.Is(err, fs.ErrNotExist) || line != "" && !ours {
			continue
		}
		var key any
		if _, key, _ = ed25519.GenerateKey(nil); name == "id_ecdsa" { // neither fails
			key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		}
		signer, signerErr := ssh.NewSignerFromKey(key)
		block, err := ssh.MarshalPrivateKey(key, "")
		if err := cmp.Or(signerErr, err); err != nil {
			return "", err
		}
		public = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
		if err := writeKeys(path+".pub", public+keyMark); err != nil {
			return "", err
		}
		return public, writeKeys(path, string(pem.EncodeToMemory(block)))
	}
	return "", fmt.Errorf("both id_ed25519 and id_ecdsa in %s are taken or out of reach", folder)
}

// readKeys returns nothing for a file that is missing, and is held up by no pipe.
func readKeys(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > largestKeys {
		return "", cmp.Or(err, fmt.Errorf("%s is not a regular file of up to 1 MiB", path))
	}
	text, err := io.ReadAll(io.LimitReader(file, largestKeys))
	return string(text), err
}

// ownerOf returns -1 for what is missing or out of reach.
func ownerOf(path string) int {
	if info, err := os.Stat(path); err == nil {
		return int(info.Sys().(*syscall.Stat_t).Uid)
	}
	return -1
}

// checkDeletable refuses a home with which anything else could go.
func checkDeletable(u *config.User, others *accounts.Table) error {
	info, err := os.Lstat(u.Home)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a link or a file", u.Home)
	case ownerOf(u.Home) != u.UID:
		return fmt.Errorf("%s belongs to the uid %d", u.Home, ownerOf(u.Home))
	}
	home, linkErr := filepath.EvalSymlinks(u.Home)
	mounts, err := procfs.GetMounts()
	if err := cmp.Or(linkErr, err); err != nil {
		return err
	}
	holds := func(path string) bool {
		return strings.HasPrefix(path+"/", home+"/") || strings.HasPrefix(path+"/", u.Home+"/")
	}
	for _, m := range mounts {
		if holds(m.MountPoint) {
			return fmt.Errorf("something is mounted at %s", m.MountPoint)
		}
	}
	for _, row := range others.ByName {
		if row.Name != u.Name && holds(row.Home) {
			return fmt.Errorf("the home of %s is %s", row.Name, row.Home)
		}
	}
	return nil
}
