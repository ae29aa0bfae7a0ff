package test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// awkward is seeded bytes of every value, with one line of over 1 MB and no last
// newline. It is in /mnt/awkward on every host.
func awkward(t *testing.T) []byte {
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{7}).Read(data)
	copy(data[1<<20:], bytes.ReplaceAll(data[1<<20:5<<19], []byte{'\n'}, []byte{'\r'}))
	data = append(data, "\r\n\n\x00huddle-ready 5\nend"...)
	if err := os.WriteFile(onHead("../../../shared/awkward"), data, 0o644); err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOutputIsExactInEveryMode(t *testing.T) {
	data := awkward(t)
	eachWay(t, func(t *testing.T, nodes string) {
		// Both outputs into one pipe: even so, no two nodes share a line.
		got := map[string][]byte{}
		for line := range bytes.Lines(run(t, 0, "huddle run "+nodes+"'cat /mnt/awkward >&$((1 + HUDDLE_RANK % 2))' 2>&1").stdout.Bytes()) {
			node, text, _ := bytes.Cut(line, []byte(": "))
			got[string(node)] = append(got[string(node)], text...)
		}
		records := run(t, 0, "huddle run --json --outdir out "+nodes+"cat /mnt/awkward").states(all("ok"))
		for node := range all("") {
			file, _ := os.ReadFile(onHead("out/" + node))
			if len(got) != 3 || string(got[node]) != string(data)+"\n" || !bytes.Equal(records[node].Binary, data) || !bytes.Equal(file, data) {
				t.Errorf("%s: %d bytes in lines, %d in JSON, %d in the file; want %d", node, len(got[node]), len(records[node].Binary), len(file), len(data))
			}
		}
		run(t, 0, "huddle run -N -x n2,n3 "+nodes+"cat /mnt/awkward").prints(string(data), "")
		run(t, 0, "huddle run -b "+nodes+"cat /mnt/awkward").prints(gathered("n[1-3]", 3, string(data)+"\n"), "")
		run(t, 0, "huddle run -N "+nodes+"printf x").prints("x\nx\nx", "")
	})
}

func TestStdinReachesEveryNode(t *testing.T) {
	awkward(t)
	eachWay(t, func(t *testing.T, nodes string) {
		for _, line := range []string{"cat /mnt/awkward | huddle run ", "huddle run </mnt/awkward -f 1 "} {
			run(t, 0, line+nodes+"cmp - /mnt/awkward").prints("", "")
		}
		// One node ignores an endless input, and the others take only a part.
		run(t, 0, "yes | huddle run -b "+nodes+"'[ $HUDDLE_RANK = 0 ] || head -c 5000000 | wc -c'").prints(gathered("n[2-3]", 2, "5000000\n"), "")
		run(t, 1, "huddle run --json </ "+nodes+"cat").states(all("failed"))
	})
}

func TestOpenStdinHoldsNothingUp(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		for _, line := range []string{"huddle run -n " + nodes + "cat", "huddle run " + nodes + "true"} {
			j := prepare(t, line)
			if _, err := j.StdinPipe(); err != nil || j.Start() != nil {
				t.Fatal("could not start", err)
			}
			j.ends(0).prints("", "")
		}
	})
}

func TestCommandTextArrivesAsTyped(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		run(t, 0, `huddle run -N -x n2,n3 `+nodes+`$'printf %s "\xff  $HUDDLE_NODE/$HUDDLE_RANK/$HUDDLE_COUNT" # it\'s\necho' -w '\*'`).prints("\xff  n1/0/1-w *\n", "")
		run(t, 1, "huddle run "+nodes+"'echo ('").complains("n[1-3]: failed: exit 2")
	})
}

func TestFanoutOfOneIsSerialAndInOrder(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		run(t, 0, "rm -f /mnt/log; huddle run -f 1 "+nodes+"'echo $HUDDLE_NODE >>/mnt/log; sleep 0.2; echo end >>/mnt/log'; cat /mnt/log").
			prints("n1\nend\nn2\nend\nn3\nend\n", "")
	})
	run(t, 0, "huddle run -N -f 1 -w n3,n1,n2 hostname").prints("n3\nn1\nn2\n", "")
}

func TestClosedStdoutEndsTheCommands(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		sleep := newSleeper()
		run(t, 141, fmt.Sprintf("set -o pipefail; huddle run -N %s'%s & yes' | head -1", nodes, sleep)).prints("y\n", "")
		sleep.await(t, 0)
		run(t, 1, "huddle run >/dev/full "+nodes+"yes").complains("no space left")
	})
}

func TestAStalledReaderLosesNothingAndBlamesNobody(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		// Each command fits in the buffers and ends in time, though its output is read late.
		j := run(t, 0, "set -o pipefail; huddle run --timeout 2 --lost-after 2 "+nodes+"seq 30000 | (sleep 4; cat)")
		lines := slices.Collect(strings.Lines(j.stdout.String()))
		if len(lines) != 90000 || !slices.Contains(lines, "n2: 30000\n") {
			t.Errorf("%d lines", len(lines))
		}
		sleep := newSleeper()
		j = start(t, fmt.Sprintf("set -o pipefail; huddle run --timeout 2 %s'%s & yes' | (until [ -e go ]; do sleep 0.1; done; rm go; cat >/dev/null)", nodes, sleep))
		sleep.await(t, 3)
		sleep.await(t, 0)
		do(t, "run", "touch", "go")
		j.ends(3).prints("", "huddle: n[1-3]: timeout: still running after 2s\n")

		j = start(t, fmt.Sprintf("(echo $BASHPID >pid; exec huddle run %s'yes & %s') | sleep 3", nodes, sleep.guarded()))
		sleep.await(t, 3)
		signalRoot(t, "KILL")
		sleep.await(t, 0)
		j.ends(0)
	})
}

func TestADaemonDoesNotHoldTheRun(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		sleep := newSleeper()
		run(t, 0, fmt.Sprintf("huddle run -b %s'%s & sleep 0.5; seq 200000 | tail -1'", nodes, sleep)).prints(gathered("n[1-3]", 3, "200000\n"), "")
		for _, daemon := range []string{"yes", "while echo; do sleep 0.05; done"} {
			run(t, 0, "huddle run "+nodes+"'("+daemon+") >&2 & seq 200000' 2>/dev/null | grep -c ': [0-9]'").prints("600000\n", "")
		}
		if left := sleep.count(); left != 3 {
			t.Errorf("%d of the 3 daemons live on", left)
		}
	})
}
