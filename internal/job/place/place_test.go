package place

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/hosts"
)

func listing(t rapid.TB, text string) []hosts.Turn {
	nodes, err := hosts.Selection{Hosts: []string{text}}.Nodes()
	if err != nil {
		t.Fatal(err)
	}
	return hosts.Listing(nodes)
}

func TestRanks(t *testing.T) {
	for _, c := range []struct {
		hosts  string
		count  int
		policy Policy
		want   string
	}{
		{"a,b,c", 0, Policy{}, "abc"},
		{"a,b,c", 2, Policy{}, "ab"},
		{"a,b,c", 7, Policy{}, "aaabbcc"},
		{"a,b,c", 7, Policy{ByNode: true}, "abcabca"},
		{"a:3,b:1", 0, Policy{}, "aaab"},
		{"a:1,b:3,c:2", 0, Policy{ByNode: true}, "abcbcb"},
		{"a:2,b:1,a:1", 0, Policy{}, "aaba"},
		{"a,a,b", 6, Policy{}, "aaaabb"},
		{"a:2,b", 6, Policy{}, "aabbbb"},
		{"a:2,b:1", 6, Policy{Oversubscribe: true}, "aaaabb"},
		{"a,b,a", 0, Policy{PerNode: 2}, "aabb"},
		{"a:4,b:4", 3, Policy{PerNode: 2}, "aab"},
		{"a,b", 0, Policy{PerNode: 2, ByNode: true}, "abab"},
		{"a,b", 0, Policy{PerNode: 2, Parts: map[string]int{"a": 2, "b": 1}}, "aaaabb"},
		{"n1:2,n2:1", 4, Policy{}, "too few slots: 4 ranks do not fit in the 3 slots of n[1-2]"},
		{"n1,n2", 5, Policy{PerNode: 2}, "too few slots: 5 ranks are more than the 4 that the shares of n[1-2] add up to"},
		{"n1:4,n2:1,n3:2", 0, Policy{PerNode: 3}, "too few slots: the share of ranks does not fit on n[2-3]"},
		{"a", MaxRanks + 1, Policy{}, "a job can have at most"},
		{"a,b", 0, Policy{PerNode: 1 << 62}, "a job can have at most"},
	} {
		ranks, err := Ranks(listing(t, c.hosts), c.count, c.policy)
		if got := strings.Join(ranks, ""); got != c.want && (err == nil || !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestSlotsHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var words []string
		slots, stated, total := map[string]int{}, map[string]bool{}, 0
		for range rapid.IntRange(1, 8).Draw(t, "turns") {
			node, count := rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "node"), rapid.IntRange(0, 4).Draw(t, "slots")
			words = append(words, strings.TrimSuffix(fmt.Sprint(node, ":", count), ":0"))
			slots[node], stated[node], total = slots[node]+max(count, 1), stated[node] || count > 0, total+max(count, 1)
		}
		turns, count := listing(t, strings.Join(words, ",")), rapid.IntRange(1, 40).Draw(t, "count")
		policy := Policy{ByNode: rapid.Bool().Draw(t, "by node"), Oversubscribe: rapid.Bool().Draw(t, "oversubscribe")}
		limited := !slices.ContainsFunc(turns, func(turn hosts.Turn) bool { return !stated[turn.Node] })
		ranks, err := Ranks(turns, count, policy)
		if over := limited && count > total; (err != nil) != (over && !policy.Oversubscribe) || err == nil && len(ranks) != count {
			t.Fatalf("got %v, %v", ranks, err)
		}
		load := map[string]int{}
		for _, node := range ranks {
			load[node]++
		}
		for node, has := range slots {
			tooMany := load[node] > has && (count <= total || stated[node] && !limited)
			if tooFew := err == nil && count >= total && load[node] < has; tooMany || tooFew {
				t.Fatalf("%s has %d slots: %v", node, has, ranks)
			}
		}
		if full, _ := Ranks(turns, 0, policy); count <= total && !slices.Equal(ranks, full[:count]) {
			t.Fatalf("%v does not begin %v", ranks, full)
		}
	})
}
