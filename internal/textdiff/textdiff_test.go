package textdiff

import (
	"fmt"
	"strings"
	"testing"
)

func TestADiffShowsOnlyTheLinesThatDiffer(t *testing.T) {
	for _, changed := range []int{1, 20, 60, 300} {
		var before, after strings.Builder
		for i := range 10 * changed {
			fmt.Fprintln(&before, "package", i)
			if i%10 == 5 {
				after.WriteString("newer ")
			}
			fmt.Fprintln(&after, "package", i)
		}
		got := Unified("a", "b", before.String(), after.String())
		if removed := strings.Count(got, "\n-"); removed != changed || !strings.HasPrefix(got, "--- a\n+++ b\n@@ ") {
			t.Errorf("%d lines differ, but %d are shown, in %.60q", changed, removed, got)
		}
	}
}
