package desk

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// adoptLogin takes the variables that the user's profile sets, so that a build or a job finds
// what it would from ssh. A profile that fails or hangs leaves them as they are.
func adoptLogin(shell string) {
	const mark = "HUDDLE-VARIABLES"
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, shell, "-c", "printf "+mark+"; /usr/bin/env -0")
	cmd.Args[0] = "-" + filepath.Base(shell) // the one way to ask for a login that all shells know
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 100*time.Millisecond
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, _ := cmd.Output()
	_, variables, _ := strings.Cut(string(out), mark)
	for each := range strings.SplitSeq(variables, "\x00") {
		if name, value, found := strings.Cut(each, "="); found && !slices.Contains([]string{"_", "SHLVL", "PWD", "OLDPWD"}, name) {
			os.Setenv(name, value)
		}
	}
}

// putOnPath lets the user's own commands find a program.
func putOnPath(program string) {
	if path, folder := os.Getenv("PATH"), filepath.Dir(program); program != "" && !slices.Contains(filepath.SplitList(path), folder) {
		os.Setenv("PATH", folder+":"+path)
	}
}
