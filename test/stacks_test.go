package test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
)

func buildDeadlock(t *testing.T, mpi lab.MPI, source string) (program string) {
	name := "stuck-" + mpi.Name + strings.Replace(filepath.Ext(source), ".", "-", 1)
	must("", mpi.Compile(filepath.Join(lab.Checkout(), "test/testdata/stacks", source), onHead("../../../shared/"+name), "-J", t.TempDir()))
	return "/mnt/" + name
}

// whileDeadlocked runs a script once a launcher's four ranks are all inside MPI, and then
// ends the job. The script's exit code is kept.
func whileDeadlocked(t *testing.T, code int, launch, script string) *job {
	t.Helper()
	return run(t, code, fmt.Sprintf(`: >stuck.out; %s >stuck.out 2>&1 </dev/null & launcher=$!
		trap 'kill $launcher; wait; while huddle stacks -w n1,n2 --list >/dev/null 2>&1; do sleep 0.1; done' EXIT
		until [ "$(grep -o ready stuck.out | wc -l)" = 4 ]; do kill -0 $launcher || { cat stuck.out >&2; exit 9; }; sleep 0.1; done
		until [ "$(huddle stacks -w n1,n2 | grep -c ' MPI_[BR]')" = 2 ]; do sleep 0.1; done
		%s`, launch, script))
}

func (j *job) draws(pattern string) {
	j.t.Helper()
	if !regexp.MustCompile(pattern).Match(j.stdout.Bytes()) {
		j.t.Errorf("stdout does not match\n%s\n%s\n%s", pattern, &j.stdout, &j.stderr)
	}
}

const deadlockInC = `\[0-1,3\] 3 ranks on n\[1-2\]
  main at deadlock.c:22
  settle at deadlock.c:11
  MPI_Barrier
\[2\] n[12]:\d+
  main at deadlock.c:21
  receive at deadlock.c:7
  MPI_Recv
`

func TestStacksFindsTheWrongRank(t *testing.T) {
	const deadlockInFortran = `\[0-3\] 4 ranks on n\[1-2\]
  main at deadlock.f90:\d+
  ├─ \[0-1,3\] 3 ranks on n\[1-2\]
  │    deadlock at deadlock.f90:19
  │    MPI_Barrier
  └─ \[2\] n2:\d+
       deadlock at deadlock.f90:18
       halo::receive at deadlock.f90:7
       MPI_Recv
`
	for _, c := range []struct {
		launcher, launch string
		mpi              lab.MPI
		source, tree     string
	}{
		{"huddle", "huddle mpi -w n1,n2 -ppn 2 -n 4", lab.OpenMPI4, "deadlock.f90", deadlockInFortran},
		{"hydra", lab.MPICH.Tool("mpiexec") + ` -hosts n1,n2 -n 4 sh -c '$0 | cat'`, lab.MPICH, "deadlock.c", deadlockInC},
		{"mpirun", lab.OpenMPI5.Tool("mpirun") + " -H n1:2,n2:2 --bind-to none -n 4", lab.OpenMPI5, "deadlock.c", deadlockInC},
	} {
		t.Run(c.launcher, func(t *testing.T) {
			program := buildDeadlock(t, c.mpi, c.source)
			name := filepath.Base(program)
			// The ranks spin, so those that go on are running.
			whileDeadlocked(t, 0, c.launch+" "+program, `huddle stacks -w 'n[1-3]' && kill -0 $launcher &&
				until [ "$(huddle ps -w n1,n2 --name `+name+` | grep -c ' R ')" = 4 ]; do sleep 0.1; done`,
			).draws(`^` + c.launcher + ` job \S+: ` + name + "\n" + c.tree + "$")
		})
	}
}

func TestStacksNamesWhatItCannotReach(t *testing.T) {
	j := whileDeadlocked(t, 3, "huddle mpi -w n1,n2 -ppn 2 -n 4 "+buildDeadlock(t, lab.MPICH, "deadlock.c"), "huddle stacks -w n1,n2:9")
	j.draws(`\n\[0-1\] 2 ranks on n1\n`)
	j.complains("huddle: n2: unreachable: ")
	j.complains("huddle: [2-3]: not found")

	run(t, 3, "huddle stacks n2:9:77").complains("huddle: [0] n2:77: not traced: the node gave no answer (unreachable)")

	j = run(t, 1, "huddle stacks n1:1") // root's
	j.complains("huddle: [0] n1:1: not traced: tracing is not permitted: ")
	j.complains("--sudo")
}

func TestStacksAsksSlurmForTheNodes(t *testing.T) {
	stop, err := cluster.Slurm(2, "n1", "n2")
	defer func() { must("", stop()) }()
	must("", err)
	launch := "srun --mpi=pmi2 -N 2 -n 4 " + buildDeadlock(t, lab.MPICH, "deadlock.c")
	whileDeadlocked(t, 0, launch, "huddle stacks $(squeue -h -o %i)").draws(`^srun job \d+\.0: \S+\n` + deadlockInC + "$")
	run(t, 2, "huddle stacks 987654").complains("987654")
}
