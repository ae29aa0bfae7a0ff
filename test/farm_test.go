package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// tasks reads the output of farm --json, in which each task may stand once.
func (j *job) tasks() (byState map[string][]record) {
	j.t.Helper()
	byState, seen := map[string][]record{}, map[int]bool{}
	for line := range strings.Lines(j.stdout.String()) {
		var r struct {
			record
			Task int
		}
		if err := json.Unmarshal([]byte(line), &r); err != nil || seen[r.Task] {
			j.t.Errorf("%.500s %v", line, err)
		}
		byState[r.State], seen[r.Task] = append(byState[r.State], r.record), true
	}
	return byState
}

func TestFarmRunsEachTaskOnce(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		// No task ends before all three nodes have one.
		run(t, 0, `cd $(mktemp -d /mnt/farm.XXXX); seq 300 | WORD=yes huddle farm -j 2 `+nodes+
			`'touch $HUDDLE_NODE; until [ -e n1 -a -e n2 -a -e n3 ]; do sleep 0.05; done; echo {} $WORD' | sort -n | cmp - <(seq -f '%g yes' 300) && rm -r $PWD`).prints("", "")
	})
}

func TestFarmWithoutTheFolderOrTheNodes(t *testing.T) {
	run(t, 0, "mkdir -p only-here; cd only-here; huddle farm -w n1 ::: pwd").
		prints("/home/lab\n", "huddle: n1: there is no /home/lab/only-here, so tasks run in the home folder\n")
	run(t, 0, "huddle farm -f 1 -w n1:9,n2 ::: hostname").prints("n2\n", "huddle: n1: unreachable: connection refused\n")
	run(t, 3, "huddle farm -w n1:9 ::: a b").prints("", "huddle: n1: unreachable: connection refused\nhuddle: 0 of 2 tasks ok; 2 not started\n")
}

func TestFarmOutputThatCannotBeHeld(t *testing.T) {
	j := run(t, 1, "set -o pipefail; TMPDIR=/missing huddle farm -w n1 -j 1 ::: 'cat /dev/urandom' true | wc -c")
	j.complains("huddle: task 1 on n1: failed: output: holding it in /missing")
	j.complains("huddle: 1 of 2 tasks ok")
}

func TestFarmInASlurmAllocation(t *testing.T) {
	stop, err := cluster.Slurm(4, ownNode(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { must("", stop()) }()
	run(t, 0, `cd /mnt; seq 30 | salloc -Q -n 3 huddle farm 'echo step $SLURM_STEP_ID slot $HUDDLE_SLOT; : {}' | sort -u`).prints("step 0 slot 0\nstep 0 slot 1\nstep 0 slot 2\n", "")
}

func TestStoppingAFarm(t *testing.T) {
	sleep := newSleeper()
	run(t, 3, fmt.Sprintf("huddle farm -w n1 --timeout 2s ::: %s", family(sleep))).complains("timeout: still running after 2s")
	sleep.await(t, 0)
	for _, signal := range []string{"INT", "KILL"} {
		j := start(t, fmt.Sprintf("rm -f farm.log; echo $$ >pid; exec huddle farm --json --log farm.log -w n1,n2 -j 1 ::: 'echo early' %s %[1]s 'echo late'", family(sleep)))
		sleep.await(t, 6)
		signalRoot(t, signal)
		if signal == "KILL" {
			_ = j.Wait()
		} else if got := j.ends(130).tasks(); len(got["ok"]) != 1 || len(got["cancelled"]) != 2 || !strings.Contains(j.stderr.String(), `"not_started":1`) {
			t.Errorf("%+v\n%s", got, &j.stderr)
		}
		sleep.await(t, 0)
		run(t, 0, "huddle farm --log farm.log --resume -w n1 ::: 'echo early' 'echo late'").prints("late\n", "")
	}
}

func TestAFarmLosesANode(t *testing.T) {
	for _, c := range []struct {
		fault, flags     string
		code, lost, runs int
	}{{"cut", "", 3, 2, 40}, {"crash", "--retry", 0, 0, 42}} {
		t.Run(c.fault, func(t *testing.T) {
			node, sleep := ownNode(t, ""), newSleeper()
			// n1 waits for the fault, so that tasks are left which nobody has started.
			j := start(t, fmt.Sprintf(`cd /mnt; rm -f farm.*; seq 40 | huddle farm --json --lost-after 3s -j 2 %s -w n1,%s `+
				`'echo {} >>farm.runs; echo $HUDDLE_NODE; [ $HUDDLE_NODE = n1 ] || %s; until [ -e farm.go ]; do sleep 0.05; done'`, c.flags, node, sleep))
			sleep.await(t, 2)
			do(t, c.fault, node)
			run(t, 0, "touch /mnt/farm.go")
			got := j.ends(c.code).tasks()
			if len(got["lost"]) != c.lost || len(got["ok"]) != 40-c.lost {
				t.Errorf("%+v", got)
			}
			for _, r := range append(got["ok"], got["lost"]...) {
				if r.Stdout != r.Node+"\n" {
					t.Errorf("%+v", r)
				}
			}
			j.complains(`"node":"` + node + `","state":"lost"`)
			run(t, 0, "cd /mnt; wc -l <farm.runs; sort -u farm.runs | wc -l; rm farm.*").prints(fmt.Sprint(c.runs, "\n40\n"), "")
			sleep.await(t, 0)
		})
	}
}
