package projects

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const getGo = "Ask your administrator to unpack the latest from go.dev/dl in /usr/local/go on the head."

// suppliers are Debian's packages for what a build may lack.
var suppliers = map[string]string{
	"make": "make", "cmake": "cmake", "cc": "gcc", "gcc": "gcc", "g++": "g++", "c++": "g++", "gfortran": "gfortran", "f95": "gfortran",
	"mpicc": "gcc libopenmpi-dev", "mpicxx": "g++ libopenmpi-dev", "mpic++": "g++ libopenmpi-dev",
	"mpifort": "gfortran libopenmpi-dev", "mpif90": "gfortran libopenmpi-dev", "mpif77": "gfortran libopenmpi-dev",
}

var (
	// The last is how Open MPI's wrappers name the compiler behind them, on a line of its own.
	notFound = regexp.MustCompile(`^(?:\S*make(?:\[\d+\])?: ([^\s:]+): (?:No such file or directory|Command not found)` +
		`|\S+: (?:line )?\d+: ([^\s:]+): (?:command )?not found|(\S+) in your PATH\.)$`)
	oldGo = regexp.MustCompile(`module requires Go \d|requires go >= \d|invalid go version|^go: download go\d`)
	noMPI = regexp.MustCompile(`mpif?\.h: No such file|Cannot open module file .mpi(_f08)?\.mod`)
)

// signs are in every line that those match, and are much quicker to look for.
var signs = []string{"No such file", "not found", "PATH", "requires", "go version", "go: ", "module file"}

// adviceOn says what to install, if a line of output shows that something is missing.
func adviceOn(line string) string {
	if !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(line, sign) }) {
		return ""
	} else if m := notFound.FindStringSubmatch(line); m != nil {
		return adviceFor(filepath.Base(m[1] + m[2] + m[3]))
	} else if oldGo.MatchString(line) {
		return "This project needs a newer Go. " + getGo
	} else if noMPI.MatchString(line) {
		return "MPI was not found. Compile with mpicc or mpifort; if the Makefile does, ask your administrator to run “apt install libopenmpi-dev” on the head."
	}
	return ""
}

func adviceFor(program string) string {
	if program == "go" {
		return "Go is not installed. " + getGo
	} else if packages, known := suppliers[program]; known {
		return fmt.Sprintf("The program %s is not installed. Ask your administrator to run “apt install %s” on the head.", program, packages)
	}
	return ""
}
