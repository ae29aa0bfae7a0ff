package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// An Update brings a system to a bundle: Give what is wanted, Apply, and run the Commands.
type Update struct {
	// Wanted are the indexes of the entries that the system does not have as they are.
	Wanted []int

	system  *System
	entries []Entry
	data    map[int][]byte
	taken   []string // no longer given
	failed  map[string]error
}

// Compare looks at the files themselves, so it also finds those that were changed by hand.
func (s *System) Compare(entries []Entry) *Update {
	u := &Update{system: s, entries: entries, data: map[int][]byte{}, failed: map[string]error{}}
	given := map[string]bool{}
	for i, e := range entries {
		given[e.Path] = true
		want, err := s.shapeOf(e)
		same := false
		if err == nil {
			_ = s.at(e.Path, nil, func(p place) error { same = p.holds(want, e); return nil }) // writing will say why not
		}
		if !same {
			u.Wanted = append(u.Wanted, i)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.record.Files)) {
		if s.record.Files[path].Given && !given[path] {
			u.taken = append(u.taken, path)
		}
	}
	return u
}

// Idle says that there is no file to change and no command to run.
func (u *Update) Idle() bool {
	for _, state := range u.system.record.Files {
		if state.Due {
			return false
		}
	}
	return len(u.Wanted)+len(u.taken) == 0
}

// Give supplies the content of a wanted entry.
func (u *Update) Give(index int, data []byte) { u.data[index] = data }

// Apply changes the files, and returns the paths at which it did.
func (u *Update) Apply() (changed []string, failures []error) {
	try := func(path string, do func() error) bool {
		if u.failed[path] != nil {
			return false
		}
		if err := do(); err != nil {
			u.failed[path] = err
			failures = append(failures, about(path, err))
		}
		return u.failed[path] == nil
	}
	s := u.system
	for _, path := range u.taken { // first, since a folder may take a file's place, or the reverse
		if try(path, func() error { return s.take(path) }) {
			changed = append(changed, path)
		}
	}
	if u.taken != nil {
		s.removeEmptyFolders()
	}
	isNew := map[string]bool{}
	for i, e := range u.entries {
		_, wanted := u.data[i]
		known := s.record.Files[e.Path]
		isNew[e.Path] = known == nil || !known.Given
		try(e.Path, func() error { return s.claim(e, wanted) })
	}
	if err := s.save(); err != nil {
		for _, e := range u.entries {
			u.failed[e.Path] = err
		}
		return changed, append(failures, err)
	}
	for _, accounts := range []bool{true, false} { // others' owners may be in those
		for _, i := range u.Wanted {
			e := u.entries[i]
			if (e.Path == passwdFile || e.Path == groupFile) == accounts && try(e.Path, func() error { return s.put(e, u.data[i]) }) {
				changed = append(changed, e.Path)
			}
		}
	}
	unclaimed := u.taken
	for path := range u.failed {
		// What was never replaced is not ours, and must not be put back or removed later.
		if known := s.record.Files[path]; known != nil && known.Given && isNew[path] {
			*known = state{AtBoot: known.AtBoot, Reboot: known.Reboot}
			s.record.tidy(path)
			unclaimed = append(unclaimed, path)
		}
	}
	if err := s.save(); err != nil {
		return changed, append(failures, err)
	}
	for _, path := range unclaimed {
		if known := s.record.Files[path]; known == nil || !known.Given {
			_ = s.store.Remove(s.kept(path).name) // there may be none
		}
	}
	return changed, failures
}

// claim notes that a path is ours, and keeps what is there if it was not.
func (s *System) claim(e Entry, wanted bool) error {
	if !path.IsAbs(e.Path) || path.Clean(e.Path) != e.Path || strings.HasPrefix(e.Path+"/", Folder+"/") {
		return errors.New("a file cannot be given there")
	}
	known := s.record.Files[e.Path]
	if known == nil {
		known = &state{}
	}
	if !known.Given {
		if err := s.makeStore(); err != nil {
			return about(Folder, err)
		}
		err := s.at(e.Path, nil, func(p place) error { return p.copyTo(s.kept(e.Path)) })
		if err != nil && !isAbsent(err) {
			return err
		}
		*known = state{Given: true, Original: err == nil, AtBoot: known.AtBoot}
	}
	known.Reboot, known.Gone, known.Due = e.Reboot, e.Gone, e.Then != "" && (known.Due || wanted)
	if s.record.Files[e.Path] = known; !wanted {
		known.Installed = e.identity()
	}
	return nil
}

func (e Entry) identity() string {
	return fmt.Sprintf("%s %q %o %s:%s", e.Hash, e.Link, e.Mode, e.Owner, e.Group)
}

func (s *System) put(e Entry, data []byte) error {
	want, err := s.shapeOf(e)
	if err != nil {
		return err
	}
	made := func(folder string) { s.record.Folders = append(s.record.Folders, folder) }
	if err = s.at(e.Path, made, func(p place) error { return p.write(want, bytes.NewReader(data)) }); err == nil {
		s.record.Files[e.Path].Installed = e.identity()
		clear(s.numbers[e.Path])
	}
	return err
}

// take gives a path back.
func (s *System) take(path string) error {
	known := s.record.Files[path]
	err := s.at(path, nil, func(p place) error {
		if known.Original {
			return s.kept(path).copyTo(p)
		}
		return p.folder.Remove(p.name)
	})
	if err != nil && !isAbsent(err) {
		return err
	}
	clear(s.numbers[path])
	*known = state{AtBoot: known.AtBoot, Reboot: known.Reboot, Gone: known.Gone, Due: known.Gone != "", Untaken: known.Due}
	s.record.tidy(path)
	return nil
}

func (s *System) removeEmptyFolders() {
	slices.Sort(s.record.Folders)
	folders := slices.Compact(s.record.Folders)
	slices.Reverse(folders)
	s.record.Folders = slices.DeleteFunc(folders, func(folder string) bool {
		return s.at(folder, nil, func(p place) error {
			info, err := p.folder.Lstat(p.name)
			if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
				return nil
			}
			return p.folder.Remove(p.name)
		}) == nil
	})
}

// Commands has run called once for each line that is due: Gone before Then, and each in the
// order of the paths. One that fails stays due.
func (u *Update) Commands(run func(line string) error) (failures []error) {
	record := &u.system.record
	var lines []string
	paths := map[string][]string{}
	add := func(path, line string) {
		if known := record.Files[path]; known == nil || !known.Due || u.failed[path] != nil {
			return
		}
		if paths[line] == nil {
			lines = append(lines, line)
		}
		paths[line] = append(paths[line], path)
	}
	for _, path := range slices.Sorted(maps.Keys(record.Files)) {
		if known := record.Files[path]; !known.Given {
			add(path, known.Gone)
		}
	}
	for _, e := range u.entries {
		add(e.Path, e.Then)
	}
	for _, line := range lines {
		err := run(line)
		stays := false
		for _, path := range paths[line] {
			known := record.Files[path]
			known.Due = err != nil && !known.Untaken
			stays = stays || known.Due
			record.tidy(path)
		}
		if stays {
			failures = append(failures, err)
		}
		if err := u.system.save(); err != nil {
			return append(failures, err)
		}
	}
	return failures
}
