package cores

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"
)

// fixture numbers CPUs as x86 servers do: sockets alternate, and second threads come last.
func fixture(sockets, numas, cores, threads int) (sys fstest.MapFS, all []int) {
	sys = fstest.MapFS{}
	total := sockets * numas * cores
	for cpu := range total * threads {
		core := cpu % total
		socket := core % sockets
		folder := fmt.Sprint("devices/system/cpu/cpu", cpu)
		sys[folder+"/topology/thread_siblings_list"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d,%d\n", core, core+total)}
		sys[folder+"/topology/physical_package_id"] = &fstest.MapFile{Data: fmt.Appendln(nil, socket)}
		sys[fmt.Sprint(folder, "/node", socket*numas+core/sockets/cores)] = &fstest.MapFile{}
		all = append(all, cpu)
	}
	return sys, all
}

var ledgers atomic.Int32

func newLedger() ledger { return ledger(fmt.Sprint("huddle-test-", os.Getpid(), "-", ledgers.Add(1))) }

func show(t *testing.T, m machine, l ledger, policy Policy, ranks int) string {
	b, err := claim(m, l, policy, ranks)
	if err != nil {
		return err.Error()
	}
	t.Cleanup(b.Release)
	return fmt.Sprint(b.cpus)
}

func TestPolicies(t *testing.T) {
	sys, all := fixture(2, 2, 2, 2)
	for _, c := range []struct {
		policy  Policy
		ranks   int
		allowed []int
		want    string
	}{
		{Policy{Bind: Core}, 5, all, "[[0 8] [2 10] [4 12] [6 14] [1 9]]"},
		{Policy{Bind: HWThread}, 3, all, "[[0] [8] [2]]"},
		{Policy{Bind: HWThread, Map: Core}, 3, all, "[[0] [2] [4]]"},
		{Policy{Bind: Core, Map: Socket}, 3, all, "[[0 8] [1 9] [2 10]]"},
		{Policy{Bind: Core, Map: Socket, Run: 2}, 4, all, "[[0 8] [2 10] [1 9] [3 11]]"},
		{Policy{Bind: Socket}, 2, all, "[[0 2 4 6 8 10 12 14] [1 3 5 7 9 11 13 15]]"},
		{Policy{Map: NUMA}, 3, all, "[[0 2 8 10] [4 6 12 14] [1 3 9 11]]"},
		{Policy{Bind: NUMA, Map: Core}, 3, all, "[[0 2 8 10] [0 2 8 10] [4 6 12 14]]"},
		{Policy{Map: Socket, Width: 3}, 2, all, "[[0 2 4 8 10 12] [1 3 5 9 11 13]]"},
		{Policy{Bind: HWThread, Width: 3}, 2, all, "[[0 2 8] [4 10 12]]"},
		{Policy{Bind: Core}, 3, []int{3, 6, 11}, "[[3 11] [6] [3 11]]"},
		{Policy{Bind: Socket}, 2, []int{3, 5}, "[[3 5] [3 5]]"},
		{Policy{Map: Core}, 3, []int{3, 5}, "[]"},
		{Policy{Bind: Core}, 2, []int{20, 21}, "[[20] [21]]"},
		{Policy{Map: NUMA, Width: 3}, 1, all, "a rank is to have 3 cores, but one numa has only 2 that may be used"},
		{Policy{Bind: "board"}, 1, all, `cannot bind or map by "board"`},
	} {
		if got := show(t, readMachine(sys, c.allowed), newLedger(), c.policy, c.ranks); got != c.want {
			t.Errorf("%+v in %v: got %s, want %s", c.policy, c.allowed, got, c.want)
		}
	}
}

func TestJobsTakeTheLeastUsedCPUs(t *testing.T) {
	m, l := readMachine(fixture(2, 1, 2, 1)), newLedger()
	first, _ := claim(m, l, Policy{Bind: Core}, 1)
	for _, c := range []struct {
		bind  Level
		ranks int
		want  string
	}{{Socket, 1, "[[1 3]]"}, {Core, 1, "[[2]]"}, {Core, 2, "[[0] [3]]"}} {
		if got := show(t, m, l, Policy{Bind: c.bind}, c.ranks); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	first.Release()
	if got := show(t, m, l, Policy{Bind: Core}, 1); got != "[[0]]" {
		t.Errorf("after a release: got %s", got)
	}
}

func TestRanksShareOnlyWhenTheyMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(1, 3)
		sys, all := fixture(small.Draw(t, "sockets"), small.Draw(t, "numas"), small.Draw(t, "cores"), small.Draw(t, "threads"))
		allowed := rapid.SliceOfNDistinct(rapid.SampledFrom(all), 1, len(all), rapid.ID).Draw(t, "allowed")
		slices.Sort(allowed)
		m := readMachine(sys, allowed)
		policy := Policy{
			Bind: rapid.SampledFrom([]Level{HWThread, Core}).Draw(t, "bind"),
			Map:  rapid.SampledFrom([]Level{"", Core, Socket, NUMA}).Draw(t, "map"), Run: small.Draw(t, "run"),
		}
		ranks, units := rapid.IntRange(1, 30).Draw(t, "ranks"), len(m.split(policy.Bind))
		b, err := claim(m, newLedger(), policy, ranks)
		if err != nil {
			t.Fatal(err)
		}
		defer b.Release()
		load := map[int]int{}
		for rank := range ranks {
			if len(b.CPUs(rank)) == 0 {
				t.Fatalf("rank %d has no CPU", rank)
			}
			for _, cpu := range b.CPUs(rank) {
				if load[cpu]++; !slices.Contains(allowed, cpu) || load[cpu] > (ranks+units-1)/units {
					t.Fatalf("CPU %d in %v", cpu, b.cpus)
				}
			}
		}
	})
}

func TestAProcessIsBornBound(t *testing.T) {
	before, _ := allowedCPUs()
	b, err := Claim(Policy{Bind: HWThread}, 2)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Release()
	for rank := range 2 {
		var out strings.Builder
		cmd := exec.Command("grep", "Cpus_allowed_list", "/proc/self/status")
		cmd.Stdout = &out
		if err := b.Start(rank, cmd.Start); err != nil || cmd.Wait() != nil {
			t.Fatal(err)
		}
		if want := fmt.Sprintf("Cpus_allowed_list:\t%d\n", b.CPUs(rank)[0]); out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	}
	if after, _ := allowedCPUs(); !slices.Equal(before, after) {
		t.Errorf("this process went from %v to %v", before, after)
	}
}

func TestCount(t *testing.T) {
	sys, _ := fixture(2, 2, 2, 2)
	var facts strings.Builder
	for name, file := range sys {
		facts.WriteString(strings.TrimSuffix(strings.TrimPrefix(name, "devices/system/cpu/")+":"+string(file.Data), ":") + "\n")
	}
	for list, want := range map[string]string{
		"0-15": "[2 4 8 16]", "0,4,8": "[1 2 2 3]", "3-1": "[0 0 0 0]", "0-99999999": "[0 0 0 0]", "1,1": "[0 0 0 0]", "": "[0 0 0 0]",
	} {
		var got []int
		for _, level := range []Level{Socket, NUMA, Core, HWThread} {
			count, _ := Count("Cpus_allowed_list:\t"+list+"\n"+facts.String(), level)
			got = append(got, count)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, want %s", list, got, want)
		}
	}
}
