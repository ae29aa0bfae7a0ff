package applied

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/nodeset"
)

const first = `head: {interface: eth1, address: 10.0.0.1/16}
images: {default: {debian: bookworm}}
defaults: {overlay: 1g, files: {/etc/motd: {source: motd}}} # mine
nodes:
  n[1-99]: {address: 10.0.1.1}
`

type rig struct {
	*testing.T
	Store
	notes []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func begun(t *testing.T) *rig {
	r := &rig{T: t}
	r.Store = Store{Paths: paths.In(t.TempDir()), Note: func(text string) { r.notes = append(r.notes, text) }}
	r.write("motd", "one")
	r.write("cluster.yaml", first)
	must(r.Begin())
	return r
}

func (r *rig) write(name, text string) {
	must(0, os.WriteFile(filepath.Join(filepath.Dir(r.Paths.Config), name), []byte(text), 0o640))
}

func (r *rig) text() string { return string(must(os.ReadFile(r.Paths.Config))) }

func (r *rig) change(old, next string) {
	r.write("cluster.yaml", strings.Replace(r.text(), old, next, 1))
}

func (r *rig) apply(trial ...string) *Change { return commit(r.Propose(nodeset.Of(trial...))) }

func commit(c *Change, err error) *Change { return must(c, must(c, err).Commit()) }

func (r *rig) node(name string) *config.Node { return must(r.Current()).Node(name) }

func mac(i int) config.MAC { return config.MAC{0x52, 0x54, 0, 0, byte(i >> 8), byte(i)} }

func (r *rig) discover(i int) string { return must(r.Assign([]config.MAC{mac(i)}, nodeset.Set{}))[0] }

func (r *rig) want(got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("got %v, want %v", got, want)
	}
}

func (r *rig) says(got any, want string) {
	r.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		r.Errorf("got %v, want %s in it", got, want)
	}
}

func failure[T any](_ T, err error) error { return err }

func TestOnlyApplyChangesWhatIsServed(t *testing.T) {
	r := begun(t)
	r.write("motd", "two")
	r.change("1g", "oops")
	r.says(failure(r.Propose(nodeset.Set{})), "cluster.yaml:3")
	r.want(string(must(r.Begin()).Node("n1").Files[0].Data), "one")

	r.change("oops", "2g")
	proposal := must(r.Propose(nodeset.Set{}))
	r.change("2g", "3g")
	must(0, proposal.Commit())
	r.want(r.node("n1").Overlay+string(r.node("n1").Files[0].Data), "2gtwo")
	for _, entry := range must(os.ReadDir(r.Paths.InState("applied"))) {
		r.want(must(entry.Info()).Mode(), "-rw-------")
	}
}

func TestAProposalThatIsOvertakenFails(t *testing.T) {
	r := begun(t)
	proposal := must(r.Propose(nodeset.Set{}))
	r.discover(1)
	r.says(proposal.Commit(), "meanwhile")
	r.want(r.node("n1").MAC, mac(1))
}

func TestUndoKeepsMachinesAndTheFile(t *testing.T) {
	r := begun(t)
	r.change("1g", "2g")
	r.apply()
	r.discover(1)
	r.change("n[1-99]", "m1: {address: 10.0.2.1}\n  n[1-99]")
	r.apply()
	r.apply() // no step
	r.want(r.discover(2)+r.discover(3), "m1n2")
	text := r.text()
	r.says(commit(r.ProposeUndo()).Notes, "as it is")
	r.want(r.node("m1") == nil, true)
	commit(r.ProposeUndo())
	r.want([]any{r.node("n1").Overlay, r.node("n1").MAC, r.node("n2").MAC, r.text()}, []any{"1g", mac(1), mac(3), text})
	r.says(failure(r.ProposeUndo()), "nothing to undo")
	r.want(r.apply().Notes, "[]")
	r.want(r.node("m1").MAC, mac(2))
}

func TestHistoryIsBounded(t *testing.T) {
	r := begun(t)
	for i := range kept + 3 {
		r.write("motd", fmt.Sprint(i))
		r.apply()
	}
	r.want(len(must(os.ReadDir(r.Paths.InState("applied")))), kept+2)
}

func TestTrials(t *testing.T) {
	r := begun(t)
	r.change("1g", "2g")
	r.apply("n1", "n2")
	r.change("2g", "3g")
	r.want(r.apply("n2").Trial, "n[1-2]")
	r.discover(1)
	overlays := func() string { return r.node("n1").Overlay + r.node("n2").Overlay + r.node("n3").Overlay }
	r.want(overlays(), "2g3g1g")
	c := must(r.Current())
	r.want([]bool{c.ByMAC(mac(1)).Cluster == c.Base(), c.Node("n3").Cluster == c.Base()}, "[false true]")
	commit(r.ProposeUndo())
	r.want(overlays(), "2g2g1g")
	r.want(r.apply().Trial, "")
	r.want(overlays(), "3g3g3g")

	r.says(failure(r.Propose(nodeset.Of("x"))), "no node x")
	r.change("10.0.1.1", "10.0.1.2")
	r.says(failure(r.Propose(nodeset.Of("n1"))), "n1 and n2 would both have 10.0.1.2")
	r.change("eth1", "eth2")
	r.says(failure(r.Propose(nodeset.Of("n99"))), "head's interface")
}

func TestAnEditAppliesNothingElseAndLosesNothing(t *testing.T) {
	r := begun(t)
	r.change("1g", "2g")
	r.change("nodes:\n", "nodes:\n  n1: {mac: "+mac(7).String()+"}\n")
	before := r.text()
	r.want(must(r.Assign([]config.MAC{mac(1), mac(7), mac(1)}, nodeset.Set{})), "[n2 n1 n2]")
	r.want(r.node("n2").Overlay, "1g")
	r.want(r.text(), before+"  n2: {mac: \"52:54:00:00:00:01\"}\n")
	r.want(must(os.Stat(r.Paths.Config)).Mode().Perm()&0o007, "----------")
	r.want(must(r.Assign([]config.MAC{mac(2), mac(3)}, nodeset.Of("n2", "n9"))), "[n9]")
	r.says(failure(r.Edit(func(*config.Cluster) ([]config.Edit, error) {
		return []config.Edit{config.SetMAC("n3", mac(3)), config.SetMAC("n4", mac(1))}, nil
	})), "n4 has the MAC")
	r.want(r.node("n3").MAC, config.MAC{})
	r.want(r.notes, "[]")
}

func TestANodesOtherCardIsNoNewMachine(t *testing.T) {
	r := begun(t)
	r.change("nodes:\n", "nodes:\n  n9: {interfaces: {eno2: {mac: "+mac(9).String()+"}}}\n")
	r.apply()
	r.want(must(r.Assign([]config.MAC{mac(9), mac(1)}, nodeset.Set{})), "[n9 n1]")
	r.want(r.node("n9").MAC, config.MAC{})
}

func TestTheFirstNodeOfARoleGetsItsFilesAsApplied(t *testing.T) {
	r := begun(t)
	r.write("key", "applied")
	r.change("nodes:\n", "roles: {gpu: {files: {/key: {source: key}}}}\nnodes:\n")
	r.apply()
	r.write("key", "only saved")
	must(r.Edit(func(*config.Cluster) ([]config.Edit, error) {
		return []config.Edit{{Path: []string{"nodes", "n1", "role"}, Set: "gpu"}}, nil
	}))
	r.want(string(r.node("n1").Files[1].Data), "applied")
}

func TestAnOlderCopyIsSavedOverEdits(t *testing.T) {
	for name, notice := range map[string]func(*rig){
		"apply":     func(r *rig) { r.notes = r.apply().Notes },
		"restart":   func(r *rig) { must(r.Begin()) },
		"discovery": func(r *rig) { r.discover(9) },
	} {
		t.Run(name, func(t *testing.T) {
			r := begun(t)
			r.discover(1)
			older := r.text()
			r.discover(2)
			for _, m := range []config.MAC{{}, mac(3)} {
				must(r.Edit(func(*config.Cluster) ([]config.Edit, error) { return []config.Edit{config.SetMAC("n1", m)}, nil }))
			}
			r.write("cluster.yaml", strings.Replace(older, "1g", "2g", 1))
			notice(r)
			r.says(r.notes, "recorded for n[1-2],")
			c := must(config.Load(r.Paths.Config))
			r.want([]any{c.Node("n1").Overlay, c.Node("n1").MAC, c.Node("n2").MAC}, []any{"2g", mac(3), mac(2)})

			r.apply()
			r.write("cluster.yaml", first) // after an apply, it is the user's wish
			r.says(r.apply().Notes, "forgets the MAC of n[1-")
			r.want(r.text(), first)
		})
	}
}

func TestAnEditWaitsForABrokenFile(t *testing.T) {
	r := begun(t)
	r.change("1g", "oops") // only a wrong value
	r.discover(1)
	r.says(r.text(), "n1: {mac")
	r.change("oops", "[")
	broken := r.text()
	r.discover(2)
	r.want([]any{r.text(), r.node("n2").MAC}, []any{broken, mac(2)})
	r.says(r.notes, "the next apply adds it")
	r.change("[", "2g")
	r.apply()
	r.want(must(config.Load(r.Paths.Config)).Node("n2").MAC, mac(2))
}

func TestEditsAtOnceAreAllKept(t *testing.T) {
	r := begun(t)
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() { r.discover(i) })
		group.Go(func() {
			must(r.Edit(func(*config.Cluster) ([]config.Edit, error) {
				return []config.Edit{{Path: []string{"images", "default", "packages"}, Add: []string{fmt.Sprint("p", i)}}}, nil
			}))
		})
	}
	group.Wait()
	for _, c := range []*config.Cluster{must(r.Current()), must(config.Load(r.Paths.Config))} {
		r.want(len(c.Images["default"].Packages), 12)
		r.want(slices.IndexFunc(c.Nodes, func(n *config.Node) bool { return n.MAC == config.MAC{} }), 12)
	}
}

func TestAKillLosesNoMachine(t *testing.T) {
	if dir := os.Getenv("DISCOVER_IN"); dir != "" {
		for i := range 99 {
			fmt.Println(must(Store{Paths: paths.In(dir)}.Assign([]config.MAC{mac(i)}, nodeset.Set{}))[0])
		}
		return
	}
	r := begun(t)
	for round := 1; round <= 6; round++ {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "DISCOVER_IN="+filepath.Dir(r.Paths.Config))
		lines := bufio.NewScanner(must(child.StdoutPipe()))
		must(0, child.Start())
		for range 3 * round {
			lines.Scan()
		}
		for range round - 1 { // so that it dies at another step
			must(config.Load(r.Paths.Config))
		}
		_ = child.Process.Kill()
		_ = child.Wait()
		served := must(r.Begin())
		r.want(served.ByMAC(mac(3*round-1)).Name, lines.Text())
		r.want(r.text(), string(served.Source.Files["cluster.yaml"]))
	}
}

func TestAStoreThatCannotBeTrusted(t *testing.T) {
	r := begun(t)
	r.write("state/applied/"+hash([]byte("one")), "on")
	r.says(failure(r.Current()), "apply starts afresh from cluster.yaml: its copy of motd is damaged")
	r.write("state/applied/history.json", `{"Format": 2, "Generations": 7}`)
	r.says(failure(r.Begin()), "newer Huddle")
	r.write("state/applied/history.json", `{"For`)
	r.says(failure(r.Begin()), "is damaged")
}

// BenchmarkEditOfManyRacks gives each of 10,000 nodes in 500 files another machine.
func BenchmarkEditOfManyRacks(b *testing.B) {
	s := Store{Paths: paths.In(b.TempDir())}
	must(0, os.WriteFile(s.Paths.Config, []byte("include: '*.yaml'"), 0o600))
	for rack := range 500 {
		text := "nodes:\n"
		for i := range 20 {
			text += fmt.Sprintf("  n%d: {overlay: 1g}\n", rack*20+i)
		}
		must(0, os.WriteFile(fmt.Sprint(s.Paths.Config, rack, ".yaml"), []byte(text), 0o600))
	}
	must(s.Begin())
	for round := 1; b.Loop(); round++ {
		must(s.Edit(func(c *config.Cluster) (edits []config.Edit, _ error) {
			for i, n := range c.Nodes {
				edits = append(edits, config.SetMAC(n.Name, mac(i+round)))
			}
			return edits, nil
		}))
	}
}
