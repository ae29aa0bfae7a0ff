package sshconfig

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// Sources returns a function that stamps the configuration that an ssh within a shell
// line could read: the default files, those that the line names, and all that they
// include. Each file is looked at once.
func Sources(origin connect.Origin) func(line string) []string {
	self := sync.OnceValue(func() account { return currentAccount(origin) })
	var seen sync.Map
	of := func(path, dir string) []string {
		stamps, _ := seen.LoadOrStore(path, sync.OnceValue(func() []string { return self().stamps(path, dir, map[string]bool{}) }))
		return stamps.(func() []string)()
	}
	return func(line string) (stamps []string) {
		files, _ := origin.Named(line)
		dir := filepath.Join(self().home, ".ssh")
		for _, path := range append(files, dir+"/config") {
			stamps = append(stamps, of(path, dir)...)
		}
		return append(stamps, of("/etc/ssh/ssh_config", "/etc/ssh")...)
	}
}

// stamps follows Includes whatever their conditions, and puts up with any kind of file.
func (a account) stamps(path, dir string, seen map[string]bool) []string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || seen[path] {
		return nil
	}
	seen[path] = true
	stamps := []string{connect.Stamp(path)}
	file, err := os.Open(path)
	if err != nil {
		return stamps
	}
	defer file.Close()
	anyHost := func(letter byte) (string, bool) {
		if text, known := a.token(letter); known {
			return text, true
		}
		return "*", true
	}
	for lines := bufio.NewScanner(file); lines.Scan() && !bytes.Contains(lines.Bytes(), []byte{0}); {
		l, _ := parseLine(lines.Text(), path)
		if !strings.EqualFold(l.keyword, "include") {
			continue
		}
		for _, pattern := range l.words {
			if pattern, _ = expandPath(pattern, a, anyHost); !filepath.IsAbs(pattern) {
				pattern = filepath.Join(dir, pattern)
			}
			for _, included := range glob(pattern) {
				stamps = append(stamps, a.stamps(included, dir, seen)...)
			}
		}
	}
	return stamps
}
