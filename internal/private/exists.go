package private

import (
	"fmt"
	"os"
	"path/filepath"
)

// Exists reports whether Folder would find something there, and makes nothing.
func Exists(purpose string) bool {
	_, err := os.Lstat(filepath.Join(os.TempDir(), fmt.Sprintf("huddle-%s-%d", purpose, os.Geteuid())))
	return err == nil
}
