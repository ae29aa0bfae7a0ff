package bundle

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"syscall"
)

const (
	// Folder holds a node's record, and the files that others have replaced.
	Folder        = "/var/lib/huddle-node"
	recordName    = "record.json"
	recordVersion = 1
)

type record struct {
	Version int
	// Booted says that the initrd made the system.
	Booted bool
	Files  map[string]*state
	// Folders were made for files, and go when they are empty.
	Folders []string
}

// A state is what is known of one path.
type state struct {
	// Given says that the path is ours, and Original that what was there has been kept.
	Given, Original bool
	// Installed and AtBoot stand for the file of now and that of the system's start, if any.
	Installed, AtBoot string
	Reboot            bool
	// Due says that Then, or Gone if it is no longer given, has yet to succeed.
	Due  bool
	Gone string
	// Untaken says that it went before its Then had succeeded, so Gone may find nothing to undo.
	Untaken bool
}

func (s *state) awaitsReboot() bool { return s.Reboot && s.Installed != s.AtBoot }

// tidy forgets a path of which nothing is left to say.
func (r *record) tidy(path string) {
	if s := r.Files[path]; !s.Given && !s.Due && !s.awaitsReboot() {
		delete(r.Files, path)
	}
}

// A System is a node's files, and is for one goroutine. Others that open it wait for Close.
type System struct {
	root   string
	store  *os.Root // nil until there is something to record
	lock   *os.File
	record record
	saved  []byte
	// numbers has the names that were found in passwdFile and in groupFile.
	numbers map[string]map[string]int
}

// Open reads the record of the system at root. It writes nothing.
func Open(root string) (*System, error) {
	s := &System{root: root, record: record{Version: recordVersion, Files: map[string]*state{}}}
	s.numbers = map[string]map[string]int{passwdFile: {}, groupFile: {}}
	err := s.openStore(nil)
	if err == nil {
		err = place{s.store, recordName}.inspect(func(_ shape, content io.Reader) error { return s.read(content) })
	}
	if err != nil && !isAbsent(err) {
		s.Close()
		return nil, about(Folder+"/"+recordName, err)
	}
	s.saved, err = json.Marshal(s.record)
	return s, err
}

func (s *System) read(content io.Reader) error {
	err := json.NewDecoder(content).Decode(&s.record)
	switch {
	case s.record.Version > recordVersion:
		return fmt.Errorf("it has format %d, and this version of Huddle knows only %d", s.record.Version, recordVersion)
	case err != nil:
		return fmt.Errorf("it is damaged: %w", err)
	case s.record.Files == nil || slices.Contains(slices.Collect(maps.Values(s.record.Files)), nil):
		return errors.New("it is damaged: it lists no files")
	}
	return nil
}

func (s *System) openStore(made func(string)) error {
	if s.store != nil {
		return nil
	}
	p, err := locate(s.root, Folder+"/"+recordName, made)
	if err != nil {
		return err
	}
	s.store = p.folder
	if s.lock, err = s.store.Open("."); err != nil {
		return err
	}
	return cmp.Or(s.lock.Chmod(0o700), syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX))
}

func (s *System) makeStore() error { return s.openStore(func(string) {}) }

// Close lets others have the system.
func (s *System) Close() {
	if s.store != nil {
		s.store.Close()
		s.lock.Close()
	}
}

func (s *System) save() error {
	text, err := json.Marshal(s.record)
	if err != nil || bytes.Equal(text, s.saved) {
		return err
	}
	if err = s.makeStore(); err == nil {
		err = place{s.store, recordName}.write(shape{mode: 0o600, owner: owner{-1, -1}}, bytes.NewReader(text))
	}
	if err != nil {
		return about(Folder, err)
	}
	s.saved = text
	return s.lock.Sync()
}

// at is locate for the length of a call.
func (s *System) at(path string, made func(string), use func(place) error) error {
	p, err := locate(s.root, path, made)
	if err != nil {
		return err
	}
	defer p.folder.Close()
	return use(p)
}

// kept is where a path's original is.
func (s *System) kept(path string) place {
	sum := sha256.Sum256([]byte(path))
	return place{s.store, "original-" + hex.EncodeToString(sum[:16])}
}

// Booted says whether the system was started by Huddle's initrd, and not from a disk.
func (s *System) Booted() bool { return s.record.Booted }

// AwaitReboot lists the files that are not as the system started with them, and need that.
func (s *System) AwaitReboot() (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(s.record.Files)) {
		if s.record.Files[path].awaitsReboot() {
			paths = append(paths, path)
		}
	}
	return paths
}
