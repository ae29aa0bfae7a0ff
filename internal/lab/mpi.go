package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// An MPI is a library that programs can be built for. Every lab node can run them.
type MPI struct {
	Name   string
	bin    string
	suffix string // of its commands
}

// Open MPI 4 is Debian's. scripts/install-mpis takes the others from conda-forge, since
// Debian's MPICH 4.0 often hangs in MPI_Finalize across hosts, under any launcher.
var (
	OpenMPI4 = MPI{"openmpi4", "/usr/bin", ".openmpi"}
	OpenMPI5 = MPI{"openmpi5", "/opt/huddle-mpi/openmpi5/bin", ""}
	MPICH    = MPI{"mpich", "/opt/huddle-mpi/mpich/bin", ""}
	MPIs     = []MPI{OpenMPI4, OpenMPI5, MPICH}
)

// Tool returns the path of one of the MPI's own commands, such as "mpiexec".
func (m MPI) Tool(name string) string { return filepath.Join(m.bin, name+m.suffix) }

// Compile builds a program, with -g, from a source in C or, if its name ends in .f90,
// in Fortran. A relative source is in test/testdata/mpi.
func (m MPI) Compile(source, program string, flags ...string) error {
	compiler := m.Tool("mpicc")
	if strings.HasSuffix(source, ".f90") {
		compiler = m.Tool("mpifort")
	}
	if _, err := os.Stat(compiler); err != nil {
		return fmt.Errorf("%s is not installed; \"make test\" installs it: %w", m.Name, err)
	}
	if !filepath.IsAbs(source) {
		source = filepath.Join(Checkout(), "test/testdata/mpi", source)
	}
	if m == MPICH {
		flags = append(flags, "-Wl,-rpath,"+filepath.Join(m.bin, "../lib"))
	}
	cmd := exec.Command(compiler, append([]string{"-g", "-o", program, source}, flags...)...)
	// conda-forge's wrappers would call its own compilers.
	cmd.Env = append(os.Environ(), "OMPI_CC=gcc", "OMPI_FC=gfortran", "MPICH_CC=gcc", "MPICH_FC=gfortran")
	_, err := output(cmd)
	return err
}
