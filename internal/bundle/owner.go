package bundle

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

const passwdFile, groupFile = "/etc/passwd", "/etc/group"

type owner struct{ uid, gid int }

func ownerOf(info fs.FileInfo) owner {
	stat := info.Sys().(*syscall.Stat_t)
	return owner{int(stat.Uid), int(stat.Gid)}
}

func (s *System) shapeOf(e Entry) (shape, error) {
	uid, userErr := s.number(passwdFile, e.Owner, os.Geteuid())
	gid, groupErr := s.number(groupFile, e.Group, os.Getegid())
	if e.Link != "" {
		e.Mode = 0
	}
	return shape{e.Link, e.Mode & modeBits, owner{uid, gid}}, cmp.Or(userErr, groupErr)
}

// number looks a name up in the system's own list of users or groups.
func (s *System) number(list, name string, ours int) (int, error) {
	if name == "" || name == "root" {
		return ours, nil
	}
	if id, err := strconv.ParseUint(name, 10, 32); err == nil {
		return int(id), nil
	}
	if id, known := s.numbers[list][name]; known {
		return id, nil
	}
	var text []byte
	_ = s.at(list, nil, func(p place) error { // without the list, the name is not in it
		return p.inspect(func(_ shape, content io.Reader) (err error) {
			text, err = io.ReadAll(content)
			return err
		})
	})
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > 2 && fields[0] == name {
			id, err := strconv.Atoi(fields[2])
			if err == nil {
				s.numbers[list][name] = id
			}
			return id, err
		}
	}
	return 0, fmt.Errorf("there is no %s in the node's %s", name, list)
}
