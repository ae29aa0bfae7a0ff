package terminal

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"os"
	osexec "os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/words"
)

var (
	//go:embed line.sh
	lineScript string
	//go:embed state.bash
	bashState string
	//go:embed state.sh
	posixState string
)

// mainLine is one line, so that the shell's messages count the user's lines from 1. The
// end is part of the eval too, or "set -e" would take "false && true" for a failure.
// Nothing runs unless the whole state was read and the folder dealt with.
const mainLine = `command . /dev/stdin <%s >/dev/null 2>&1; ` +
	`case ${huddle_barred-} in '') echo "$0: the state could not be restored" >&2; exit 1;; esac; ` +
	`huddle_recall && :; command eval "$huddle_line"; ` + endLine

const endLine = "{ huddle_end; } 2>/dev/null"

func serveLine(stream *link.Stream, request link.Message) error {
	var r lineRequest
	if err := request.Decode(&r); err != nil {
		return err
	}
	script, err := receiveScript(stream, r.ScriptSize)
	if err != nil {
		return err
	}
	shell := lineShell{path: "/bin/sh", from: Start{State{string(r.Folder), script, r.Status}, string(r.Goal), r.Anywhere}}
	if bash, err := osexec.LookPath("bash"); err == nil {
		shell.path = bash
	}
	defer func() { shell.file.Close() }()
	if err := exec.ServeProgram(stream, shell.command); err != nil || shell.file == nil {
		return err
	}
	report := shell.report()
	if report.Unchanged = bytes.Equal(report.Script, script); report.Unchanged {
		report.Script = nil
	}
	report.ScriptSize = len(report.Script)
	return sendWithScript(stream, kindReport, report, report.Script)
}

// A lineShell lives for one line. It reads its state from a file and writes it back
// there. The file is in memory, so a full disk does not matter, and the shell opens it
// through /proc, so no command inherits it or can take its descriptor.
type lineShell struct {
	path string
	from Start
	file *os.File
}

func (s *lineShell) command(line string, environment []string) (*osexec.Cmd, error) {
	fd, err := unix.MemfdCreate("huddle-shell", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("no room for the shell's state: %w", err)
	}
	s.file = os.NewFile(uintptr(fd), fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd))
	if _, err := os.Stat(s.file.Name()); err != nil {
		return nil, fmt.Errorf("the shell needs /proc: %w", err)
	}
	name := filepath.Base(s.path)
	cmd := osexec.Command(s.path, "-c", fmt.Sprintf(mainLine, s.file.Name()))
	cmd.Args[0], cmd.Env = name, environment
	dialect, restore := posixState, s.from.Script
	if name == "bash" {
		dialect, cmd.Args = bashState, append([]string{name, "--norc"}, cmd.Args[1:]...)
	}
	if restore == nil {
		cmd.Env = append(os.Environ(), environment...)
		if name == "bash" && filepath.Base(loginShell()) == name {
			restore = []byte(". ~/.bashrc </dev/null\n")
		}
		restore = append(restore, "huddle_guard\n"...) // over any cd that the start-up file made
	}
	token := rand.Text()
	script := []byte("#" + token + "\n")
	for name, value := range map[string]any{
		"token": token, "file": s.file.Name(), "line": line + "\n\n" + endLine,
		"folder": s.from.Folder, "goal": s.from.Goal, "anywhere": s.from.Anywhere, "status": s.from.Status & 0xff,
	} {
		script = fmt.Appendf(script, "huddle_%s=%s\n", name, words.Quote(fmt.Sprint(value)))
	}
	_, err = s.file.Write(fmt.Appendf(script, "%s%s%s\nhuddle_begin\n", dialect, lineScript, restore))
	return cmd, err
}

// report reads what huddle_save wrote: a summary, the folder and the script, each
// ended by a NUL.
func (s *lineShell) report() lineReport {
	r := lineReport{Report: Report{Shell: filepath.Base(s.path), Login: filepath.Base(loginShell())}}
	saved, _ := io.ReadAll(io.NewSectionReader(s.file, 0, MaxState))
	fields := bytes.Split(saved, []byte{0})
	if len(fields) < 3 {
		return r
	}
	var ending string
	if _, err := fmt.Sscan(string(fields[0]), &ending, &r.Barred, &r.Moves, &r.Stumbled); err != nil {
		return r
	}
	r.Exited, r.Path = ending == "exited", bytes.TrimSuffix(fields[1], []byte{'\n'})
	if len(fields) == 4 {
		r.Script = fields[2]
	}
	return r
}
