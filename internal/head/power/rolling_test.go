package power

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

func TestAnInterruptedRollLeavesTheReasonAsItWas(t *testing.T) {
	for _, before := range []string{"", "huddle: reboot: failed: no disk"} {
		folder := t.TempDir()
		t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
		// The configuration is just the reason of one busy node.
		for name, text := range map[string]string{
			"reason": before,
			"squeue": "#!/bin/sh",
			"sinfo": `#!/bin/sh
for format; do :; done
echo "${format#*=}" | sed "s/%N/n1/; s/%T/draining/; s/%E/$(cat "$SLURM_CONF")/"`,
			"scontrol": `#!/bin/sh
case $1 in ping) echo "it is UP" ;; update) printf %s "${4#Reason=}" >"$SLURM_CONF" ;; esac`,
		} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		ctx, interrupt := context.WithCancel(t.Context())
		r := roll{Rolling: Rolling{Step: func(_, _ string) { interrupt() }}, slurm: slurm.Client{Config: filepath.Join(folder, "reason")}}
		err := r.one(ctx, ctx, &config.Node{Name: "n1"})
		interrupt()
		if after, _ := os.ReadFile(r.slurm.Config); !errors.Is(err, errUntouched) || string(after) != before {
			t.Errorf("the reason was %q, and is %q: %v", before, after, err)
		}
	}
}
