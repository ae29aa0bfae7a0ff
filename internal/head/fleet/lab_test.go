package fleet_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// A site is the built programs on a lab, whose nodes have systems of their own.
type site struct {
	*testing.T
	lab *lab.Lab
}

func (s site) do(args ...string) string {
	s.Helper()
	out, err := s.lab.Do(args...)
	if err != nil {
		s.Fatal(err)
	}
	return out
}

func (s site) head(args ...string) *exec.Cmd {
	return s.lab.Command(slices.Concat([]string{"on", "head", "env", "--chdir=/", "HOME=/root", "SSH_AUTH_SOCK=", "/tmp/huddle-head", "--dir", "/tmp/head"}, args)...)
}

func (s site) write(nodes, content, then string) {
	sshtest.WriteTo(s, s.do("dir", "head")+"/tmp/head/cluster.yaml", "nodes:", "  far: {}", "  "+nodes+":", "    files:",
		fmt.Sprintf("      /tmp/given/motd: {template: motd, then: %q}", then))
	sshtest.WriteTo(s, s.do("dir", "head")+"/tmp/head/motd", content)
}

func (s site) apply(code int, args []string, lines ...string) {
	s.Helper()
	cmd := s.head(append([]string{"apply"}, args...)...)
	out, _ := cmd.CombinedOutput()
	missing := slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains("\n"+string(out), "\n"+line) })
	if cmd.ProcessState.ExitCode() != code || missing {
		s.Fatalf("apply %v: want exit %d and %q, got %v:\n%s", args, code, lines, cmd.ProcessState, out)
	}
}

// each returns a file of every node's, on one line.
func (s site) each(path string) string {
	var texts []string
	for _, node := range []string{"n1", "n2", "n3"} {
		text, _ := os.ReadFile(s.do("dir", node) + path)
		texts = append(texts, strings.Join(strings.Fields(string(text)), " "))
	}
	return strings.Join(texts, ", ")
}

func (s site) has(path, want string) {
	s.Helper()
	if got := s.each(path); got != want {
		s.Fatalf("%s is %q, want %q", path, got, want)
	}
}

func (s site) awaitListed(node, text string) {
	s.Helper()
	sshtest.Eventually(s, node+" to be "+text, func() bool {
		out, _ := s.head("node", "list", "--json", node).Output()
		return strings.Contains(string(out), text)
	})
}

func TestApplyOnRunningNodes(t *testing.T) {
	t.Parallel()
	sshtest.NeedRoot(t)
	sshtest.Need(t, "sshd")
	l, err := lab.Up(fmt.Sprint("fleet", os.Getpid()), 4)
	t.Cleanup(func() { _ = l.Down() }) // which ends serve too
	s := site{t, l}
	if err = errors.Join(err, lab.BuildProgram("./cmd/...", s.do("dir", "head")+"/tmp")); err != nil {
		t.Fatal(err)
	}
	s.do("admit-root", "head", "n1", "n2", "n3", "n4")
	for node, edit := range map[string]string{"n1": "", "n2": "; printf x | dd of=/usr/local/bin/huddle conv=notrunc"} {
		s.do("on", node, "sh", "-ec", `mount -t tmpfs tmpfs /usr/local/bin; install "$0/tmp/huddle" /usr/local/bin`+edit, s.do("dir", "head"))
	}
	const motd, runs, count, all = "/tmp/given/motd", "/tmp/runs", "echo x >>/tmp/runs", "n[1-3]"

	s.write("n[1-2]", "one {{.Node}}", count)
	s.apply(0, nil, "far,n[1-2]: added", "huddle-head: serve is not running")
	serve := s.head("serve")
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _ = serve.Wait() }()
	s.awaitListed("n1", `"ready"`)
	// Only root's own configuration leads to this node, and slowly. Its login goes on beside the rest.
	s.do("on", "head", "sh", "-c", `printf '%s\n' "$@" >/root/.ssh/config`, "sh",
		"Host far", "HostName n4", "ProxyCommand sh -c 'sleep 11; exec ssh -W %h:22 n4'")
	s.write(all, "one {{.Node}}", count)
	s.apply(0, nil, "n3: added")
	s.has(motd, "one n1, one n2, one n3")
	s.do("on", "n1", "test", "!", "-e", "/tmp/huddle-root") // it has the very program, and n2 has another
	s.do("on", "n2", "test", "-e", "/tmp/huddle-root")

	t.Log("a trial, and its undoing")
	s.write(all, "two {{.Node}}", count)
	s.apply(0, []string{"--dry-run"}, "n[1-3]: /tmp/given/motd changed", "    +two {{.Node}}")
	s.apply(0, []string{"--try", "n2"}, "    +two n2", "n2: updated")
	s.has(motd, "one n1, two n2, one n3")
	s.apply(2, []string{"--undo"})
	s.apply(0, []string{"--undo", "--yes"}, "n2: updated")
	s.has(motd, "one n1, one n2, one n3")
	s.has(runs, "x, x x x, x")

	t.Log("two at once")
	var applies sync.WaitGroup
	for range 2 {
		applies.Go(func() {
			if out, err := s.head("apply").CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	applies.Wait()
	s.has(motd, "two n1, two n2, two n3")
	s.has(runs, "x x, x x x x, x x")

	t.Log("a command that fails, and a file changed by hand")
	s.write(all, "three", count+"; test -e /tmp/well || { echo it is ill; exit 7; }")
	s.do("on", "n1", "touch", "/tmp/well")
	s.apply(1, nil, "n1: updated", "huddle-head: n[2-3]: failed: `echo x >>/tmp/runs; test -e /tmp/well || { echo it is ill; exit 7; }`: exit 7: it is ill")
	s.has(runs, "x x x, x x x x x, x x x")
	s.awaitListed("n2", "it is ill")
	s.do("on", "n2", "touch", "/tmp/well")
	s.do("on", "n3", "touch", "/tmp/well")
	s.do("on", "n1", "rm", motd)
	s.apply(0, nil, "nothing changes", "n[1-3]: updated")
	s.has(motd, "three, three, three")

	t.Log("a node that is away")
	s.do("reboot", "n3")
	s.awaitListed("n3", `"lost"`)
	s.write(all, "four", count)
	s.apply(3, nil, "n[1-2]: updated", "huddle-head: n3: unreachable: ")
	s.do("admit-root", "n3")
	sshtest.Eventually(t, "n3 to catch up", func() bool { return s.each(motd) == "four, four, four" })

	t.Log("a reader that has left")
	s.write(all, "five", count)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	unread := s.head("apply")
	unread.Stdout = writer
	reader.Close()
	_ = unread.Run()
	writer.Close()
	sshtest.Eventually(t, "the change", func() bool { return s.each(motd) == "five, five, five" })
	s.awaitListed("far", `"ready"`)

	t.Log("no files")
	sshtest.WriteTo(s, s.do("dir", "head")+"/tmp/head/cluster.yaml", `nodes: {"n[1-3]": {}}`)
	s.apply(0, nil, "n[1-3]: /tmp/given/motd removed", "n[1-3]: updated")
	s.do("on", "n1", "test", "!", "-e", "/tmp/given")
}
