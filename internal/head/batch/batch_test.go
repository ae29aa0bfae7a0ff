package batch

import (
	"os"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

func TestFiles(t *testing.T) {
	p := paths.In(t.TempDir())
	if err := os.WriteFile(p.Config, []byte(`
nodes: {found: {}, said: {cores: 6, memory: 1000m, gpus: 2}, new: {}, login: {}, store: {}, "r[1-2]-ib": {}}
queues:
  a: {nodes: "found,said,new", time: 2h, priority: 3, groups: [x, y]}
  b: {nodes: "r[1-2]-ib"}
slurm: {submit: login, extra: healthcheckinterval=7}`), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(p.Config)
	if err != nil {
		t.Fatal(err)
	}
	m, err := parseMachine("NodeName=x CPUs=8 Boards=1 SocketsPerBoard=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=2000\nUpTime=0-00:01:00\n")
	if err != nil {
		t.Fatal(err)
	}
	m.MAC = config.MAC{}.String()
	give := nodeFiles(&keys.Keys{Munge: []byte("hush")}, machines{"found": m, "said": m, "login": m, "new": {MAC: "another", CPUs: 1}})
	for node, wants := range map[string][]string{
		"found": {"NODE=found", "NodeName=found CPUs=8 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=1900\n", "healthcheckinterval=7", "!HealthCheckInterval",
			"PartitionName=a Nodes=found,new,said DefMemPerCPU=150 MaxTime=120 PriorityTier=3 AllowGroups=x,y\n", "Nodes=r1-ib,r2-ib\n", "!Name=gpu"},
		"said":  {"NodeName=said CPUs=6 RealMemory=900 Gres=gpu:2\n", "File=/dev/nvidia[0-1]"},
		"new":   {"NodeName=new State=DOWN", "!NODE=new"},
		"login": {"hush", "!NODE=login", "!NodeName=login"},
		"store": {"!hush"},
	} {
		text := ""
		for _, f := range give(c.Node(node)) {
			if text += string(f.Data); string(f.Data) == "hush" && (!f.Secret || f.Mode != 0o600) {
				t.Errorf("the key is given as %+v", f)
			}
		}
		for _, want := range wants {
			if words, not := strings.CutPrefix(want, "!"); strings.Contains(text, words) == not {
				t.Errorf("%s: want %q in:\n%s", node, want, text)
			}
		}
	}
}

func TestOnlyGrowthIsLearned(t *testing.T) {
	old := machine{CPUs: 8, MemoryMiB: 1000}
	for m, want := range map[machine]bool{
		{CPUs: 8, MemoryMiB: 1005}: false, {CPUs: 8, MemoryMiB: 500}: false, {CPUs: 4, MemoryMiB: 2000}: false,
		{CPUs: 16, MemoryMiB: 995}: true, {CPUs: 8, MemoryMiB: 2000}: true,
	} {
		if m.outgrows(old) != want {
			t.Errorf("%+v: want %v", m, want)
		}
	}
}

func FuzzParseMachine(f *testing.F) {
	f.Add("NodeName=x CPUs=8 Boards=1 SocketsPerBoard=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=2000 Gres=gpu:a:4\nFound gpu:a:4\n")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMachine(text)
		if err == nil && (m.CPUs < 1 || m.MemoryMiB*foundShare/100 < 1 || m.Sockets != 0 && m.Sockets*m.Cores*m.Threads != m.CPUs) {
			t.Errorf("Slurm would refuse %+v", m)
		}
	})
}
