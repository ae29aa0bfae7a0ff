package connect

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// An Origin is the working folder and environment that logins are made from. The
// zero value is this process's own; a standing tree keeps those of each "up".
type Origin struct {
	Dir string
	Env []string
}

// Environ is as in package os.
func (o Origin) Environ() []string {
	if o.Env == nil {
		return os.Environ()
	}
	return slices.Clip(o.Env)
}

// LookupEnv is as in package os.
func (o Origin) LookupEnv(name string) (string, bool) {
	if o.Env == nil {
		return os.LookupEnv(name)
	}
	for _, variable := range o.Env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Getenv is as in package os.
func (o Origin) Getenv(name string) string {
	value, _ := o.LookupEnv(name)
	return value
}

// Shell is the user's shell.
func (o Origin) Shell() string { return cmp.Or(o.Getenv("SHELL"), "/bin/sh") }

// Path returns the name by which this process can open a file.
func (o Origin) Path(path string) string {
	if o.Dir == "" || filepath.IsAbs(path) {
		return path
	}
	return o.Dir + "/" + path
}

// Command is exec.CommandContext, for a program that is to run there.
func (o Origin) Command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = o.Env
	if _, err := os.Stat(o.Dir); err == nil { // few programs need a folder that is gone
		cmd.Dir = o.Dir
	}
	return cmd
}

// Argv is a login that runs argv, with the command line as one more argument.
func (o Origin) Argv(argv ...string) Login { return &argvLogin{argv: argv, origin: o} }

// steering begins the variables that point well-known connectors at other machines.
var steering = []string{"KUBECONFIG=", "DOCKER_", "CONTAINER_", "SLURM_JOB_ID=", "SLURM_CONF=", "PBS_JOBID=", "OAR_JOB_ID=", "AWS_", "CLOUDSDK_"}

// Meaning lists a shell line with what decides where it leads, as far as can be seen from
// outside: its program, the files and variables that it names, and ssh's configuration.
func (o Origin) Meaning(line string) []string {
	meaning := []string{line, stamp(o.Getenv("HOME") + "/.ssh/config"), stamp("/etc/ssh/ssh_config")}
	words := strings.FieldsFunc(withoutOutputs(line), func(r rune) bool { return strings.ContainsRune(" \t\n'\"=;&|<()`${}:", r) })
	for i, word := range words {
		path, _ := filepath.Abs(o.Path(word))
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || i > 0 && words[i-1] == "-F"):
			meaning = append(meaning, stamp(path))
		case !filepath.IsAbs(word):
			meaning = append(meaning, path)
		}
	}
	for _, folder := range filepath.SplitList(o.Getenv("PATH")) {
		if path, err := exec.LookPath(o.Path(folder + "/" + cmp.Or(words...))); err == nil {
			meaning = append(meaning, stamp(path))
			break
		}
	}
	var variables []string
	for _, variable := range o.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.Contains(line, "$"+name) || strings.Contains(line, "${"+name) ||
			slices.ContainsFunc(steering, func(prefix string) bool { return strings.HasPrefix(variable, prefix) }) {
			variables = append(variables, variable)
		}
	}
	slices.Sort(variables)
	return append(meaning, variables...)
}

// withoutOutputs drops the files that a line redirects to, which come and go.
func withoutOutputs(line string) string {
	pieces := strings.Split(line, ">")
	for i := 1; i < len(pieces); i++ {
		piece := strings.TrimLeft(pieces[i], " ") + " "
		pieces[i] = piece[strings.IndexAny(piece, " ;&|\n"):]
	}
	return strings.Join(pieces, " ")
}

// stamp changes when a file does.
func stamp(path string) string {
	if info, err := os.Stat(path); err == nil {
		return fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano())
	}
	return ""
}
