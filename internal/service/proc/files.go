package proc

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// kernelThread is PF_KTHREAD.
	kernelThread = 0x200000
	// shortName is the length at which the kernel cuts a name.
	shortName = 15
	// largestFile bounds what is read of a command line.
	largestFile = 1 << 20
)

var errMalformed = errors.New("the file is not as proc(5) has it")

// parse reads a file of a process. Package procfs takes in every field, and os.File makes
// twice the system calls, which counts where there are tens of thousands.
func (t *Table) parse(pid int, name string, take func(text string) error) error {
	fd, err := unix.Open(t.Root+"/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var text strings.Builder
	var piece [4096]byte
	for n := len(piece); n == len(piece) && text.Len() < largestFile; { // these files fill each read that they can
		if n, err = unix.Read(fd, piece[:]); err != nil {
			return err
		}
		text.Write(piece[:n])
	}
	return take(text.String())
}

func (p *Process) takeStatus(text string) error {
	p.UID = -1
	for line := range strings.Lines(text) {
		switch label, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":\t"); label {
		case "Name":
			p.Name = strings.Clone(rest)
		case "Tgid":
			p.thread = rest != strconv.Itoa(p.PID)
		case "Uid":
			_, rest, _ = strings.Cut(rest, "\t")
			effective, _, _ := strings.Cut(rest, "\t")
			if uid, err := strconv.ParseUint(effective, 10, 32); err == nil {
				p.UID = int64(uid)
			}
		case "VmRSS":
			_, p.Resident, _, _ = MemoryLine(line)
			return nil // the others come before it
		}
	}
	return nil
}

// takeStat finds the name by the last parenthesis, since it may hold anything.
func (p *Process) takeStat(text string) (err error) {
	opening, closing := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if opening < 0 || closing < opening {
		return errMalformed
	}
	// Fields have the numbers of proc(5).
	const state, parent, session, flags, userTime, systemTime, threads, start = 3, 4, 6, 9, 14, 15, 20, 22
	var fields [start + 1]string
	for i, rest := state, strings.TrimSpace(text[closing+1:]); i < len(fields); i++ {
		fields[i], rest, _ = strings.Cut(rest, " ")
	}
	number := func(field int) uint64 {
		n, failed := strconv.ParseUint(fields[field], 10, 64)
		if failed != nil {
			err = errMalformed
		}
		return n
	}
	p.Name, p.State = strings.Clone(text[opening+1:closing]), strings.Clone(fields[state])
	p.Parent, p.session, p.Threads = int(number(parent)), int(number(session)), int(number(threads))
	p.Start, p.CPUTicks, p.kernel = number(start), number(userTime)+number(systemTime), number(flags)&kernelThread != 0
	return err
}

// takeArguments also finds the rest of a name that was cut: in the program's path, or in
// that of the script which it runs.
func (p *Process) takeArguments(text string) error {
	if text != "" {
		p.args = strings.Split(strings.TrimRight(text, "\x00"), "\x00")
	}
	for _, arg := range p.args[:min(len(p.args), 3)] {
		if base := path.Base(arg); len(p.Name) == shortName && strings.HasPrefix(base, p.Name) && len(base) <= 255 {
			p.Name = base
			break
		}
	}
	return nil
}
