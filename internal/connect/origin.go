package connect

import (
	"cmp"
	"context"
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

// Meaning lists a shell line with what decides where it leads, as far as can be
// seen from outside: its program, and the files and variables that it names.
func (o Origin) Meaning(line string) []string {
	meaning := []string{line}
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n'\"=;&|<>()`${}:", r) })
	for _, word := range words {
		if _, err := os.Stat(o.Path(word)); err == nil {
			path, _ := filepath.Abs(o.Path(word))
			meaning = append(meaning, path)
		}
	}
	for _, folder := range filepath.SplitList(o.Getenv("PATH")) {
		if path, err := exec.LookPath(o.Path(folder + "/" + cmp.Or(words...))); err == nil {
			meaning = append(meaning, path)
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
