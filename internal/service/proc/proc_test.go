package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A fixture is a /proc whose processes belong to the user who runs the test.
type fixture struct {
	t testing.TB
	*Table
}

func newFixture(t testing.TB) fixture {
	f := fixture{t, &Table{Root: t.TempDir()}}
	f.write("uptime", "100.00 0.00\n")
	f.write("meminfo", "MemTotal: 1000 kB\nMemAvailable: 500 kB\n")
	return f
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) write(path, text string) {
	path = filepath.Join(f.Root, path)
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f.must(os.WriteFile(path, []byte(text), 0o644))
}

func (f fixture) add(pid, parent, uid int, name string, args ...string) {
	f.write(fmt.Sprint(pid, "/status"), fmt.Sprintf("Name:\tx\nTgid:\t%d\nUid:\t1\t%d\t1\t1\nVmRSS:\t10 kB\n", pid, uid))
	f.write(fmt.Sprint(pid, "/stat"), fmt.Sprintf("%d (%s) S %d 1 %d 0 -1 0 0 0 0 0 300 200 7 7 20 0 1 0 5000%s\n", pid, name, parent, pid, strings.Repeat(" 0", 30)))
	f.write(fmt.Sprint(pid, "/cmdline"), strings.Join(args, "\x00")+"\x00")
}

func (f fixture) pids(query Query) (pids []int) {
	listing, err := f.List(query)
	f.must(err)
	for _, p := range listing.Processes {
		pids = append(pids, p.PID)
	}
	return pids
}

func TestFiltersAndOddNames(t *testing.T) {
	f := newFixture(t)
	f.add(10, 1, 0, "a) R 9 (\nb", "odd")
	f.add(11, 1, 0, "a-very-long-scr", "/bin/sh", "-e", "/opt/a-very-long-script.sh")
	f.add(12, 1, 54321, "java", "java", strings.Repeat("x", 2*MaxCommand), "Main")
	f.add(13, 1, 54321, "javac")
	for _, c := range []struct {
		filter Filter
		want   []int
	}{
		{Filter{Names: []string{"java", "a) R 9 (\nb"}}, []int{10, 12}},
		{Filter{Names: []string{"a-very-long-script.sh"}}, []int{11}},
		{Filter{Names: []string{"a-very-long-scr"}}, []int{11}},
		{Filter{Names: []string{"a-very-long-scribble"}}, nil},
		{Filter{Owners: []string{"root"}}, []int{10, 11}},
		{Filter{Owners: []string{"54321"}, Pattern: "Main$|odd"}, []int{12}},
	} {
		if got := f.pids(Query{Filter: c.filter}); !slices.Equal(got, c.want) {
			t.Errorf("%q matches %v, want %v", c.filter, got, c.want)
		}
	}
	l, _ := f.List(Query{})
	odd, bare := l.Processes[0], l.Processes[3]
	got := fmt.Sprintf("%v %v %v %v %v %v %v %s", odd.State, odd.Parent, odd.User, odd.CPUSeconds(), l.Age(odd), odd.Resident, bare.User, bare.Command)
	if want := "S 1 root 5 50 10240 54321 [javac]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFilesThatHangAreLeftBehindOnce(t *testing.T) {
	f := newFixture(t)
	for pid := 10; pid < 13; pid++ {
		f.add(pid, 1, 0, "job", "job", "input")
	}
	var pipes []string
	for _, file := range []string{"10/cmdline", "11/stat"} {
		pipe := filepath.Join(f.Root, file)
		f.must(os.Remove(pipe))
		f.must(syscall.Mkfifo(pipe, 0o644))
		pipes = append(pipes, pipe)
	}
	for range 3 {
		l, err := f.List(Query{})
		f.must(err)
		var got []string
		for _, p := range l.Processes {
			got = append(got, p.User+" "+p.State+" "+string(p.Command))
		}
		if want := []string{"root S [job]", "root ? [x]", "root S job input"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	stacks := make([]byte, 1<<20)
	if left := strings.Count(string(stacks[:runtime.Stack(stacks, true)]), ").readOne("); left != len(pipes) {
		t.Errorf("%d reads hang, want %d", left, len(pipes))
	}
	for _, pipe := range pipes {
		f.must(os.WriteFile(pipe, nil, 0))
	}
}

func TestTargetsLeaveOutWhatHuddleNeeds(t *testing.T) {
	f, me := newFixture(t), os.Geteuid()
	agent := "/tmp/huddle-me/agent-" + strings.Repeat("0f", 32)
	f.add(1, 0, 0, "sshd", "sshd")
	f.add(10, 1, me, "sshd", "sshd: me@notty")
	f.add(11, 10, me, "agent", agent, "agent")
	f.add(12, 11, me, "sh", "/bin/sh", "-c", "ssh n2", "sh", "/bin/sh")
	f.add(13, 12, me, "ssh", "ssh", "n2", "/bin/sh")
	f.add(20, 1, me, "bash", "bash")
	f.add(21, 20, me, "asker", "renamed", "kill")
	f.add(22, 21, me, "nc", "nc", "n3", "22")
	f.must(os.Mkdir(f.Root+"/22/fd", 0o755))
	f.must(os.Symlink("pipe:[7]", f.Root+"/22/fd/0"))
	// The user's own: a command under the agent, jobs of the shell, and namesakes.
	f.add(30, 11, me, "sh", "sh", "-c", "solver")
	f.add(31, 20, me, "sleep", "sleep", "9")
	f.add(32, 21, me, "sleep", "sleep", "9")
	f.add(33, 1, me, "k3s", "k3s", "agent")
	f.add(34, 1, 54321, "miner", "huddle", "agent")
	f.add(35, 36, me, "loop", "loop")
	f.add(36, 35, me, "loop", "loop")
	query := Query{Filter: Filter{Pattern: "."}, Targets: true, AskerSpace: f.space(), AskerPID: 21}
	if got, want := f.pids(query), []int{30, 31, 32, 33, 34, 35, 36}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if query.AskerSpace = "another machine"; !slices.Contains(f.pids(query), 21) {
		t.Error("a process was spared for having the pid of an asker elsewhere")
	}
}

func TestASignalReachesOnlyWhatWasListed(t *testing.T) {
	table, sleep := &Table{Root: "/proc"}, exec.Command("sleep", "60")
	if err := sleep.Start(); err != nil {
		t.Fatal(err)
	}
	defer sleep.Process.Kill() //nolint:errcheck // it has ended if all went well
	listed := Target{sleep.Process.Pid, table.read([]int{sleep.Process.Pid})[0].Start}
	expect := func(order Order, want string) {
		t.Helper()
		causes, err := table.Signal(order)
		if got := fmt.Sprint(causes, err); !strings.Contains(got, want) {
			t.Errorf("%v gives %q, want %q", order, got, want)
		}
	}
	expect(Order{syscall.SIGKILL, table.space(), []Target{{listed.PID, listed.Start - 1}}}, "another process has its pid")
	expect(Order{syscall.SIGKILL, "an earlier boot", []Target{listed}}, "restarted")
	for _, pid := range []int{0, -1, MaxPID + 1} {
		expect(Order{Targets: []Target{{PID: pid}}}, "not a pid")
	}
	threads, _ := os.ReadDir("/proc/self/task")
	thread, _ := strconv.Atoi(threads[slices.IndexFunc(threads, func(e os.DirEntry) bool { return e.Name() != strconv.Itoa(os.Getpid()) })].Name())
	expect(Order{Targets: []Target{{PID: thread}}}, "no such process")

	expect(Order{syscall.SIGTERM, table.space(), []Target{listed}}, "[] <nil>")
	for !table.read([]int{listed.PID})[0].ended() {
		time.Sleep(time.Millisecond)
	}
	expect(Order{Targets: []Target{listed}}, "zombie")
	if err := sleep.Wait(); fmt.Sprint(err) != "signal: terminated" {
		t.Errorf("it ended with %v", err)
	}
}

func TestUsersAreNotHiddenByManyAgents(t *testing.T) {
	f, me := newFixture(t), max(os.Geteuid(), 1000)
	add := func(pid, parent int, args ...string) {
		f.add(pid, parent, me, args[0], args...)
		f.must(os.Chown(fmt.Sprint(f.Root, "/", pid), me, -1))
	}
	add(20, 1, "sshd")
	for pid := 21; pid < 70; pid++ {
		add(pid, 20, "huddle", "agent")
	}
	for want := range 2 {
		if users, err := f.Users(); len(users) != want || err != nil {
			t.Errorf("%q, %v; want %d", users, err, want)
		}
		add(10, 1, "solver")
	}
}

// Whatever a process is called, its other figures are read as they are.
func FuzzFiles(f *testing.F) {
	f.Add("a) R 9 (\nb", "/bin/sh\x00x\x00", uint32(7))
	f.Fuzz(func(t *testing.T, name, text string, number uint32) {
		var p Process
		for _, take := range []func(string) error{p.takeStatus, p.takeStat, p.takeArguments} {
			_ = take(text)
		}
		err := p.takeStat(fmt.Sprintf("1 (%s) S 2 1 3 0 -1 0 0 0 0 0 %d 1 7 7 20 0 4 0 %[2]d 0 0\n", name, number))
		if err != nil || p.Name != name || p.State != "S" || p.Parent != 2 || p.Threads != 4 || p.Start != uint64(number) || p.CPUTicks != uint64(number)+1 {
			t.Errorf("%+v, %v", p, err)
		}
		m, err := MemoryIn(fmt.Sprintf("MemTotal:  %d kB\nMemAvailable: 1 kB\n%s", number, text))
		if err != nil || m != (Memory{uint64(number) << 10, 1024}) {
			t.Errorf("%+v, %v", m, err)
		}
	})
}
