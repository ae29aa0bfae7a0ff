package stacks

import (
	"fmt"
	"slices"
	"strings"
)

// FormatRanks folds ranks, in any order, into text such as 0-2,5.
func FormatRanks(ranks []int) string {
	ranks = slices.Compact(slices.Sorted(slices.Values(ranks)))
	var runs []string
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		run := fmt.Sprint(ranks[0])
		if n > 1 {
			run += fmt.Sprint("-", ranks[n-1])
		}
		runs, ranks = append(runs, run), ranks[n:]
	}
	return strings.Join(runs, ",")
}
