package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/job/gauge"
	"github.com/huddle-hpc/huddle/internal/job/gauge/plot"
)

type benchFiles struct{ svg, save, compare string }

// prepare finds what is wrong with the files before a run that may take hours, and
// returns the run to compare with, if any.
func (b *benchFiles) prepare(kind gauge.Kind) (*gauge.Run, error) {
	for _, path := range []string{b.svg, b.save} {
		if path == "" {
			continue
		}
		err := unix.Access(filepath.Dir(destination(path))+"/", unix.W_OK)
		if info, absent := os.Lstat(destination(path)); absent == nil && !info.Mode().IsRegular() {
			err = errors.New("it is not a plain file")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	for _, path := range []string{b.save, b.compare} {
		if b.svg != "" && path != "" && destination(path) == destination(b.svg) {
			return nil, fmt.Errorf("the plot would replace the saved run %s", path)
		}
	}
	if b.compare == "" {
		return nil, nil
	}
	file, err := os.Open(b.compare)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	earlier, err := gauge.Decode(file, kind)
	if err != nil {
		return nil, fmt.Errorf("cannot compare with %s: %w", b.compare, err)
	}
	return earlier, nil
}

// destination follows links, which a rename would replace.
func destination(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func (b *benchFiles) write(run *gauge.Run) error {
	text, err := run.Encode()
	if err != nil {
		return err
	}
	put := func(path string, content []byte) error {
		switch {
		case path == "":
			return nil
		case !run.Measured(): // and must not replace a run in which something was
			return fmt.Errorf("%s was not written, since nothing was measured", path)
		}
		return renameio.WriteFile(destination(path), content, 0o666)
	}
	return errors.Join(put(b.save, text), put(b.svg, plot.SVG(run)))
}

// A byteCount is a flag such as 256M, in powers of 1024.
type byteCount int64

func (b *byteCount) Type() string   { return "size" }
func (b *byteCount) String() string { return gauge.Quantity(float64(*b), "B") }

func (b *byteCount) Set(text string) error {
	digits := strings.TrimRight(text, "kKmMgGtTiIbB ")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text[len(digits):])), "B"), "I")
	scale := map[string]float64{"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}[unit]
	value, err := strconv.ParseFloat(digits, 64)
	if value *= scale; err == nil && value >= 1 && value < 1<<60 {
		*b = byteCount(value)
		return nil
	}
	return errors.New("expected a size such as 256M or 4G")
}
