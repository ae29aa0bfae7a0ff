package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/hosts"
)

func FuzzMPILine(f *testing.F) {
	f.Add("-np 3 -genv A=b --map-by ppr:2:socket:pe=2 --bind-to=core:2 a -n : -n 1 -wdir x -- -b")
	f.Add("-ppn 2 --oversubscribe --map-by node --mca a b --timeout 3 --json=false -x A a : b")
	f.Fuzz(func(t *testing.T, line string) {
		var m mpiLine
		cmd := &cobra.Command{}
		m.addTo(cmd, &App{})
		if m.parse(cmd, strings.Split(line, " ")) != nil || m.check() != nil {
			return
		}
		ranks, err := m.placeOn([]hosts.Turn{{Node: "a", Slots: 2, Stated: true}, {Node: "b", Slots: 1}}, 0, m.programs)
		counts := make([]int, len(m.programs))
		for _, rank := range ranks {
			counts[rank.Program]++
		}
		for i, p := range m.programs {
			if !strings.Contains(line, strings.Join(p.Args, " ")) || slices.Contains(p.Args, ":") {
				t.Errorf("program %d got the words %q", i, p.Args)
			}
			if err == nil && (counts[i] == 0 || p.count > 0 && counts[i] != p.count) {
				t.Errorf("program %d got %d ranks, and asked for %d", i, counts[i], p.count)
			}
		}
	})
}
