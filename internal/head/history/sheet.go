package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"
)

// version is that of the folder's format.
const version = 1

// A sheet is a file of rows, and a legend that says whose the columns are.
type sheet struct {
	path string // of both, without the ending
	file *os.File
	legend
	unsaved bool
	open    [len(tiers)][width]tally
}

type legend struct {
	Version int
	// Epoch grows whenever a column goes to another series. No row is written with an
	// epoch that is not yet on disk here.
	Epoch   uint32
	Columns [width]column
}

func (s *sheet) load() error {
	path := s.path + ".json"
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err = json.Unmarshal(text, &s.legend); s.Version > version {
		return fmt.Errorf("%s has version %d of the format, and this huddle-head reads version %d: upgrade it", path, s.Version, version)
	} else if err != nil || s.Version != version {
		return fmt.Errorf("%s is damaged: move its folder away to begin anew", path)
	}
	s.file, err = os.OpenFile(s.path+".rows", os.O_RDWR|os.O_CREATE, 0o600)
	return err
}

func (s *sheet) save() (err error) {
	if s.file == nil { // rows that have no legend are nobody's
		if s.file, err = os.OpenFile(s.path+".rows", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
	}
	s.Version = version
	text, err := json.Marshal(&s.legend)
	if err == nil {
		err = renameio.WriteFile(s.path+".json", text, 0o600, renameio.WithTempDir(filepath.Dir(s.path)))
	}
	s.unsaved = err != nil
	return err
}

// write stores a tier's open row.
func (s *sheet) write(t int, r *ring) error {
	if s.unsaved {
		if err := s.save(); err != nil {
			return err
		}
	}
	page := pages.Get().(*[rowsAtOnce * rowSize]byte)
	defer pages.Put(page)
	row(page[:rowSize]).fill(s.Epoch, r.marks[r.open], r.ticks, &s.open[t])
	_, err := s.file.WriteAt(page[:rowSize], int64(r.first+r.open)*rowSize)
	return err
}

func (s *sheet) takeUp(t int, r row) {
	for i := range s.Columns {
		s.open[t][i] = r.tally(&s.Columns[i])
	}
}

const rowsAtOnce = 32

var pages = sync.Pool{New: func() any { return new([rowsAtOnce * rowSize]byte) }}

// readRows passes on those that are whole, each with its distance from the first.
func (s *sheet) readRows(first, count int, take func(int, row)) error {
	buffer := pages.Get().(*[rowsAtOnce * rowSize]byte)
	defer pages.Put(buffer)
	for done := 0; done < count && s.file != nil; done += rowsAtOnce {
		n, err := s.file.ReadAt(buffer[:min(count-done, rowsAtOnce)*rowSize], int64(first+done)*rowSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for i := range n / rowSize {
			if r := row(buffer[i*rowSize:][:rowSize]); r.isWhole() {
				take(done+i, r)
			}
		}
	}
	return nil
}
