package metrics

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxOpen is how many descriptors one files keeps.
const maxOpen = 32

// files reads the kernel's files again and again. Opening one costs more than reading
// it, so they stay open. It does without os.File, which would wait for good on the
// sensors that answer EAGAIN.
type files struct {
	open   map[string]int
	buffer []byte
}

// read returns a text that is only valid until the next read.
func (f *files) read(folder, name string) (text string, err error) {
	fd, kept := f.open[name]
	if !kept {
		if fd, err = unix.Open(filepath.Join(folder, name), unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return "", &fs.PathError{Op: "open", Path: filepath.Join(folder, name), Err: err}
		}
	}
	err = f.fill(fd)
	switch {
	case err != nil: // its device may be gone, and another come in its place
		delete(f.open, name)
		unix.Close(fd)
		return "", &fs.PathError{Op: "read", Path: filepath.Join(folder, name), Err: err}
	case kept:
	case len(f.open) == maxOpen:
		unix.Close(fd)
	case f.open == nil:
		f.open = map[string]int{name: fd}
	default:
		f.open[name] = fd
	}
	return unsafe.String(unsafe.SliceData(f.buffer), len(f.buffer)), nil
}

func (f *files) fill(fd int) error {
	for f.buffer = f.buffer[:0]; ; {
		f.buffer = slices.Grow(f.buffer, 1024)
		size := len(f.buffer)
		n, err := unix.Pread(fd, f.buffer[size:cap(f.buffer)], int64(size))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return err
		}
		f.buffer = f.buffer[:size+n]
	}
}

// signals tells whether a file that tells of its changes may have had one.
func (f *files) signals(name string) bool {
	fd, kept := f.open[name]
	if !kept {
		return true
	}
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLPRI}}, 0) // -1 on an error
	return n != 0
}

func (f *files) close() {
	for _, fd := range f.open {
		unix.Close(fd)
	}
	clear(f.open)
}

// words is what is left of a line.
type words string

func (w *words) next() string {
	line, start := string(*w), 0
	for start < len(line) && line[start] <= ' ' {
		start++
	}
	end := start
	for end < len(line) && line[end] > ' ' {
		end++
	}
	*w = words(line[end:])
	return line[start:end]
}

func (w *words) number() float64 { return number(w.next()) }

// number gives NaN for anything else.
func number(text string) float64 {
	if text != "" {
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			return value
		}
	}
	return math.NaN()
}
