// Package history keeps a year of every node's gauges, and of the whole cluster's,
// coarser with age and in bounded space.
//
// Each series is a column of a sheet, which is a file of rows of one page. A tier is a
// ring of rows, in the same places in every sheet. A row holds one step of time, with its
// stamp and a checksum, so a crash can cost a row and nothing more. Rings turn by one row
// whenever the stamp changes, and nothing expires by the clock, so a clock that jumps
// costs only the oldest row. Samples that it puts into the same step are averaged.
//
// A Store is safe for concurrent use, by one process.
package history

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
)

const (
	// Finest is the step of the most recent history.
	Finest = 10 * time.Second
	// Longest is how far back the history goes.
	Longest = 366 * day

	day = 24 * time.Hour
	// Rows that are not finished are written after so many that are.
	checkpointRows = int(time.Minute / Finest)
	// spareRows let a tier answer for all of its span, also after a few jumps of the clock.
	spareRows = 8
)

var tiers = [...]struct{ step, span time.Duration }{
	{Finest, 2 * time.Hour},
	{time.Minute, day},
	{10 * time.Minute, 7 * day},
	{time.Hour, 31 * day},
	{6 * time.Hour, Longest},
}

const coarsest = len(tiers) - 1

var errClosed = errors.New("the history is closed")

// A ring is a tier's rows. The last that was begun is open: it is in memory, and may be on disk too.
type ring struct {
	first int    // its place in a sheet
	marks []mark // of each row
	open  int
	ticks uint32 // the calls of Record in the open row
}

// A Store is a folder of sheets.
type Store struct {
	folder string

	mu       sync.RWMutex
	closed   bool
	rings    [len(tiers)]ring
	sheets   []*sheet
	nodes    map[string][]*column
	spare    []*column // those that belong to no series
	finished int       // rows since the last checkpoint
}

// Open makes the folder if need be, and takes up the rows that were open.
func Open(folder string) (_ *Store, err error) {
	s := &Store{folder: folder, nodes: map[string][]*column{}}
	first := 0
	for t, tier := range tiers {
		s.rings[t] = ring{first: first, marks: make([]mark, tier.span/tier.step+spareRows)}
		first += len(s.rings[t].marks)
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.closeSheets()
		}
	}()
	for {
		sheet := s.newSheet()
		if err := sheet.load(); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		s.add(sheet)
	}
	if len(s.sheets) > 0 {
		err = s.resume()
	}
	return s, err
}

func (s *Store) newSheet() *sheet {
	return &sheet{path: filepath.Join(s.folder, fmt.Sprintf("%04d", len(s.sheets)))}
}

// resume learns the rings from the first sheet, which is always written first.
func (s *Store) resume() error {
	for t := range s.rings {
		r := &s.rings[t]
		err := s.sheets[0].readRows(r.first, len(r.marks), func(i int, found row) {
			if r.marks[i] = found.mark(); r.marks[i].number >= r.marks[r.open].number {
				r.open, r.ticks = i, found.ticks()
			}
		})
		for _, sheet := range s.sheets {
			err = errors.Join(err, sheet.readRows(r.first+r.open, 1, func(_ int, found row) {
				if found.mark() == r.marks[r.open] {
					sheet.takeUp(t, found)
				}
			}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Record adds the gauges that nodes have at a moment. It is to be called at an even pace,
// at least once in each step of Finest. After an error, the store is still good.
func (s *Store) Record(now time.Time, nodes map[string]gauges.Set) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	for t := range s.rings {
		r := &s.rings[t]
		if stamp := now.Truncate(tiers[t].step).Unix(); r.ticks == 0 || stamp != r.marks[r.open].stamp {
			err = cmp.Or(err, s.turn(t, stamp))
		}
		r.ticks++
	}
	var whole totals
	var all []gauges.Gauge
	for node, set := range nodes {
		all = set.Append(all[:0])
		s.take(node, all)
		whole.add(all)
	}
	s.take(Cluster, whole.gauges())
	if s.finished >= checkpointRows {
		err = cmp.Or(err, s.checkpoint())
	}
	return err
}

// turn finishes a tier's open row, and begins the next.
func (s *Store) turn(t int, stamp int64) (err error) {
	r := &s.rings[t]
	if r.ticks > 0 {
		switch t {
		case 0:
			s.finished++
		case coarsest:
			s.age()
		}
		err = s.write(t)
	}
	for _, sheet := range s.sheets {
		clear(sheet.open[t][:])
	}
	next := mark{r.marks[r.open].number + 1, stamp}
	r.open, r.ticks = (r.open+1)%len(r.marks), 0
	r.marks[r.open] = next
	return err
}

func (s *Store) write(t int) (err error) {
	for _, sheet := range s.sheets {
		err = cmp.Or(err, sheet.write(t, &s.rings[t]))
	}
	return err
}

func (s *Store) checkpoint() (err error) {
	s.finished = 0
	for t := 1; t < len(tiers); t++ {
		err = cmp.Or(err, s.write(t))
	}
	return err
}

// Close writes what is open.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.closeSheets()
	if s.closed {
		return nil
	}
	return cmp.Or(s.write(0), s.checkpoint())
}

func (s *Store) closeSheets() {
	s.closed = true
	for _, sheet := range s.sheets {
		if sheet.file != nil {
			sheet.file.Close()
		}
	}
}
