package jobs

import (
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

func FuzzScriptHeading(f *testing.F) {
	f.Add("#!/bin/sh\n\n#SBATCH --mem-per-cpu 2G -t 5\n #SBATCH -G4\n#SBATCH --gpus-per-node=2\ncat <<E\n#SBATCH -G 1\nE")
	f.Fuzz(func(t *testing.T, script string) {
		if same := giveWay(script, config.Needs{}); same != script {
			t.Fatalf("an empty form makes it %q", same)
		}
		before, after := strings.Split(script, "\n"), strings.Split(giveWay(script, config.Needs{Memory: "1g", Gpus: 1}), "\n")
		if len(before) != len(after) {
			t.Fatalf("its lines are now %q", after)
		}
		inHeading := true
		for i, line := range before {
			text := strings.TrimLeft(line, " \t")
			inHeading = inHeading && (text == "" || text[0] == '#')
			mayChange := inHeading && strings.HasPrefix(line, "#SBATCH") && strings.HasPrefix(after[i], "#SBATCH")
			if after[i] != line && !mayChange {
				t.Fatalf("%q is now %q", line, after[i])
			}
		}
	})
}
