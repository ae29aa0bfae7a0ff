// Package mp runs programs that use mp under real launchers, in a lab.
package mp

import (
	"bufio"
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
)

var cluster *lab.Lab

func TestMain(m *testing.M) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		fmt.Println("skipping the lab tests: they need root")
		return
	}
	cluster = must(lab.Up(cmp.Or(os.Getenv("LAB"), "test"), 3))
	defer func() { must("", cluster.Down()) }()
	head := must(cluster.Do("dir", "head"))
	must("", lab.Build(head+"/home/lab/bin/huddle"))
	must("", lab.BuildProgram("./test/mp/testdata/rank", filepath.Join(head, "../shared/rank")))
	must("", lab.BuildProgram("./examples/pi", filepath.Join(head, "../shared/pi")))
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func prints(t *testing.T, line, want string, times int) {
	t.Helper()
	if got, err := cluster.Do("run", "sh", "-c", line); err != nil || got+"\n" != strings.Repeat(want+"\n", times) {
		t.Errorf("%s printed %q, and not %d times %q: %v", line, got, times, want, err)
	}
}

func fails(t *testing.T, line, words string) {
	t.Helper()
	if got, err := cluster.Do("run", "sh", "-c", line); err == nil || got != "" || !strings.Contains(err.Error(), words) {
		t.Errorf("%s printed %q, and did not fail with %q: %v", line, got, words, err)
	}
}

func TestStartingAloneAndUnderLaunchers(t *testing.T) {
	prints(t, "/mnt/pi", "pi is 3.14159265, say 1 ranks", 1)
	prints(t, "huddle mpi -w n1,n2 -ppn 2 /mnt/pi", "pi is 3.14159265, say 4 ranks", 1)
	prints(t, "HUDDLE_NETWORK=eth0 huddle mpi -hosts n1:3,n2:1,n3:1 /mnt/rank sum", "[15] from 5", 5)
	prints(t, "huddle mpi -n 2 /mnt/rank fenced", "[3] from 2", 2)
	prints(t, "taskset -c 0 huddle mpi -n 6 /mnt/rank sum", "[21] from 6", 6)
	prints(t, "huddle mpi -w n1,n2 -ppn 3 taskset -c 0 /mnt/rank sum", "[21] from 6", 6)
	prints(t, lab.MPICH.Tool("mpiexec")+" -host n1:2,n2:1 -n 3 /mnt/rank sum", "[6] from 3", 3)
	fails(t, lab.OpenMPI4.Tool("mpiexec")+" --oversubscribe -n 2 /mnt/rank sum", "started by Open MPI's mpirun")
	fails(t, lab.MPICH.Tool("mpiexec")+" -pmi-port -n 2 /mnt/rank sum", "gives no PMI_FD")
	fails(t, "PMIX_RANK=0 /mnt/rank sum", "speaks only PMIx")
	fails(t, "HUDDLE_NETWORK=ib7 huddle mpi -n 2 /mnt/rank sum", "HUDDLE_NETWORK: no address in the network ib7")
	fails(t, "PMI_FD=5 PMI_RANK=0 PMI_SIZE=2 /mnt/rank sum", "PMI_FD=5 is not the launcher's socket")
	fails(t, "PMI_FD=5 PMI_RANK=2 PMI_SIZE=2 /mnt/rank sum", "do not describe")
}

func TestADeadlockIsNamedAndASlowRankIsNot(t *testing.T) {
	const launch = "huddle mpi -hosts n1:3,n2:2 /mnt/rank "
	var slow sync.WaitGroup
	defer slow.Wait()
	slow.Go(func() { prints(t, launch+"late", "freed", 1) })
	// The job runs on, so it is ended once it has spoken.
	said, err := cluster.Do("run", "sh", "-c", launch+"stuck 2>stuck.log & for i in $(seq 600); do grep -s mp: stuck.log && break; sleep 0.1; done; kill $!")
	for _, want := range []string{"wait for each other: rank 0 waits in Barrier", "1 waits to send to rank 3", "2 waits to receive from any rank", "3 waits to receive from rank 2"} {
		if err != nil || !strings.Contains(said, want) {
			t.Errorf("got %q and %v, want %q", said, err, want)
		}
	}
}

func TestStartingUnderSlurm(t *testing.T) {
	stop, err := cluster.Slurm(2, "n1", "n2")
	defer func() { must("", stop()) }()
	must("", err)
	prints(t, "srun --mpi=pmi2 -N 2 -n 4 /mnt/rank sum", "[10] from 4", 4)
	prints(t, "srun --mpi=none -n 1 /mnt/rank sum", "[1] from 1", 1)
	fails(t, "srun --mpi=none -n 2 /mnt/rank sum", "started by srun without PMI-1")
}

// A job has ranks 0 to 2 on n1, 3 and 4 on n2, and 5 on n3. Their wrappers outlive them,
// so that the launcher does not end the job, and mp alone must notice a death.
type job struct {
	lines *bufio.Scanner
	pids  [6]string
}

func startWaiting(t *testing.T) *job {
	cmd := cluster.Command("run", "sh", "-c",
		`echo $$; exec huddle mpi --lost-after 10m -hosts n1:3,n2:2,n3:1 sh -c '/mnt/rank wait 2>&1 | cat; sleep 600' 2>/dev/null`)
	j := &job{lines: bufio.NewScanner(must(cmd.StdoutPipe()))}
	must("", cmd.Start())
	launcher := j.line(t)
	t.Cleanup(func() {
		must(cluster.Do("run", "kill", "-KILL", launcher))
		_ = cmd.Wait()
	})
	for range j.pids {
		var rank int
		var pid string
		must(fmt.Sscanf(j.line(t), "rank %d is process %s", &rank, &pid))
		j.pids[rank] = pid
	}
	return j
}

func (j *job) line(t *testing.T) string {
	if !j.lines.Scan() {
		t.Fatal("the job has ended")
	}
	return j.lines.Text()
}

func (j *job) survivorsSay(t *testing.T, words string) {
	for range len(j.pids) - 1 {
		if line := j.line(t); !strings.HasPrefix(line, words) {
			t.Errorf("a rank said %q, and not %q", line, words)
		}
	}
}

func TestAKilledRankIsNamedByAllTheOthers(t *testing.T) {
	for rank, node := range map[int]string{1: "n1", 4: "n2"} {
		j := startWaiting(t)
		must(cluster.Do("on", node, "kill", "-KILL", j.pids[rank]))
		j.survivorsSay(t, fmt.Sprintf("mp: rank %d is dead", rank))
		if files := must(cluster.Do("on", node, "ls", "-A", "/dev/shm")); files != "" {
			t.Errorf("%s is left in /dev/shm", files)
		}
	}
}

func TestARankOnAnUnpluggedNodeIsNamed(t *testing.T) {
	j := startWaiting(t)
	must(cluster.Do("cut", "n3"))
	defer func() { must(cluster.Do("heal", "n3")) }()
	j.survivorsSay(t, "mp: rank 5 is dead")
}
