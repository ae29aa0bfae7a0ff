// Package private gives a user folders of their own among the temporary files.
package private

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Folder returns the absolute path of $TMPDIR/huddle-PURPOSE-UID, which it makes if
// need be. It fails if anybody else could write there.
func Folder(purpose string) (string, error) {
	folder := name(purpose)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	// Anybody could have made that name in a shared folder.
	info, err := os.Lstat(folder)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || info.Mode().Perm()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a folder that only you can write; remove it or set TMPDIR", folder)
	}
	return filepath.Abs(folder)
}

// Exists reports whether Folder would find something there, and makes nothing.
func Exists(purpose string) bool {
	_, err := os.Lstat(name(purpose))
	return err == nil
}

func name(purpose string) string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("huddle-%s-%d", purpose, os.Geteuid()))
}
