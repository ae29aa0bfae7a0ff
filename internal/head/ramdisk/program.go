package ramdisk

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// programs holds no failures, so that a missing program can be supplied to a running head.
var programs = struct {
	sync.Mutex
	byArch map[string][]byte
}{byArch: map[string][]byte{}}

// Program returns the archive that holds huddle-init. It is packed once.
func Program(arch string) ([]byte, error) {
	programs.Lock()
	defer programs.Unlock()
	if packed := programs.byArch[arch]; packed != nil {
		return packed, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program, err := findProgram(filepath.Dir(self), arch)
	if err != nil {
		return nil, err
	}
	packed, err := packProgram(program)
	if err == nil {
		programs.byArch[arch] = packed
	}
	return packed, err
}

func findProgram(beside, arch string) ([]byte, error) {
	if _, known := machines[arch]; !known {
		return nil, fmt.Errorf("nodes of architecture %q cannot be booted, only amd64 and arm64", arch)
	}
	names := []string{"huddle-init-linux-" + arch}
	if arch == runtime.GOARCH {
		names = slices.Insert(names, 0, "huddle-init")
	}
	advise := func(problem, path string) error {
		return fmt.Errorf("%s; build it with: GOARCH=%s CGO_ENABLED=0 go build -ldflags='-s -w' -o %s ./cmd/huddle-init", problem, arch, path)
	}
	for _, folder := range []string{beside, ""} {
		for _, name := range names {
			path, err := exec.LookPath(filepath.Join(folder, name))
			if err != nil {
				continue
			}
			program, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			if err := checkProgram(program, arch); err != nil {
				return nil, advise(path+" "+err.Error(), path)
			}
			return program, nil
		}
	}
	return nil, advise("nodes need "+names[0]+", which is neither beside this program nor on PATH", filepath.Join(beside, names[0]))
}

func checkProgram(program []byte, arch string) error {
	file, err := elf.NewFile(bytes.NewReader(program))
	switch {
	case err != nil || file.Machine != machines[arch]:
		return errors.New("is not a program for " + arch)
	case slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return errors.New("links libc, which an initrd does not have")
	}
	return nil
}

// packProgram uses gzip, which is the only compression that every kernel takes.
func packProgram(program []byte) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	a := newArchive(compressor)
	err := errors.Join(a.add("init", 0o700, program), a.Close(), compressor.Close())
	packed.Write(make([]byte, -packed.Len()&3)) // an archive that follows must be aligned
	return packed.Bytes(), err
}
