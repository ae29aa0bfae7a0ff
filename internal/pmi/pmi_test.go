package pmi

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// A rig is a job whose servers are joined in memory.
type rig struct {
	t       *testing.T
	job     Job
	servers []*Server
	aborts  chan string

	mu     sync.Mutex
	round  *round
	parts  int
	joined []int
	damage []byte // added to every fence
}

type round struct {
	parts [][]byte
	done  chan struct{}
}

// newRig takes each rank's node. A rank's program is half its number.
func newRig(t *testing.T, nodes ...int) *rig {
	g := &rig{t: t, job: Job{Name: rand.Text(), Nodes: make([]string, slices.Max(nodes)+1)}, aborts: make(chan string, 16)}
	for rank, node := range nodes {
		g.job.Ranks = append(g.job.Ranks, Rank{node, rank / 2})
	}
	for node := range g.job.Nodes {
		s, err := Serve(g.job, node, g)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { s.Close() })
		g.servers = append(g.servers, s)
	}
	return g
}

func (g *rig) Fence(ctx context.Context, part []byte) ([][]byte, error) {
	g.mu.Lock()
	if g.round == nil {
		g.round = &round{done: make(chan struct{})}
	}
	r := g.round
	g.parts++
	if r.parts = append(r.parts, part); len(r.parts) == len(g.servers) {
		r.parts, g.round = append(r.parts, g.damage), nil
		close(r.done)
	}
	g.mu.Unlock()
	select {
	case <-r.done:
		return r.parts, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g *rig) Joined(rank int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.joined = append(g.joined, rank)
}

func (g *rig) Abort(rank, code int, message string) {
	g.aborts <- fmt.Sprintf("%d %d %s", rank, code, message)
}

func (g *rig) server(rank int) *Server { return g.servers[g.job.Ranks[rank].Node] }

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// A talker is a rank that speaks PMI-1.
type talker struct {
	t *testing.T
	*os.File
	in *bufio.Reader
}

func (g *rig) talker(rank int) talker {
	_, file, err := g.server(rank).Attach(rank, 3, nil)
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { file.Close() })
	return talker{g.t, file, bufio.NewReader(file)}
}

func (k talker) hears(want string) {
	k.t.Helper()
	if got, err := k.in.ReadString('\n'); !strings.Contains(got, want) {
		k.t.Errorf("heard %.200q (%v), want %q", got, err, want)
	}
}

func (k talker) asks(request, want string) {
	k.t.Helper()
	fmt.Fprintln(k, request)
	k.hears(want)
}

const hello = "cmd=init pmi_version=1 pmi_subversion=1"

func TestValuesCrossNodesInOnePartANode(t *testing.T) {
	g := newRig(t, 1, 0, 1, 1, 0)
	var ranks []talker
	for rank := range g.job.Ranks {
		ranks = append(ranks, g.talker(rank))
		ranks[rank].asks(hello, "rc=0")
		ranks[rank].asks("cmd=get_appnum", fmt.Sprint("appnum=", rank/2))
	}
	for round := range 3 {
		for rank, k := range ranks {
			k.asks(fmt.Sprintf(`cmd=put kvsname=x key=%d-%d value=a=\ %d`, round, rank, rank), "rc=0")
			fmt.Fprintln(k, "cmd=barrier_in")
		}
		for _, k := range ranks {
			k.hears("cmd=barrier_out rc=0")
			for rank := range ranks {
				k.asks(fmt.Sprintf("cmd=get kvsname=x key=%d-%d", round, rank), fmt.Sprintf("value=a=\\ %d\n", rank))
			}
		}
	}
	same(t, g.parts, 3*2)
}

func TestEveryPMI1RequestIsAnswered(t *testing.T) {
	k := newRig(t, 0, 0).talker(0)
	section := "mcmd=spawn\nnprocs=1\ntotspawns=2\nspawnssofar=%d\narg1=cmd=abort\nendcmd"
	for _, c := range [][2]string{
		{"cmd=init pmi_version=2 pmi_subversion=0", "response_to_init"},
		{"cmd=get key=missing", "get_result"},
		{"cmd=put value=1", "put_result"},
		{"cmd=put key=k value=" + strings.Repeat("v", 2000), "put_result"},
		{"cmd=barrier_in group=0,1:7", "barrier_out"},
		{"cmd=barrier_in\ncmd=barrier_in", "barrier_out"},
		{"cmd=publish_name service=s port=p", "publish_result"},
		{"cmd=lookup_name service=s", "lookup_result"},
		{fmt.Sprintf(section+"\n"+section, 1, 2), "spawn_result"},
		{fmt.Sprintf(section, 3), "spawn_result"},
		{"mcmd=spawn\ntotspawns=1\nendcmd", "spawn_result"},
		{"mcmd=dance", "error"},
		{"cmd=dance", "error"},
		{"", "error"},
		{`\`, "error"},
	} {
		fmt.Fprintln(k, c[0])
		got, _ := k.in.ReadString('\n')
		if !strings.HasPrefix(got, "cmd="+c[1]+" ") || !strings.Contains(got, " rc=-1 msg=") {
			t.Errorf("%.40q was answered with %q", c[0], got)
		}
	}
}

func TestExitedTellsHowFarARankCame(t *testing.T) {
	g := newRig(t, 0, 0, 1, 0)
	g.talker(0)
	g.talker(1).asks(hello, "rc=0")
	done, aborted := g.talker(2), g.talker(3)
	done.asks(hello, "rc=0")
	done.asks("cmd=finalize", "finalize_ack")
	// Its socket stays open, as when a child holds it.
	fmt.Fprintln(aborted, hello+"\ncmd=barrier_in\n"+`cmd=abort exitcode=7 message=out\ of\ \\luck`)
	for rank, want := range []Stage{Outside, Initialized, Finalized, Initialized} {
		same(t, g.server(rank).Exited(rank), want)
	}
	same(t, len(g.aborts), 1)
	same(t, <-g.aborts, `3 7 out of \luck`)
	same(t, fmt.Sprint(g.joined), "[1 2 3]")
}

func TestAValueRunsToTheEndOfItsLine(t *testing.T) {
	k := newRig(t, 0).talker(0)
	for put, want := range map[string]string{"key=k value=a b\tc=d": "a b\tc=d", "key=k  value= a": " a", "value=a key=k": "a"} {
		k.asks("cmd=put kvsname=x "+put, "rc=0")
		k.asks("cmd=get kvsname=x key=k", " value="+want+"\n")
	}
}

func TestWaitingForANeighbourThatHasEnded(t *testing.T) {
	for _, waitsFirst := range []bool{true, false} {
		g := newRig(t, 0, 0)
		waiter := g.talker(0)
		g.talker(1).asks("cmd=finalize", "finalize_ack")
		if waitsFirst {
			waiter.asks("cmd=barrier_in\ncmd=get_appnum", "appnum")
		}
		if g.servers[0].Exited(1); !waitsFirst {
			fmt.Fprintln(waiter, "cmd=barrier_in")
		}
		same(t, <-g.aborts, "0 1 waits for rank 1, which has ended")
	}
}

func TestInputIsBounded(t *testing.T) {
	g := newRig(t, 0, 0)
	_, _ = g.talker(0).Write(make([]byte, maxLine+1))
	same(t, <-g.aborts, "0 1 sent a PMI request of over 65536 bytes")

	same(t, g.servers[0].publish("key", strings.Repeat("v", MaxFence-500)), nil)
	g.talker(1).asks("cmd=put key=key value="+strings.Repeat("v", 1000), "rc=-1 msg=too_much_data")
	if size := len(g.servers[0].store.fresh); size > MaxFence {
		t.Errorf("the node's part has %d bytes", size)
	}
}

func TestDamagedFenceEndsTheJob(t *testing.T) {
	g := newRig(t, 0)
	g.damage = []byte{200, 1, 'x'}
	g.talker(0).asks("cmd=barrier_in", "rc=-1")
	same(t, strings.HasSuffix(<-g.aborts, errDamaged.Error()), true)
}

func TestBadJobsAreRefused(t *testing.T) {
	nodes := []string{"a", "b"}
	for _, job := range []Job{{"", nodes, []Rank{{}}}, {"a b", nodes, []Rank{{}}}, {"j", nodes, []Rank{{}, {Node: 2}}}, {"j", nodes, []Rank{{Node: 1}}}} {
		if _, err := Serve(job, 0, nil); err == nil {
			t.Errorf("%v was served", job)
		}
	}
}

func TestEnvironmentReplacesAnOuterLaunchers(t *testing.T) {
	env, file, err := newRig(t, 0, 1, 1).servers[1].Attach(2, 5,
		[]string{"A=b", "odd", "PMI_RANK=9", "PMI_PORT=x:1", "PMIX_SERVER_URI2=x", "OMPI_MCA_ess=slurm", "OMPI_MCA_osc_sm_backing_directory=/mine"})
	if err != nil {
		t.Fatal(err)
	}
	file.Close()
	for name, want := range map[string]string{
		"A": "b", "PMI_FD": "5", "PMI_RANK": "2", "PMI_PORT": "", "PMIX_SERVER_URI2": "", "OMPI_MCA_ess": "pmi",
		"OMPI_MCA_osc_sm_backing_directory": "/mine", "MPI_LOCALRANKID": "1", "OMPI_COMM_WORLD_LOCAL_SIZE": "2",
	} {
		got := ""
		for _, entry := range env {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				got += value
			}
		}
		same(t, name+"="+got, name+"="+want)
	}
}

func TestMPICHsSegmentIsRemovedAndNothingElse(t *testing.T) {
	g := newRig(t, 0)
	k := g.talker(0)
	var paths []string
	for _, start := range []string{"mpich_shar_tmp", "other"} {
		file, err := os.CreateTemp(sharedMemory, start)
		if err != nil {
			t.Fatal(err)
		}
		file.Close()
		defer os.Remove(file.Name())
		paths = append(paths, file.Name())
		k.asks("cmd=put key=k value="+hex.EncodeToString([]byte(file.Name()+"\x00")), "rc=0")
	}
	same(t, exists(g.servers[0].files.folder), false) // only PMIx needs it
	same(t, g.servers[0].Close(), nil)
	same(t, exists(paths[0]), false)
	same(t, exists(paths[1]), true)
}

func placed(nodes ...int) (ranks []Rank) {
	for _, node := range nodes {
		ranks = append(ranks, Rank{Node: node})
	}
	return ranks
}

func TestMappingTellsWhoSharesANode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		turn := rapid.SliceOfN(rapid.IntRange(0, 4), 1, 12).Draw(t, "turn")
		nodes := slices.Repeat(turn, 4)[:rapid.IntRange(1, 4*len(turn)).Draw(t, "ranks")]
		mapping := processMapping(placed(nodes...))
		var read []int
		for len(read) < len(nodes) {
			for _, block := range strings.Split(mapping, "(")[2:] {
				var first, count, size int
				if _, err := fmt.Sscanf(block, "%d,%d,%d)", &first, &count, &size); err != nil {
					t.Fatal(mapping, err)
				}
				for i := range count * size {
					read = append(read, first+i/size)
				}
			}
		}
		for a := range nodes {
			for b := range nodes {
				if (nodes[a] == nodes[b]) != (read[a] == read[b]) || read[0] != 0 {
					t.Fatalf("%s is read as %v", mapping, read)
				}
			}
		}
	})
}

func TestMappingStaysShortOrIsWithheld(t *testing.T) {
	var block, cyclic, ragged []int
	for rank := range 64000 {
		block, cyclic = append(block, rank/64), append(cyclic, rank%999)
	}
	same(t, processMapping(placed(block...)), "(vector,(0,1000,64))")
	same(t, processMapping(placed(cyclic...)), "(vector,(0,999,1))")
	for turn := range 150 {
		ragged = append(ragged, slices.Repeat([]int{turn % 2}, turn+1)...)
	}
	newRig(t, ragged...).talker(0).asks("cmd=get key=PMI_process_mapping", "rc=-1")
	newRig(t, 1, 1, 0, 1).talker(0).asks("cmd=get key=PMI_process_mapping", "value=(vector,(0,1,2),(1,1,1))\n")
}
