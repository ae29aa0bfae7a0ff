package connect

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// shellWords are what some sh does by itself, even where PATH has a program of that name.
const shellWords = " . : alias bg bind break builtin caller case cd chdir command compgen complete compopt continue" +
	" coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for function" +
	" getopts hash help history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly" +
	" return select set shift shopt source suspend test then time times trap true type typeset ulimit umask unalias" +
	" unset until wait while "

// Plain returns the program that a shell with no start-up files would run for a line of plain
// words, or nil if the line needs the shell. Going without halves the cost of a short command.
// If the program does not start, the shell can still run it as a script, or say what is wrong.
func (o Origin) Plain(line string) *exec.Cmd {
	special := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(" _./,:+@=-", r)
	}
	argv := strings.Fields(line)
	if strings.ContainsFunc(line, special) || len(argv) == 0 {
		return nil
	}
	name := argv[0]
	if strings.Contains(name, "=") || strings.Contains(shellWords, " "+name+" ") || o.Getenv("BASH_ENV") != "" || o.Getenv("BASH_FUNC_"+name+"%%") != "" {
		return nil
	}
	path := name
	if !strings.Contains(name, "/") {
		path = o.lookPath(name)
	}
	if path == "" {
		return nil
	}
	return &exec.Cmd{Path: path, Args: slices.Clip(argv), Dir: o.Dir, Env: o.Env}
}

// lookPath finds a program on the origin's PATH, or returns "".
func (o Origin) lookPath(name string) string {
	for _, folder := range filepath.SplitList(o.Getenv("PATH")) {
		if path, err := exec.LookPath(o.Path(cmp.Or(folder, ".") + "/" + name)); err == nil {
			return path
		}
	}
	return ""
}
