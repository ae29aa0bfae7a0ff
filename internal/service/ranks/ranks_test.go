package ranks

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/pmi"
)

func TestRunsHoldAnyPlacement(t *testing.T) {
	rank := rapid.Custom(func(t *rapid.T) pmi.Rank {
		return pmi.Rank{Node: rapid.IntRange(0, 2).Draw(t, "node"), Program: rapid.IntRange(0, 1).Draw(t, "program")}
	})
	rapid.Check(t, func(t *rapid.T) {
		if ranks := rapid.SliceOf(rank).Draw(t, "ranks"); !slices.Equal(unfold(Runs(ranks)), ranks) {
			t.Fatal(Runs(ranks))
		}
	})
}

func TestRegularPlacementsStayShort(t *testing.T) {
	var block, cyclic []pmi.Rank
	for rank := range 100_000 {
		block, cyclic = append(block, pmi.Rank{Node: rank / 100}), append(cyclic, pmi.Rank{Node: rank % 1000})
	}
	if len(Runs(block)) != 1 || len(Runs(cyclic)) != 100 {
		t.Errorf("%d and %d runs", len(Runs(block)), len(Runs(cyclic)))
	}
}
