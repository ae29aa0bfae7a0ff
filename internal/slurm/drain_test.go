package slurm

import (
	"maps"
	"os"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestAHoldThatALateOwnerOverwritesIsMadeAgain(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	// The configuration is just one node's reason. The other owner writes once ours has been seen there.
	for name, text := range map[string]string{
		"reason": "",
		"sinfo": `#!/bin/sh
for format; do :; done
reason=$(cat "$SLURM_CONF")
echo "${format#*=}" | sed "s/%N/n1/; s/%T/drained/; s/%E/$reason/"
if [ -n "$reason" ] && mkdir "$SLURM_CONF.once" 2>/dev/null; then printf "huddle: late: x" >"$SLURM_CONF"; fi`,
		"scontrol": `#!/bin/sh
case $1 in ping) echo "it is UP" ;; update) printf %s "${4#Reason=}" >"$SLURM_CONF" ;; esac`,
	} {
		if err := os.WriteFile(folder+"/"+name, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	c := Client{Config: folder + "/reason"}
	err := c.Drain(t.Context(), "n1", "check", "y")
	if got := sshtest.Read(t, c.Config); err != nil || got != "huddle: check: y | late: x" {
		t.Errorf("%q, %v", got, err)
	}
}

// An owner's words change no other's hold, and a node gets back the reason that it had.
func FuzzHolds(f *testing.F) {
	f.Add("alarm a", "b | was: c: \"d\"\n", "cable | port 7")
	f.Fuzz(func(t *testing.T, owner, why, earlier string) {
		owner, why = "x"+plain(owner, `|":`), plain(why, `|"`)
		want := map[string]string{"check": "full", owner: why}
		holds, got := Node{Reason: reasonFor(want, earlier)}.parseReason()
		if !maps.Equal(holds, want) || got != earlier {
			t.Errorf("%q and %q", holds, got)
		}
	})
}
