package test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// inventory prints all that a copy must keep of the folder that it runs in.
const inventory = `{ find . -mindepth 1 -printf "%p %y %m %T@ %l\n"; find . -type f -printf "%p %n %s\n" -exec md5sum {} +; } | sort`

var copyNodes []string

// nodesForCopies returns five nodes that have the agent, and a folder on each and on the
// head that is the test's own. A test must leave their links as they were.
func nodesForCopies(t *testing.T) (nodes []string, folder string) {
	for len(copyNodes) < 5 {
		copyNodes = append(copyNodes, ownNode(t, ""))
	}
	folder = strings.ReplaceAll(t.Name(), "/", "-")
	prepareNodes(t, folder, copyNodes...)
	return copyNodes, folder
}

func prepareNodes(t *testing.T, folder string, nodes ...string) {
	run(t, 0, "mkdir -p "+folder+"; huddle put "+on(nodes...)+folder+" .")
}

func on(nodes ...string) string { return " -w " + strings.Join(nodes, ",") + " " }

func onNode(node, path string) string { return must(cluster.Do("dir", node)) + "/home/lab/" + path }

func limitRate(t *testing.T, host, rate string) {
	do(t, "rate", host, rate)
	t.Cleanup(func() { do(t, "rate", host, "off") })
}

func sentBy(t *testing.T, host string) float64 {
	bytes, err := strconv.ParseFloat(do(t, "sent", host), 64)
	if err != nil {
		t.Fatal(err)
	}
	return bytes
}

// startUnderWay returns once the head has sent a megabyte.
func startUnderWay(t *testing.T, line string) *job {
	before, j := sentBy(t, "head"), start(t, line)
	sshtest.Eventually(t, "the copy to be under way", func() bool { return sentBy(t, "head") > before+1e6 })
	return j
}

// sameAsHead checks that nodes have just what the head has in a folder.
func sameAsHead(t *testing.T, folder string, nodes ...string) {
	t.Helper()
	want := do(t, "run", "sh", "-c", "cd "+folder+" && "+inventory)
	for _, node := range nodes {
		if got := do(t, "on", node, "sh", "-c", "cd /home/lab; cd "+folder+" && "+inventory); got != want {
			t.Errorf("%s has\n%s\nwant\n%s", node, got, want)
		}
	}
}

func holdsOnly(t *testing.T, node, folder, want string) {
	t.Helper()
	if got := do(t, "on", node, "sh", "-c", "cd /home/lab/"+folder+" && ls -A && cat ./* | head -c 100"); got != want {
		t.Errorf("%s has %q, want %q", node, got, want)
	}
}

func statesOf(state string, nodes ...string) map[string]string {
	states := map[string]string{}
	for _, node := range nodes {
		states[node] = state
	}
	return states
}

const oddTree = `mkdir -p odd/sub/empty && cd odd && echo 'echo hi' >script && chmod 750 script && touch -d 1999-12-31 script &&
	echo 1 >'with space' && echo 2 >'new
line' && echo 3 >./-dash && echo 4 >"$(printf '\377')" && : >nothing && ln -f script sub/hard && ln -sfn ../script sub/soft &&
	truncate -s 20M holes && echo end >>holes && head -c 300K /dev/urandom >noise && seq 99999 >text && cd ..`

func TestCopiesArriveAsTheyWere(t *testing.T) {
	run(t, 0, oddTree+" && chmod 555 odd/sub")
	want := run(t, 0, "cd odd; "+inventory).stdout.String()
	eachWay(t, func(t *testing.T, nodes string) {
		name := strings.ReplaceAll(t.Name(), "/", "-")
		run(t, 0, "huddle put "+nodes+"odd "+name).prints("", "")
		run(t, 0, "huddle run -b "+nodes+"'cd "+name+" && test $(du -k holes | cut -f1) -lt 99 && "+inventory+"'").prints(gathered("n[1-3]", 3, want), "")
		if again := run(t, 0, "huddle put --json "+nodes+"odd/. "+name); strings.Count(again.stdout.String(), `"written":0,"unchanged":11,"failed":0,"bytes":0`) != 3 {
			t.Errorf("the second time: %s", &again.stdout)
		}
		run(t, 0, "huddle get "+nodes+"'~/none*' "+name+" got 2>/dev/null; ls got; cd got/n3/"+name+" && "+inventory).prints("n1\nn2\nn3\n"+want, "")
	})
}

func TestARunningProgramIsReplaced(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	at := on(nodes[0])
	run(t, 0, "huddle put"+at+"/bin/dash "+folder+"/program")
	running := start(t, "huddle run -N"+at+"'cd "+folder+`; ./program -c ": >started; until [ -e go ]; do sleep 0.05; done; echo unharmed"'`)
	sshtest.Eventually(t, "the program to start", func() bool { _, err := os.Stat(onNode(nodes[0], folder+"/started")); return err == nil })
	run(t, 0, "huddle put"+at+"/bin/echo "+folder+"/program && huddle run -N"+at+"'cd "+folder+"; ./program new; : >go'").prints("new\n", "")
	running.ends(0).prints("unharmed\n", "")
}

func TestANodeThatCannotWriteFailsAlone(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	denied, full := nodes[1], nodes[2]
	do(t, "on", full, "mount", "-t", "tmpfs", "-o", "size=1m,uid=2727", "tmpfs", "/home/lab/"+folder)
	run(t, 0, "huddle run"+on(nodes...)+"'echo old >"+folder+"/big'; cd "+folder+"; head -c 6M /dev/urandom >big; echo new >small")
	do(t, "on", denied, "chown", "root", "/home/lab/"+folder)
	j := run(t, 1, "huddle put"+on(nodes...)+folder+"/* "+folder)
	j.prints("", fmt.Sprintf("huddle: %[1]s: failed: %[3]s/big: permission denied\nhuddle: %[1]s: failed: %[3]s/small: permission denied\n"+
		"huddle: %[2]s: failed: %[3]s/big: no space left on device\n", denied, full, folder))
	holdsOnly(t, denied, folder, "big\nold")
	holdsOnly(t, full, folder, "big\nsmall\nold\nnew")
	sameAsHead(t, folder, nodes[0], nodes[3], nodes[4])
}

func TestASourceThatChangesFailsByName(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	run(t, 0, "huddle run"+on(nodes...)+"'echo old >"+folder+"/big'; cd "+folder+"; head -c 60M /dev/urandom >big; echo new >small")
	limitRate(t, "head", "20mbit")
	j := startUnderWay(t, "huddle put"+on(nodes...)+folder+"/* "+folder)
	do(t, "run", "sh", "-c", "echo more >>"+folder+"/big")
	j.ends(1).complains("]: failed: " + folder + "/big: it changed during the copy\n")
	for _, node := range nodes {
		holdsOnly(t, node, folder, "big\nsmall\nold\nnew")
	}

	limitRate(t, nodes[0], "20mbit")
	run(t, 0, "huddle run"+on(nodes[0])+"'head -c 60M /dev/urandom >"+folder+"/big'")
	before := sentBy(t, nodes[0])
	j = start(t, "huddle get"+on(nodes[0])+folder+"/. "+folder+"/got")
	sshtest.Eventually(t, "the copy to be under way", func() bool { return sentBy(t, nodes[0]) > before+1e6 })
	do(t, "on", nodes[0], "truncate", "-s", "1", "/home/lab/"+folder+"/big")
	j.ends(1).complains(nodes[0] + ": failed: " + folder + "/big: it changed during the copy\n")
	holdsOnly(t, "head", folder+"/got/"+nodes[0], "small\nnew")
}

func TestCutAndKilledNodesAreRoutedAround(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	cut, killed := ownNode(t, ""), ownNode(t, "")
	prepareNodes(t, folder, cut, killed)
	run(t, 0, "head -c 10M /dev/urandom >"+folder+"/big")
	limitRate(t, "head", "20mbit")
	before := sentBy(t, "head")
	j := startUnderWay(t, "huddle put --json --lost-after 5"+on(nodes[0], cut, nodes[1], nodes[2], killed, nodes[3])+folder+" .")
	do(t, "cut", cut)
	do(t, "crash", killed)
	want := statesOf("ok", nodes[:4]...)
	want[cut], want[killed] = "lost", "lost"
	j.ends(3).states(want)
	sameAsHead(t, folder, nodes[:4]...)
	if copies := (sentBy(t, "head") - before) / (10 << 20); copies > 2 {
		t.Errorf("the head sent %.1f copies", copies)
	}
	for _, node := range []string{cut, killed} {
		if left, err := os.ReadDir(onNode(node, folder)); err != nil || len(left) > 0 {
			t.Errorf("%s has %v %v", node, left, err)
		}
	}
}

func TestNodesThatCannotReachEachOther(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	for _, node := range nodes {
		do(t, "isolate", node)
		t.Cleanup(func() { do(t, "rejoin", node) })
	}
	run(t, 0, "head -c 5M /dev/urandom >"+folder+"/big; huddle put"+on(nodes...)+folder+" .")
	sameAsHead(t, folder, nodes...)
}

func TestTheTimeLimitEndsOnlyTheNodeThatCrawls(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	run(t, 0, "huddle run"+on(nodes...)+"'echo old >"+folder+"/big'; head -c 20M /dev/urandom >"+folder+"/big")
	limitRate(t, nodes[0], "1mbit")
	want := statesOf("ok", nodes...)
	want[nodes[0]] = "timeout"
	run(t, 3, "huddle put --json --timeout 10"+on(nodes...)+folder+" .").states(want)
	sameAsHead(t, folder, nodes[1:]...)
	holdsOnly(t, nodes[0], folder, "big\nold")
}

func TestAPeerWithWrongBytesIsCaught(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	liar, slow := nodes[0], nodes[1]
	run(t, 0, "head -c 16M /dev/urandom >"+folder+"/big")
	limitRate(t, slow, "4mbit")
	j := start(t, "huddle put"+on(liar, slow)+folder+" .")
	// The slow node ends up behind the other, and reads its finished copy.
	sshtest.Eventually(t, "the first node to finish", func() bool { _, err := os.Stat(onNode(liar, folder+"/big")); return err == nil })
	before := sentBy(t, "head")
	do(t, "on", liar, "dd", "if=/dev/zero", "of=/home/lab/"+folder+"/big", "bs=1M", "seek=15", "count=1", "conv=notrunc")
	do(t, "rate", slow, "off")
	j.ends(0)
	sameAsHead(t, folder, slow)
	if sent := sentBy(t, "head") - before; sent < 1<<20 || sent > 4<<20 {
		t.Errorf("the head sent %.0f bytes in place of the wrong megabyte", sent)
	}
}

func TestNodesThatShareTheDestination(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	run(t, 0, "cd "+folder+" && "+oddTree+" && chmod 555 odd/sub")
	for i, flags := range []string{"", "-f 1"} {
		shared := fmt.Sprint("/mnt/", folder, i)
		j := run(t, 0, "huddle put --json "+flags+on(nodes...)+folder+"/odd "+shared)
		if got, want := run(t, 0, "cd "+shared+"; "+inventory), run(t, 0, "cd "+folder+"/odd; "+inventory); got.stdout.String() != want.stdout.String() ||
			strings.Count(j.stdout.String(), `"written":0,`) != len(nodes)-1 {
			t.Errorf("%s\n%s\nwant\n%s", &j.stdout, &got.stdout, &want.stdout)
		}
	}
}

func TestASharedDestinationDoesNotWaitForANodeThatCrawls(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	run(t, 0, "head -c 20M /dev/urandom >"+folder+"/big")
	limitRate(t, nodes[0], "1mbit")
	late := ` --connect '[ %h = ` + nodes[0] + ` ] || sleep 1; ssh %h'`
	run(t, 3, "huddle put --json --timeout 13"+late+on(nodes[:3]...)+folder+"/big /mnt/"+folder).
		states(map[string]string{nodes[0]: "timeout", nodes[1]: "ok", nodes[2]: "ok"})
	run(t, 0, "cmp "+folder+"/big /mnt/"+folder)
}

func TestCopiesAsRootGiveNothingAway(t *testing.T) {
	node := ownNode(t, withPassword+"; echo 'lab ALL=(ALL) NOPASSWD:ALL' >/run/sudoers; mkdir -p /tmp/system/etc; echo old >/tmp/system/etc/key; chown 5:6 /tmp/system/etc/key")
	run(t, 0, "mkdir -p -m 700 own/etc; echo new >own/etc/key; cp /bin/true own/etc/tool; chmod 640 own/etc/key; chmod 6755 own/etc/tool")
	run(t, 0, "huddle put --sudo"+on(node)+"own/etc /tmp/system")
	run(t, 0, "huddle run -N"+on(node)+"'cd /tmp/system; stat -c \"%n %a %u:%g\" etc etc/*'").
		prints("etc 755 0:0\netc/key 640 5:6\netc/tool 755 0:0\n", "")
	run(t, 0, "huddle get --sudo"+on(node)+"/tmp/system/etc/key own && cat own/"+node+"/key").prints("new\n", "")
}

func TestAStoppedCopyLeavesNoLitter(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	run(t, 0, "cd "+folder+"; mkdir new; echo whole >new/a; head -c 60M /dev/urandom >new/big")
	limitRate(t, "head", "20mbit")
	const line = "echo $$ >pid; exec huddle put"
	j := startUnderWay(t, line+on(nodes[0])+folder+"/new "+folder)
	signalRoot(t, "INT")
	j.ends(130).complains(nodes[0] + ": cancelled: interrupted")
	holdsOnly(t, nodes[0], folder+"/new", "a\nwhole")

	// Under a new name nothing is kept, so that the same command can be given again.
	j = startUnderWay(t, line+on(nodes[2])+folder+"/new "+folder+"/renamed")
	signalRoot(t, "INT")
	j.ends(130)
	run(t, 0, "huddle run"+on(nodes[2])+"ls -A "+folder).prints("", "")

	// What an agent could not clear away itself goes with the next copy.
	j = startUnderWay(t, line+on(nodes[1])+folder+"/new "+folder)
	do(t, "on", nodes[1], "sh", "-c", "kill -KILL $(pgrep -f '/agent-[0-9a-f]* agent$')")
	j.ends(3).complains(nodes[1] + ": lost")
	run(t, 0, "huddle put"+on(nodes[1])+folder+"/new/a "+folder)
	holdsOnly(t, nodes[1], folder, "a\nwhole")
}

func TestNetworkPicksTheInterface(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	pair := nodes[:2]
	pid := func(node string) string {
		text, _ := os.ReadFile(onNode(node, "../../pid"))
		return strings.Fields(string(text))[0]
	}
	if out, err := exec.Command("ip", "link", "add", "ib0", "netns", pid(pair[0]), "type", "veth", "peer", "name", "ib0", "netns", pid(pair[1])).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	for i, node := range pair {
		do(t, "on", node, "sh", "-c", fmt.Sprintf("ip address add 10.99.0.%d/24 dev ib0; ip link set ib0 up", i+1))
	}
	for _, node := range pair {
		sshtest.Eventually(t, "the link to be up", func() bool { return do(t, "on", node, "cat", "/sys/class/net/ib0/operstate") == "up" })
	}
	carried := func() (bytes int) {
		for number := range strings.FieldsSeq(do(t, "on", pair[0], "sh", "-c", "cat /sys/class/net/ib0/statistics/?x_bytes")) {
			n, _ := strconv.Atoi(number)
			bytes += n
		}
		return bytes
	}
	for i, network := range []string{"ib0", "10.99.0.0/24"} {
		run(t, 0, "head -c 5M /dev/urandom >"+folder+"/big; huddle put --network "+network+on(pair...)+folder+" .")
		if sameAsHead(t, folder, pair...); carried() < (i+1)*5<<20 {
			t.Errorf("%s carried %d bytes", network, carried())
		}
	}
	run(t, 0, "huddle get --network ib0"+on(pair[0])+folder+"/big far && cmp "+folder+"/big far/"+pair[0]+"/big")
	run(t, 1, "huddle put --network ib0"+on(nodes[2])+folder+" .").complains("no address in the network ib0")
}

func TestTheProgressBar(t *testing.T) {
	nodes, folder := nodesForCopies(t)
	run(t, 0, "head -c 8M /dev/urandom >"+folder+"/big")
	limitRate(t, nodes[1], "1mbit")
	term := newTerminal(t)
	term.types("huddle put" + on(nodes[:2]...) + folder + " .")
	if screen := term.shows("1/2 done, slowest " + nodes[1]); !strings.Contains(screen, " MiB/16.0 MiB, ") || !strings.Contains(screen, "B/s") {
		t.Error(screen)
	}
	do(t, "rate", nodes[1], "off")
	if screen := term.shows("huddle: 2 files written, 0 unchanged, 16."); strings.Contains(screen, "slowest") {
		t.Error(screen)
	}
}
