package gauge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/cluster"
)

func names(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprint("n", i+1))
	}
	return all
}

// simulate searches a network in which rate gives each flow, and zero is a failure.
// The nodes in dying are lost in the first round.
func simulate(t rapid.TB, count int, rate func(Flow) float64, dying ...string) *Run {
	r, alive := newRun(Net, names(count), 20), names(count)
	r.search(func() []string { return alive }, func(round int, pairs []pair) (flows []Flow) {
		alive = slices.DeleteFunc(names(count), func(name string) bool { return slices.Contains(dying, name) })
		busy := map[string]bool{}
		for _, p := range pairs {
			if busy[p[0]] || busy[p[1]] || p[0] == p[1] || round > 3+extraRounds {
				t.Fatalf("round %d is %v", round, pairs)
			}
			busy[p[0]], busy[p[1]] = true, true
			for _, f := range []Flow{{Round: round, From: p[0], To: p[1]}, {Round: round, From: p[1], To: p[0]}} {
				if f.Rate, f.Latency = rate(f), 1e-5; f.Rate == 0 {
					f.Error = "refused"
				}
				flows = append(flows, f)
			}
		}
		return flows
	})
	for i, n := range r.Nodes {
		if slices.Contains(dying, n.Name) {
			r.Nodes[i].ended(cluster.Result{State: cluster.Lost})
		}
	}
	r.judgeNet()
	return r
}

func verdicts(r *Run) string {
	var all []string
	for _, n := range r.Nodes {
		all = append(all, string(n.Verdict))
	}
	return strings.Join(all, " ")
}

func TestExactlyTheSlowSidesAreBlamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(3, 60).Draw(t, "nodes")
		faulty := rapid.SliceOfNDistinct(rapid.SampledFrom(names(count)), 0, max(1, count/5), rapid.ID).Draw(t, "faulty")
		sides := map[string][2]bool{}
		for _, name := range faulty {
			sides[name] = rapid.SampledFrom([][2]bool{{true, true}, {true, false}, {false, true}}).Draw(t, "sides")
		}
		r := simulate(t, count, func(f Flow) float64 {
			if sides[f.From][sends] || sides[f.To][receives] {
				return 1e8
			}
			return 1e9
		})
		findings := "\n" + strings.Join(r.Findings, "\n")
		for _, n := range r.Nodes {
			if want := map[bool]Verdict{true: Slow, false: OK}[slices.Contains(faulty, n.Name)]; n.Verdict != want {
				t.Fatalf("%s is %s, want %s:%s", n.Name, n.Verdict, want, findings)
			}
			for side, word := range []string{"send", "receive"} {
				if strings.Contains(findings, "\n"+n.Name+" is slow: "+word) != sides[n.Name][side] {
					t.Fatalf("%s is wrong about %s:%s", n.Name, word, findings)
				}
			}
		}
	})
}

func TestNetSaysWhatItCannotTell(t *testing.T) {
	fastBut := func(rate float64, holds func(Flow) bool) func(Flow) float64 {
		return func(f Flow) float64 { return map[bool]float64{true: rate, false: 1e9}[holds(f)] }
	}
	even := fastBut(0, func(Flow) bool { return false })
	for name, c := range map[string]struct {
		count             int
		rate              func(Flow) float64
		dying             []string
		verdicts, finding string
	}{
		"two nodes":           {2, even, nil, "unjudged unjudged", ""},
		"two nodes, one way":  {2, fastBut(1e8, func(f Flow) bool { return f.From == "n2" }), nil, "suspect suspect", "n2 to n1: slow at 100 Mbit/s, 10% of the median 1 Gbit/s; cannot tell"},
		"one path":            {4, fastBut(1e8, func(f Flow) bool { return f.From == "n2" && f.To == "n3" }), nil, "ok suspect suspect ok", "what lies between them"},
		"a passing slowness":  {4, fastBut(1e8, func(f Flow) bool { return f.Round == 1 && f.From == "n1" }), nil, "ok ok ok ok", ""},
		"a firewall":          {3, fastBut(0, func(f Flow) bool { return f.From == "n3" }), nil, "ok ok slow", "n3 cannot send: refused"},
		"nothing connects":    {3, func(Flow) float64 { return 0 }, nil, "unmeasured unmeasured unmeasured", "refused"},
		"the partner dies":    {2, even, []string{"n2"}, "unmeasured unmeasured", "n1: not measured"},
		"both neighbours die": {5, even, []string{"n1", "n3"}, "unmeasured ok unmeasured ok ok", ""},
		"all neighbours die":  {4, even, []string{"n1", "n3"}, "unmeasured unjudged unmeasured unjudged", ""},
	} {
		r := simulate(t, c.count, c.rate, c.dying...)
		if findings := strings.Join(r.Findings, "\n"); verdicts(r) != c.verdicts || !strings.Contains(findings, c.finding) || c.finding == "" && findings != "" {
			t.Errorf("%s: %s\n%s", name, verdicts(r), findings)
		}
	}
}

// BenchmarkJudgeNet has 10,000 nodes, of which a fifth send slowly.
func BenchmarkJudgeNet(b *testing.B) {
	for b.Loop() {
		r := simulate(b, 10_000, func(f Flow) float64 {
			if strings.ContainsAny(f.From[len(f.From)-1:], "05") {
				return 1e8
			}
			return 1e9
		})
		if r.Compare(new(*r)); len(r.Findings) != 2000 || len(r.NodeTable().Rows) != 10_001 {
			b.Fatal(len(r.Findings))
		}
	}
}
