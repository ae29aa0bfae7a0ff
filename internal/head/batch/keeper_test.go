package batch

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestAStaleSocketIsNoDaemon(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	daemon, err := net.ListenUnix("unix", &net.UnixAddr{Name: "munge"})
	if err != nil {
		t.Fatal(err)
	}
	daemon.SetUnlinkOnClose(false)
	if !listens("munge") {
		t.Error("a daemon that listens was not found")
	}
	if err := daemon.Close(); err != nil || listens("munge") || listens("absent") {
		t.Errorf("a daemon was found where there is none: %v", err)
	}
}

// stubbornDaemon starts a process that is called munged, ignores SIGTERM, and is not waited for until the test ends.
func stubbornDaemon(t *testing.T, pidFile string) *os.Process {
	link := t.TempDir() + "/munged"
	cmd := exec.Command("sh", "-c", `trap "" TERM; exec "$0" 600`, link)
	if err := errors.Join(os.Symlink(sshtest.Need(t, "sleep"), link), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	sshtest.WriteTo(t, pidFile, fmt.Sprint(cmd.Process.Pid))
	awaitState(t, cmd.Process, "S")
	return cmd.Process
}

func awaitState(t *testing.T, p *os.Process, state string) {
	sshtest.Eventually(t, "its state is "+state, func() bool {
		return strings.Contains(sshtest.Read(t, fmt.Sprintf("/proc/%d/stat", p.Pid)), "(munged) "+state)
	})
}

func TestAZombieIsNoDaemonOnANode(t *testing.T) {
	pidFile := t.TempDir() + "/pid"
	runs := func() bool {
		return exec.Command("sh", "-c", regexp.MustCompile(`(?m)^runs\(\).*\n`).FindString(nodeScriptText)+`runs "$0" munged`, pidFile).Run() == nil
	}
	if runs() {
		t.Error("it runs with no pid file")
	}
	daemon := stubbornDaemon(t, pidFile)
	if !runs() {
		t.Error("it does not run")
	}
	_ = daemon.Kill()
	if awaitState(t, daemon, "Z"); runs() {
		t.Error("a zombie runs")
	}
}

func TestAFailedStopIsTriedAgain(t *testing.T) {
	if !sshtest.Secluded(t) {
		return
	}
	stopPatience = time.Millisecond
	k := &Keeper{Paths: paths.In(t.TempDir()), Log: func(string) {}}
	sshtest.WriteTo(t, k.inState("started.conf"))
	daemon := stubbornDaemon(t, runFolder+"/munged.pid")
	for range 2 {
		if k.tend(t.Context(), &config.Cluster{}) == nil {
			t.Fatal("munged runs, and all is said to be well")
		}
	}
	_ = daemon.Kill()
	awaitState(t, daemon, "Z")
	err := k.tend(t.Context(), &config.Cluster{})
	if _, absent := os.Stat(k.inState("started.conf")); err != nil || absent == nil {
		t.Errorf("the mark is left: %v", err)
	}
}

func TestSizesAreStoredAndServedAfterFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := paths.In(t.TempDir())
		sshtest.WriteTo(t, p.Config, "nodes: {n1: {}}")
		c, err := config.Load(p.Config)
		if err != nil {
			t.Fatal(err)
		}
		reloads := 0
		l := &learner{found: machines{"n1": {MAC: config.MAC{}.String(), CPUs: 4}}, Keeper: &Keeper{
			Paths: p, Log: func(string) {}, Served: func() *config.Cluster { return c },
			Reload: func() error {
				if reloads++; reloads == 1 {
					return errors.New("not now")
				}
				return nil
			}}}
		sshtest.WriteTo(t, p.InState("slurm"), "in the folder's way")
		l.store(t.Context(), c)
		_ = os.Remove(p.InState("slurm"))
		for range 3 {
			time.Sleep(storeAgain)
			l.store(t.Context(), c)
		}
		if known, _, err := readMachines(p, c); known["n1"].CPUs != 4 || reloads != 2 {
			t.Errorf("%v after %d reloads: %v", known, reloads, err)
		}
	})
}

func TestDamagedSizesChangeNoNodeOfSlurm(t *testing.T) {
	p := paths.In(t.TempDir())
	sshtest.WriteTo(t, p.Config, `nodes: {n1: {}, n2: {cores: 3, memory: 1g}, n3: {cores: 2}}`, `queues: {all: {nodes: "@all"}}`)
	c, err := config.Load(p.Config)
	if err != nil {
		t.Fatal(err)
	}
	m := machine{config.MAC{}.String(), 8, 2, 2, 2, 1999}
	want := slurmConf(c, machines{"n1": m, "n2": m})
	sshtest.WriteTo(t, startedPath(p), want...)
	sshtest.WriteTo(t, machinesPath(p), `{"Format": 1, "Mach`)
	l := &learner{found: machines{"n1": m}, Keeper: &Keeper{Paths: p, Log: func(string) {}, Reload: func() error { return nil }, again: time.Now().Add(time.Hour)}}
	for _, isDamaged := range []bool{true, false} {
		known, damaged, err := readMachines(p, c)
		if got := slurmConf(c, known); !slices.Equal(got, want) || damaged != isDamaged || err != nil {
			t.Errorf("damaged: %v, %v, %q", damaged, err, got)
		}
		l.store(t.Context(), c)
	}
}
