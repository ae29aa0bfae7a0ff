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

	"github.com/huddle-hpc/huddle/internal/passwd"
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
// outside: its program, and the files and variables that it names.
func (o Origin) Meaning(line string) []string {
	files, others := o.Named(line)
	meaning := append([]string{line}, others...)
	for _, path := range files {
		meaning = append(meaning, Stamp(path))
	}
	meaning = append(meaning, Stamp(o.lookPath(cmp.Or(words(line)...))))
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

// Named gives the full paths of the regular files that a shell line names, and of
// whatever else it names by a relative path.
func (o Origin) Named(line string) (files, others []string) {
	line = withoutOutputs(line)
	expanded := os.Expand(line, o.Getenv)
	quoted := strings.FieldsFunc(expanded, func(r rune) bool { return r == '"' || r == '\'' })
	names := slices.Concat(words(line), words(expanded), quoted)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if len(name) > 2 && name[0] == '-' { // as in -Fconfig
			name = name[2:]
		}
		name = o.expandTilde(name)
		path, _ := filepath.Abs(o.Path(name))
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.Mode().IsRegular():
			files = append(files, path)
		case !filepath.IsAbs(name):
			others = append(others, path)
		}
	}
	return files, others
}

func words(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n'\"=;&|<()`${}:", r) })
}

func (o Origin) expandTilde(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if first == "~" {
		return o.Getenv("HOME") + "/" + rest
	}
	if name, isHome := strings.CutPrefix(first, "~"); isHome {
		if found, _ := passwd.Find(context.Background(), name); len(found) > 0 {
			return found[0].Home + "/" + rest
		}
	}
	return path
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

// Stamp changes when a file does.
func Stamp(path string) string {
	if info, err := os.Stat(path); err == nil {
		return fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano())
	}
	return ""
}
