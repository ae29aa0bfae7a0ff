package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/mp"
)

func TestThePoolFindsEverySolution(t *testing.T) {
	for size, want := range map[int]int{1: 1, 3: 0, 8: 92} {
		for _, ranks := range []int{1, 4} {
			var out strings.Builder
			err := mp.RunLocal(t.Context(), ranks, func(ctx context.Context, world *mp.Comm) error { return solve(ctx, world, size, &out) })
			if err != nil || !strings.HasPrefix(out.String(), fmt.Sprint(want, " solutions;")) {
				t.Errorf("%d queens on %d ranks: %q, %v", size, ranks, &out, err)
			}
		}
	}
}
