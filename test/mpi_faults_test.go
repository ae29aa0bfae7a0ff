package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// A faulty is testdata/fault.c, built in the shared folder.
type faulty string

func buildFaulty(t *testing.T, mpi lab.MPI) faulty {
	t.Helper()
	name := "fault-" + mpi.Name
	path := onHead("../../../shared/" + name)
	if _, err := os.Stat(path); err != nil {
		must("", mpi.Compile(filepath.Join(lab.Checkout(), "test/testdata/fault.c"), path))
	}
	return faulty("/mnt/" + name)
}

// traces lists the program's processes, and what is in the nodes' shared memory.
func (f faulty) traces(t *testing.T, nodes ...string) string {
	pids, _ := exec.Command("pgrep", "-f", "^"+string(f)).Output()
	traces := string(pids)
	for _, node := range nodes {
		traces += do(t, "on", node, "ls", "-A", "/dev/shm")
	}
	return traces
}

func (f faulty) awaitNoTrace(t *testing.T, nodes ...string) {
	t.Helper()
	sshtest.Eventually(t, "the job's processes and files to go", func() bool { return f.traces(t, nodes...) == "" })
}

// startSleeping starts ranks that hold shared memory, and waits until they print so.
func (f faulty) startSleeping(t *testing.T, options string, size int) *job {
	t.Helper()
	must("", os.RemoveAll(onHead("up")))
	j := start(t, fmt.Sprintf("echo $$ >pid; exec huddle mpi %s %s %d after none >up", options, f, size))
	sshtest.Eventually(t, "the ranks to be up", func() bool {
		text, _ := os.ReadFile(onHead("up"))
		return strings.Count(string(text), " has ") == size
	})
	return j
}

func TestMPIRankFailsWhileTheRestWait(t *testing.T) {
	for _, mpi := range lab.MPIs {
		program := buildFaulty(t, mpi)
		for _, c := range []struct {
			fault string
			code  int
			cause string
		}{
			{"before 0", 1, "exited without calling MPI_Init"},
			{"before crash", 137, "died of signal KILL"},
			{"after 0", 1, "exited without calling MPI_Finalize"},
			{"after 7", 7, "exited with code 7"},
			{"after crash", 137, "died of signal KILL"},
			{"after abort", 9, "aborted the job with code 9"},
		} {
			t.Run(mpi.Name+" "+c.fault, func(t *testing.T) {
				j := run(t, c.code, fmt.Sprintf("huddle mpi -hosts n1:2,n2:1 %s 3 %s", program, c.fault))
				j.complains("huddle: rank 2 on n2 " + c.cause)
				if lines := strings.Count(j.stdout.String(), "line "); lines != 3000 {
					t.Errorf("%d of the 3000 last lines arrived", lines)
				}
				if left := program.traces(t, "n1", "n2"); left != "" {
					t.Errorf("left behind: %s", left)
				}
			})
		}
	}
}

func TestMPIKilledRootLeavesNothing(t *testing.T) {
	for _, mpi := range lab.MPIs {
		t.Run(mpi.Name, func(t *testing.T) {
			program := buildFaulty(t, mpi)
			j := program.startSleeping(t, "-hosts n1,n2,n1:2 -n 4", 4)
			run(t, 0, "sort up | uniq -c | xargs").prints("3 n1 has 3 1 n2 has 1\n", "")
			signalRoot(t, "KILL")
			_ = j.Wait()
			program.awaitNoTrace(t, "n1", "n2")
		})
	}
}

func TestMPINodeCutOff(t *testing.T) {
	cut, program := ownNode(t, ""), buildFaulty(t, lab.MPICH)
	j := program.startSleeping(t, "--lost-after 2s -ppn 2 -w n1,"+cut, 4)
	do(t, "cut", cut)
	j.ends(3).complains("huddle: " + cut + " was lost: ")
	program.awaitNoTrace(t, "n1", cut)

	run(t, 3, "huddle mpi --connect-timeout 1s -ppn 1 -w n1,n2:9,"+cut+" touch /mnt/ran").complains(cut + ": unreachable: ")
	run(t, 1, "test -e /mnt/ran")
}

func TestMPIEndsAllThatRanksStarted(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		perNode := 1
		if strings.HasSuffix(t.Name(), "/direct") {
			perNode = runtime.NumCPU() + 1 // a crowd shares a session
		}
		sleep := newSleeper()
		j := start(t, fmt.Sprintf(`echo $$ >pid; exec huddle mpi -ppn %d %s sh -c '%s & timeout 999 %[3]s & trap "" TERM; %[3]s'`, perNode, nodes, sleep))
		sleep.await(t, 9*perNode)
		signalRoot(t, "KILL")
		_ = j.Wait()
		sleep.await(t, 0)
	})
}

func TestMPICrowdSharesASessionOverSSH(t *testing.T) {
	run(t, 0, fmt.Sprintf(`huddle mpi -w n1 -n %d sh -c 'ps -o sid= -p $$' | sort -u | wc -l`, runtime.NumCPU()+1)).prints("1\n", "")
}

func TestMPIChecksEveryNodeFirst(t *testing.T) {
	const place = "/var/tmp/mpi-only-here"
	defer run(t, 0, "huddle run -w n1 rm -r "+place+"; rm -r "+place)
	run(t, 0, fmt.Sprintf(`mkdir %s; huddle run -w n1 'mkdir %[1]s; echo "touch /mnt/ran" >%[1]s/p; chmod +x %[1]s/p'`, place))
	const launch = "huddle mpi -w 'n[1-3]' -ppn 2 "
	run(t, 127, launch+place+"/p").prints("", "huddle: no rank was started: n[2-3]: cannot run "+place+"/p: no such file or directory\n")
	run(t, 127, launch+"-wdir "+place+" touch /mnt/ran").prints("", "huddle: no rank was started: n[2-3]: cannot work in "+place+": no such file or directory\n")
	run(t, 127, "cd "+place+"; "+launch+"./p").complains("n[2-3]: cannot run ./p: no such file or directory (there is no folder " + place)
	run(t, 1, "test -e /mnt/ran")

	run(t, 0, "cd "+place+"; huddle mpi -w 'n[1-3]' -ppn 1 -l pwd 2>/dev/null | sort").prints("[0] "+place+"\n[1] /home/lab\n[2] /home/lab\n", "")
}

func TestMPILeavesTheHeadsVariablesAtHome(t *testing.T) {
	run(t, 0, `MINE=$'a\xff\nb' HOSTNAME=head DISPLAY=:0 SSH_AUTH_SOCK=/head PMI_PORT=outer:1 XDG_RUNTIME_DIR=/head huddle mpi -w n1 -n 1 -x XDG_RUNTIME_DIR `+
		`sh -c 'echo "$MINE|$HOSTNAME$DISPLAY$SSH_AUTH_SOCK$PMI_PORT|$XDG_RUNTIME_DIR|$HUDDLE_NODE $HUDDLE_RANK $HUDDLE_COUNT ${#HUDDLE_JOB}"'`).
		prints("a\xff\nb||/head|n1 0 1 8\n", "")
}

func TestMPIWithFewDescriptors(t *testing.T) {
	run(t, 0, `for i in $(seq 60); do printf 'Host m%d\n HostName n%d\n' $i $((i % 4 + 1)); done >many; echo 'Host *' >>many; cat .ssh/config >>many`)
	for _, nodes := range []string{"-F many -w 'm[1-60]'", "--connect 'ssh -F many %h' -w 'm[1-20]'", "--local 20"} {
		run(t, 3, "ulimit -n 80; huddle mpi -ppn 1 "+nodes+" touch /mnt/ran").complains("raise ulimit -n")
	}
	run(t, 1, "ulimit -n 80; huddle mpi --local 1 -ppn 20 touch /mnt/ran").complains("n1: too few files may be open for more than ")
	run(t, 1, "test -e /mnt/ran")
}

// This kernel may have no Yama, so the node only claims to. What is tested is that the
// shim, which is used there, is not felt.
func TestMPIWhereYamaIsOn(t *testing.T) {
	node := ownNode(t, "mount -t tmpfs tmpfs /proc/sys/kernel; mkdir /proc/sys/kernel/yama; echo 1 >/proc/sys/kernel/yama/ptrace_scope")
	const look = ` -n 1 sh -c 'tr "\0" " " </proc/$$/cmdline; ls /proc/$$/fd; ulimit -n; cat /proc/self/timerslack_ns; exec grep -E "^(Sig[BI]|Tracer)" /proc/$$/status'`
	run(t, 0, "huddle mpi -w "+node+look).prints(run(t, 0, "huddle mpi -w n1"+look).stdout.String(), "")
	run(t, 126, `printf '\177ELF\0' >/mnt/broken; chmod +x /mnt/broken; huddle mpi -n 1 -w `+node+" /mnt/broken").complains("cannot run /mnt/broken: exec format error")
}
