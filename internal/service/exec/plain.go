package exec

import (
	"os"
	osexec "os/exec"
	"slices"
	"strings"
	"sync"
)

// shellWords are what some sh does by itself, even where PATH has a program of that name.
var shellWords = sync.OnceValue(func() []string {
	return strings.Fields(`. : alias bg bind break builtin caller case cd chdir command compgen complete compopt continue
		coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for function
		getopts hash help history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly
		return select set shift shopt source suspend test then time times trap true type typeset ulimit umask unalias
		unset until wait while`)
})

// plainCommand returns the program that a quiet shell would run for a line of plain
// words, or nil if the line needs the shell. Going without halves the cost of a short command.
func plainCommand(line string) *osexec.Cmd {
	special := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(" _./,:+@=-", r)
	}
	words := strings.Fields(line)
	if strings.ContainsFunc(line, special) || len(words) == 0 || strings.Contains(words[0], "=") || slices.Contains(shellWords(), words[0]) {
		return nil
	}
	if _, isFunction := os.LookupEnv("BASH_FUNC_" + words[0] + "%%"); isFunction {
		return nil
	}
	if cmd := osexec.Command(words[0], words[1:]...); cmd.Err == nil {
		return cmd
	}
	return nil
}
