package test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// verdicts reads what huddle bench --json makes of each node.
func (j *job) verdicts() map[string]string {
	j.t.Helper()
	var run struct {
		Nodes []struct{ Node, Verdict string }
	}
	if err := json.Unmarshal(j.stdout.Bytes(), &run); err != nil {
		j.t.Fatal(err)
	}
	verdicts := map[string]string{}
	for _, n := range run.Nodes {
		verdicts[n.Node] = n.Verdict
	}
	return verdicts
}

func TestBenchNamesTheSlowedLink(t *testing.T) {
	slowed := ownNode(t, "")
	run(t, 0, "huddle ps"+on(slowed)) // the agent comes while the link is fast
	// The others reach some Gbit/s, and would have to fall to a twentieth of that.
	limitRate(t, slowed, "2mbit")
	j := run(t, 1, "huddle bench net --json --time 200ms --tolerance 95"+on("n1", slowed, "n2"))
	for node, verdict := range j.verdicts() {
		if (verdict == "slow") != (node == slowed) {
			t.Errorf("%s is %s: %s", node, verdict, &j.stdout)
		}
	}
}

func TestBenchEndsCleanly(t *testing.T) {
	dying := ownNode(t, "")
	run(t, 0, "huddle ps"+on("n1", dying)) // or fetching the agent would pass for a flow
	sockets := func(state string) bool {
		return strings.Contains(do(t, "on", dying, "ss", "-Htnp", "state", state, "not", "sport", "22"), "pid=")
	}
	measuring := func() *job {
		j := start(t, "echo $$ >pid; exec huddle bench net --json --time 30s"+on("n1", dying))
		sshtest.Eventually(t, "a flow", func() bool { return sockets("listening") && sockets("established") })
		return j
	}
	j := measuring()
	signalRoot(t, "INT")
	j.ends(130).prints("", "")
	sshtest.Eventually(t, "the port to close", func() bool { return !sockets("listening") && !sockets("established") })

	j = measuring()
	do(t, "on", dying, "sh", "-c", `kill -KILL $(ss -Hltnp not sport 22 | sed 's/.*pid=\([0-9]*\).*/\1/')`)
	if verdicts := j.ends(3).verdicts(); verdicts["n1"] != "unmeasured" || verdicts[dying] != "unmeasured" {
		t.Errorf("%s", &j.stdout)
	}
}
