package test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// buildDebuggee compiles a program into the shared folder, and returns its path there.
func buildDebuggee(mpi lab.MPI, source string) string {
	name := "debug-" + mpi.Name + "-" + strings.Split(source, ".")[0]
	if _, err := os.Stat(onHead("../../../shared/" + name)); err != nil {
		must("", mpi.Compile(source, onHead("../../../shared/"+name)))
	}
	return "/mnt/" + name
}

func debugScript(options, script string) string {
	return "echo $$ >pid; exec huddle debug " + options + " <<'END'\n" + script + "\nEND"
}

// answers checks that the output holds these patterns, in order.
func (j *job) answers(patterns ...string) {
	j.t.Helper()
	rest := j.stdout.String()
	for _, pattern := range patterns {
		at := regexp.MustCompile("(?m)^" + pattern + "$").FindStringIndex(rest)
		if at == nil {
			j.t.Fatalf("no %s in its place in:\n%s\nstderr: %s", pattern, &j.stdout, &j.stderr)
		}
		rest = rest[at[1]:]
	}
}

// debuggerTraces counts the gdbs and the ranks on some nodes.
func debuggerTraces(t *testing.T, nodes ...string) (gdbs, ranks int) {
	for _, node := range nodes {
		names := do(t, "on", node, "ps", "-eo", "comm=")
		gdbs, ranks = gdbs+strings.Count(names, "gdb"), ranks+strings.Count(names, "debug-")
	}
	return gdbs, ranks
}

func awaitDebuggerTraces(t *testing.T, gdbs, ranks int, nodes ...string) {
	t.Helper()
	sshtest.Eventually(t, fmt.Sprint(gdbs, " gdbs and ", ranks, " ranks"), func() bool {
		g, r := debuggerTraces(t, nodes...)
		return g == gdbs && r == ranks
	})
}

// startDebugging runs a script, and leaves the debugger waiting for more.
func startDebugging(t *testing.T, options, script string) *job {
	t.Helper()
	must("", os.RemoveAll(onHead("answers")))
	j := start(t, debugScript(options+" >answers", script+"\nranks\nwait"))
	sshtest.Eventually(t, "the script to be done", func() bool {
		text, _ := os.ReadFile(onHead("answers"))
		return strings.Contains(string(text), "\n[0] n1:")
	})
	return j
}

func TestDebugStepsToTheWrongRank(t *testing.T) {
	for _, mpi := range lab.MPIs {
		t.Run(mpi.Name, func(t *testing.T) {
			run(t, 0, debugScript("--patience 60 -hosts n1:2,n2:1,n3:1 "+buildDebuggee(mpi, "wrong_tag.c"), `
				break 13
				continue
				step
				finish
				next
				print size
				[0-1,3] tbreak 16
				continue &
				[0-1,3] wait
				print token
				[2] interrupt
				bt
				print tag`)).answers(
				`\[0-3\] started: main at wrong_tag.c:9`,
				`\[0-3\] breakpoint 2: main at wrong_tag.c:13`,
				`\[0-3\] stepped: tag_for at wrong_tag.c:5`,
				`\[2\] stepped: main at wrong_tag.c:13\n(.*\n)?    Value returned is \$1 = 8`,
				`\[0-3\] stepped: main at wrong_tag.c:14`,
				`\[0-3\] size = 4`,
				`\[0-1,3\] breakpoint 3: main at wrong_tag.c:16`,
				`\[0\] token = 3\n\[1\] token = 0\n\[2\] running\n\[3\] token = 2`,
				`\[2\] interrupted: in MPI_(Recv|Send), called from main at wrong_tag.c:1[45]`,
				`\[0-1,3\] 3 ranks on n\[1,3\]\n  main at wrong_tag.c:16\n\[2\] n2:\d+\n  main at wrong_tag.c:1[45]\n  MPI_(Recv|Send)`,
				`\[0-1,3\] tag = 7\n\[2\] tag = 8`,
			)
			awaitDebuggerTraces(t, 0, 0, "n1", "n2", "n3")
		})
	}
}

func TestDebugFortran(t *testing.T) {
	run(t, 0, debugScript("-w 'n[1-2]' -ppn 1 --patience 60 "+buildDebuggee(lab.OpenMPI4, "sum.f90"), "continue")).
		answers(`\[0-1\] started: \w+ at sum.f90:\d+`, `\[0-1\] exited with 0`)
}

func TestDebugLeavesAnAttachedJobRunning(t *testing.T) {
	program := buildDebuggee(lab.MPICH, "ticking.c")
	t.Cleanup(func() { do(t, "run", "rm", "-f", "/mnt/enough", "ticks", "answers") })
	job := start(t, "huddle mpi -w 'n[1-2]' -ppn 1 "+program+" /mnt/enough >ticks")
	goesOn := func() {
		t.Helper()
		awaitDebuggerTraces(t, 0, 2, "n1", "n2")
		before, _ := os.ReadFile(onHead("ticks"))
		sshtest.Eventually(t, "the job to take more turns", func() bool {
			ticks, _ := os.ReadFile(onHead("ticks"))
			return len(ticks) > len(before)
		})
	}
	goesOn()
	attach := "--attach -w 'n[1-3]' "
	run(t, 0, debugScript(attach+"--patience 60 "+program, "break usleep\ncontinue\nup\nprint size\n[0] detach\n[1] continue &\nstatus")).
		answers(`\[0(-1)?\] attached: .*main at ticking.c:\d+`, `\[0-1\] size = 2`, `\[0\] detached`, `\[0\] detached`)
	goesOn()

	run(t, 1, debugScript(attach, "print (int)getppid()")).complains("may-call-functions is off")
	goesOn()

	// The ranks pass a breakpoint at each turn, which would kill them if it were left in.
	const armed = "break usleep if turns < 0\ncontinue &"
	j := startDebugging(t, attach, armed)
	signalRoot(t, "KILL")
	_ = j.Wait()
	goesOn()

	j = startDebugging(t, attach+"--patience 0.1", "[0] break usleep if turns < 0\n[0] continue &\n[1] shell sleep 600")
	signalRoot(t, "TERM")
	j.ends(130)
	goesOn()

	run(t, 0, "touch /mnt/enough")
	job.ends(0)
	run(t, 1, "huddle debug "+attach+program).complains("is running there")
}

func TestDebugLeavesNothingOfALaunchedJob(t *testing.T) {
	cut, program := ownNode(t, ""), buildDebuggee(lab.MPICH, "ticking.c")
	options := "--lost-after 3s -ppn 1 -w n1," + cut + " " + program + " /none"
	j := startDebugging(t, options, "[0] continue &")
	awaitDebuggerTraces(t, 2, 2, "n1", cut)
	signalRoot(t, "KILL")
	_ = j.Wait()
	awaitDebuggerTraces(t, 0, 0, "n1", cut)

	j = startDebugging(t, options, "continue &")
	do(t, "cut", cut)
	j.ends(3).complains("[1] lost: " + cut)
	awaitDebuggerTraces(t, 0, 0, "n1", cut)
	do(t, "run", "rm", "answers")
}

func TestDebugNamesTheNodeWithoutGDB(t *testing.T) {
	bare := ownNode(t, "mount --bind /dev/null "+must(exec.LookPath("gdb")))
	run(t, 1, "huddle debug -ppn 1 -w n1,"+bare+" touch /mnt/debugged").
		prints("", "huddle: "+bare+": failed: cannot find gdb: install it, or name it with --gdb\n")
	run(t, 1, "test -e /mnt/debugged")
}

func TestDebugInsideSlurm(t *testing.T) {
	node := ownNode(t, "shell /bin/false") // so ssh cannot be the way in
	stop, err := cluster.Slurm(2, node)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { must("", stop()); do(t, "run", "rm", "/mnt/debugger") })
	run(t, 0, `cp bin/huddle /mnt/debugger; cd /mnt; printf 'break 14\ncontinue\nprint size\nshell echo step $SLURM_STEP_ID\n' |
		salloc -Q -n 2 ./debugger debug --patience 60 `+buildDebuggee(lab.MPICH, "wrong_tag.c")).
		answers(`\[0-1\] size = 2`, `\[0-1\] step 0`)
	awaitDebuggerTraces(t, 0, 0, node)
}

func TestDebugPrompt(t *testing.T) {
	term := newTerminal(t)
	term.types("huddle debug -w 'n[1-2]' -ppn 1 " + buildDebuggee(lab.MPICH, "ticking.c") + " /none; echo code $?")
	term.shows("[0-1]>")
	term.types("continue")
	term.shows("[0-1] running\n")

	// What is being typed stays whole, below the program's output.
	term.shows("[0-1] 2 running>")
	term.tmux("send-keys", "[1] break tick")
	for range 2 {
		turns := strings.Count(term.shows("running> [1] break tick"), "at turn")
		term.shows(fmt.Sprintf("\nrank 0: 2 ranks are at turn %d01\n", turns+1))
	}
	term.types("ing.c:18")
	if screen := term.shows("[1] breakpoint 2: main at ticking.c:18"); strings.Count(screen, "break tick") > 1 {
		t.Error(screen)
	}
	term.shows("[0-1] 1 running>")
	term.tmux("send-keys", "C-c")
	term.shows("[0] interrupted: ")

	term.types("focus 1")
	term.shows("\n[1]>")
	term.types("delete 2")
	term.shows("delete 2\n[1]>")
	term.types("[all] continue &")
	term.shows("[1] 1 running>")
	term.types("wait")
	term.shows("running> wait")
	term.tmux("send-keys", "C-c")
	term.shows("[1] interrupted: ")
	term.tmux("send-keys", "C-d")
	term.shows("code 0")
	awaitDebuggerTraces(t, 0, 0, "n1", "n2")
}
