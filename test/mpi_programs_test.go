package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// launchMPI sets up Open MPI for a lab, as one would under its own mpirun: nodes share
// cores, probing for fabrics takes a second, and Debian switches off one-sided calls over TCP.
const launchMPI = "OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=^ofi,uct,openib OMPI_MCA_osc=^ucx huddle mpi "

// mpiWorkplace makes a folder that all nodes share. It returns its path here, and the
// start of a line that works in it.
func mpiWorkplace(t *testing.T) (folder, enter string) {
	t.Helper()
	name := do(t, "run", "mktemp", "-d", "-p", "/mnt")
	folder = onHead("../../../shared/" + filepath.Base(name))
	t.Cleanup(func() { os.RemoveAll(folder) })
	return folder, "cd " + name + " && "
}

func (j *job) writes(stdout string) {
	j.t.Helper()
	if j.stdout.String() != stdout {
		j.t.Errorf("%s\nstdout: %q\n  want: %q\nstderr: %.2000s", j.Args[len(j.Args)-1], &j.stdout, stdout, &j.stderr)
	}
}

func awaitNoMPIFiles(t *testing.T) {
	t.Helper()
	for _, node := range []string{"n1", "n2", "n3"} {
		sshtest.Eventually(t, "MPI's files to leave "+node, func() bool {
			return do(t, "on", node, "find", "/dev/shm", "/tmp", "-mindepth", "1", "(",
				"-path", "/dev/shm/*", "-o", "-name", "ompi.*", "-o", "-name", "mpich_*", "-o", "-name", "pmix*", ")") == ""
		})
	}
}

func TestMPIPrograms(t *testing.T) {
	for _, mpi := range lab.MPIs {
		t.Run(mpi.Name, func(t *testing.T) {
			folder, enter := mpiWorkplace(t)
			must("", mpi.Compile("exercise.c", folder+"/exercise"))
			must("", mpi.Compile("sum.f90", folder+"/sum"))
			const uneven = "-hosts n1:2,n2:1,n3:1 "
			for _, c := range []struct{ name, line, want string }{
				{"collectives", uneven + "./exercise 4 collectives", "collectives on 4 ranks\n"},
				{"uneven slots", "-hosts n1:1,n2:3 ./exercise 4 split", "leaders: 0 1 1 1\nsplit on 4 ranks\n"},
				{"host listed twice", "-hosts n2:1,n1:2,n2:1 ./exercise 4 split", "leaders: 0 1 1 0\nsplit on 4 ranks\n"},
				{"cyclic", "-hosts n1:3,n2:2 --map-by node ./exercise 5 split", "leaders: 0 1 0 1 0\nsplit on 5 ranks\n"},
				{"one-sided", uneven + "./exercise 4 onesided", "onesided on 4 ranks\n"},
				{"MPI-IO", uneven + "./exercise 4 io letters && cat letters", "io on 4 ranks\nabcd"},
				{"two programs", uneven + "-n 1 ./exercise 4 programs : -n 3 ./exercise 4 programs", "programs: 0 1 1 1\nprograms on 4 ranks\n"},
				{"Fortran", uneven + "./sum", "4 ranks add up to 6\n"},
				{"twice in a script", "-hosts n1:1,n2:1 sh -c './sum && ./sum'", strings.Repeat("2 ranks add up to 1\n", 2)},
				{"names are refused", "-hosts n1:1,n2:1 ./exercise 2 publish", "publish on 2 ranks\n"},
			} {
				t.Run(c.name, func(t *testing.T) { run(t, 0, enter+launchMPI+c.line).writes(c.want) })
			}
			t.Run("no settings", func(t *testing.T) {
				run(t, 0, enter+"huddle mpi -hosts n1:2,n2:1 ./exercise 3 collectives").prints("collectives on 3 ranks\n", "")
			})
			t.Run("local nodes", func(t *testing.T) {
				run(t, 0, enter+launchMPI+"--local 2 -ppn 2 -n 4 $PWD/exercise 4 split").writes("leaders: 0 0 2 2\nsplit on 4 ranks\n")
			})
			t.Run("abort", func(t *testing.T) {
				j := run(t, 7, enter+launchMPI+"-hosts n1:2,n2:2 ./exercise 4 abort 7")
				j.writes("last words\n")
				j.complains("rank 3")
			})
			t.Run("spawning is refused", func(t *testing.T) {
				// The code of the abort is the library's own.
				j := run(t, 0, enter+"! "+launchMPI+"-hosts n1:1,n2:1 ./exercise 2 spawn")
				j.writes("")
				j.complains("MPI_Comm_spawn")
			})
			awaitNoMPIFiles(t)
		})
	}
}

func TestHPCCPasses(t *testing.T) {
	folder, enter := mpiWorkplace(t)
	must("", exec.Command("cp", "testdata/mpi/hpccinf.txt", folder).Run())
	run(t, 0, enter+launchMPI+"-hosts n1:2,n2:1,n3:1 hpcc")
	report, err := os.ReadFile(folder + "/hpccoutf.txt")
	for _, want := range []string{"\nSuccess=1\n", "\nCommWorldProcs=4\n", "\nHPL_N=200\n", "End of HPC Challenge tests."} {
		if !strings.Contains(string(report), want) {
			t.Errorf("the report lacks %q (%v):\n%s", want, err, report)
		}
	}
}

func TestNetPIPEPasses(t *testing.T) {
	// Debian's MPICH is sound on one host only.
	for program, hosts := range map[string][2]string{"NPopenmpi": {"n1", "n2"}, "NPmpich2": {"n1", "n1"}} {
		_, enter := mpiWorkplace(t)
		j := run(t, 0, enter+launchMPI+fmt.Sprintf("-hosts %s:1,%s:1 %s -i -n 3 -u 70000 2>&1", hosts[0], hosts[1], program))
		for _, want := range []string{"0: " + hosts[0], "1: " + hosts[1], "65537 bytes", "Integrity check passed"} {
			if !strings.Contains(j.stdout.String(), want) || strings.Contains(j.stdout.String(), "failed") {
				t.Errorf("%s did not print %q, or failed:\n%s", program, want, &j.stdout)
			}
		}
	}
}

func TestMPICHEndedInsideInitLeavesNoSegment(t *testing.T) {
	_, enter := mpiWorkplace(t)
	// The third rank goes along until the others have made their segment.
	run(t, 5, enter+`timeout 30 huddle mpi -hosts n1:3 -n 2 NPmpich2 : -n 1 bash -c '
		ask() { echo "$1" >&$PMI_FD; read -u $PMI_FD; sleep 0.5; }
		ask "cmd=init pmi_version=1 pmi_subversion=1"
		until ls /dev/shm/mpich_*; do ask cmd=barrier_in; done
		exit 5'`)
	awaitNoMPIFiles(t)
}

func TestAnotherUserCannotPoseAsARank(t *testing.T) {
	folder, enter := mpiWorkplace(t)
	must("", lab.OpenMPI4.Compile("exercise.c", folder+"/exercise"))
	j := start(t, enter+launchMPI+`-hosts n1:1 sh -c 'export -p >new; mv new secrets; until [ -e tried ]; do sleep 0.1; done; ./exercise 1 collectives'`)
	sshtest.Eventually(t, "the rank to start", func() bool {
		_, err := os.Stat(folder + "/secrets")
		return err == nil
	})
	_, err := cluster.Do("on", "n1", "sh", "-c", enter+". ./secrets; ./exercise 1 abort 9")
	if err == nil || !strings.Contains(err.Error(), "MPI_Init") {
		t.Errorf("root, with the rank's environment, should fail in MPI_Init: %v", err)
	}
	must("", os.WriteFile(folder+"/tried", nil, 0o644))
	j.ends(0).writes("collectives on 1 ranks\n")
}
