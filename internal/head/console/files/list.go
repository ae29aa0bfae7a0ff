package files

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

const (
	usualPage   = 1000
	mostPage    = 10_000
	mostEntries = 1_000_000
)

// An entry describes what a name leads to, through any link.
type entry struct {
	Name string `json:"name"`
	// Kind is file, folder, special, or broken for what cannot be looked at.
	Kind     string    `json:"kind"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified,omitzero"`
	Mode     string    `json:"mode,omitempty"`
	Link     string    `json:"link,omitempty"`
}

type listing struct {
	Path    string  `json:"path"`
	Entries []entry `json:"entries"`
	// Total counts the entries of all pages, and Hidden the dot files that were left out.
	Total      int   `json:"total"`
	Hidden     int   `json:"hidden"`
	MostUpload int64 `json:"most_upload"`
}

func look(place string) entry {
	e := entry{Name: Spell(filepath.Base(place)), Kind: "broken"}
	info, err := os.Lstat(place)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(place)
		e.Link = Spell(target)
		info, err = os.Stat(place)
	}
	switch {
	case err != nil:
		return e
	case info.IsDir():
		e.Kind = "folder"
	case info.Mode().IsRegular():
		e.Kind, e.Size = "file", info.Size()
	default:
		e.Kind = "special"
	}
	e.Mode = info.Mode().Perm().String()[1:]
	if year := info.ModTime().UTC().Year(); year >= 0 && year <= 9999 { // all that JSON's times can say
		e.Modified = info.ModTime().UTC()
	}
	return e
}

func (h *home) describe(r *http.Request) (entry, error) {
	place, err := h.place(r)
	if err == nil {
		_, err = os.Lstat(place)
	}
	if err != nil {
		return entry{}, err
	}
	return look(place), nil
}

// A candidate is as much of an entry as sorting needs. Only one page of them is looked at in full.
type candidate struct {
	name, key string
	file      int // 0 for folders, which come first
	measure   int64
}

var measures = map[string]func(entry) int64{
	"":         nil,
	"name":     nil,
	"size":     func(e entry) int64 { return e.Size },
	"modified": func(e entry) int64 { return e.Modified.UnixMicro() },
}

func (h *home) list(r *http.Request) (l listing, _ error) {
	query := r.URL.Query()
	offset, badOffset := strconv.Atoi(cmp.Or(query.Get("offset"), "0"))
	limit, badLimit := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(usualPage)))
	measure, known := measures[query.Get("sort")]
	if badOffset != nil || badLimit != nil || offset < 0 || limit < 0 || limit > mostPage || !known {
		return l, api.Errorf(http.StatusBadRequest, "offset takes a count, limit a count up to %d, and sort one of name, size and modified", mostPage)
	}
	place, err := h.place(r)
	if err != nil {
		return l, err
	}
	var all []candidate
	match, hidden := strings.ToLower(query.Get("match")), flag(r, "hidden")
	err = eachIn(place, func(found fs.DirEntry) error {
		lower := strings.ToLower(found.Name())
		switch {
		case !strings.Contains(lower, match):
		case lower[0] == '.' && !hidden:
			l.Hidden++
		case len(all) == mostEntries:
			return errors.New("this folder has over a million entries; give a part of a name to match")
		default:
			all = append(all, candidateOf(place, found, lower, measure))
		}
		return r.Context().Err()
	})
	if err != nil {
		return l, err
	}
	direction := 1
	if flag(r, "descending") {
		direction = -1
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(a.file-b.file, direction*cmp.Or(cmp.Compare(a.measure, b.measure), strings.Compare(a.key, b.key), strings.Compare(a.name, b.name)))
	})
	l.Path, _ = Relative(h.Desk, place)
	l.Total, l.MostUpload, l.Entries = len(all), h.Settings().MostUpload, []entry{}
	all = all[min(offset, len(all)):]
	for _, c := range all[:min(limit, len(all))] {
		l.Entries = append(l.Entries, look(filepath.Join(place, c.name)))
	}
	return l, nil
}

func eachIn(place string, visit func(fs.DirEntry) error) error {
	folder, err := os.OpenFile(place, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	for {
		some, err := folder.ReadDir(4096)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, found := range some {
			if err := visit(found); err != nil {
				return err
			}
		}
	}
}

func candidateOf(place string, found fs.DirEntry, lower string, measure func(entry) int64) candidate {
	c := candidate{name: found.Name(), key: sortKey(lower)}
	isFolder := found.IsDir()
	if measure != nil || found.Type()&fs.ModeSymlink != 0 {
		e := look(filepath.Join(place, c.name))
		if isFolder = e.Kind == "folder"; measure != nil {
			c.measure = measure(e)
		}
	}
	if !isFolder {
		c.file = 1
	}
	return c
}

// sortKey puts each number's length before it, so that run2 comes before run10.
func sortKey(name string) string {
	key := make([]byte, 0, len(name)+4)
	for name != "" {
		rest := strings.TrimLeft(name, "0123456789")
		if len(rest) == len(name) {
			key, name = append(key, name[0]), name[1:]
			continue
		}
		number := strings.TrimLeft(name[:len(name)-len(rest)], "0")
		key, name = append(append(key, '0', byte(len(number))), number...), rest
	}
	return string(key)
}
