package admit

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// actOnNode is a program in a node's own network. It prints one line.
func actOnNode(role string) {
	if role == "system" {
		defer runSSH(netip.IPv4Unspecified()).Close()
		fmt.Println("running")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	s, err := boot.Join(context.Background(), must(boot.ParseLine(role)), func(cause string) {
		fmt.Println(cause)
		os.Exit(0)
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	s.Finish(context.Background(), nil)
	fmt.Println(secretOf(s))
}

func TestUsersOfANodeGetNoFiles(t *testing.T) {
	h, dir := newHead(t, noise(1, 100)), sshtest.Dir(t)
	program := filepath.Join(dir, "program")
	check(os.Chmod(dir, 0o755))
	check(os.WriteFile(program, must(os.ReadFile(os.Args[0])), 0o755))

	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	check(holder.Start())
	defer func() { _, _ = holder.Process.Kill(), holder.Wait() }()
	enter := fmt.Sprintf("nsenter --target %d --net ", holder.Process.Pid)
	shell := func(script string) { sshtest.Run(t, "sh", "-ec", script) }
	shell(fmt.Sprintf("ip link add far type veth peer name eth0 netns %d; ip link set far up; ip route add 10.9.200.2 dev far src 10.9.0.1", holder.Process.Pid))
	defer shell("ip link del far")
	shell(enter + "ip address add 10.9.200.2/16 dev eth0;" + enter + "ip link set eth0 up")
	act := func(user, role string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", "exec "+enter+"--setuid "+user+" --setgid "+user+" "+program)
		cmd.Env = append(os.Environ(), roleVariable+"="+role)
		return cmd
	}
	ask := func(user string, line boot.Line) string { return string(must(act(user, line.String()).Output())) }

	own, other := h.line("far"), h.line("n1")
	disguised := other
	disguised.Address = own.Address
	if got := ask("0", own); got != "secret of far\n" {
		t.Fatalf("the boot got %q", got)
	}
	system := act("0", "system")
	power, console := must(system.StdinPipe()), must(system.StdoutPipe())
	check(system.Start())
	defer func() { _, _ = power.Close(), system.Wait() }()
	must(bufio.NewReader(console).ReadString('\n'))

	before := h.Board.Get("far")
	expect := func(user string, line boot.Line, cause string) {
		t.Helper()
		if got := ask(user, line); !strings.Contains(got, cause) {
			t.Errorf("user %s, as %s: %s", user, line.Address, got)
		}
	}
	const nobody = "65534"
	expect(nobody, own, "permission denied")
	expect(nobody, disguised, "permission denied")
	shell(enter + "sh -c 'echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start'")
	for _, user := range []string{nobody, "0"} {
		expect(user, own, "a system is running")
		expect(user, disguised, "a system is running")
		expect(user, other, "waiting for the head")
	}
	if now := h.Board.Get("far"); !reflect.DeepEqual(now, before) || h.Board.Get("n1").Key != "" {
		t.Errorf("the board has %+v and %+v", now, h.Board.Get("n1"))
	}
}
