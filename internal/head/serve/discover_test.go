package serve_test

import (
	"os"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/huddle-hpc/huddle/internal/head/rack"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func (s *site) switchOn(number int) <-chan rack.Reply {
	m := s.Machine(number)
	return s.Send(m.Message(dhcpv4.MessageTypeDiscover, m.Firmware), rack.Nameless)
}

func TestDiscoveryKeepsTheOrderOfFirstRequests(t *testing.T) {
	s := serving(t, 7, 1, `, deny: ["52:54:00:00:01"]`)
	command := s.begin("waiting for n[3-7]", "node", "discover", "n[3-7]", "--count", "3", "--deny", "5254.0000.0033")
	s.contains(s.run(2, "node", "discover"), "another command is discovering")
	laptop := s.Send(s.Machine(0x44).Message(dhcpv4.MessageTypeDiscover), rack.Nameless)
	for _, number := range []int{0x101, 0x33, 0x30, 0x10, 0x30, 0x20, 0x40} {
		s.switchOn(number)
	}
	if code := command.Exit(); code != 0 || !strings.HasSuffix(command.Output(), `
n3 52:54:00:00:00:30 10.9.16.3
n4 52:54:00:00:00:10 10.9.16.4
n5 52:54:00:00:00:20 10.9.16.5
`) {
		t.Errorf("exit %d:\n%s", code, command.Output())
	}
	s.check(s.serve.Await("52:54:00:00:00:40 (UEFI amd64) asks to boot, but discovery is off"))
	s.contains(sshtest.Read(t, s.Paths.Config), "52:54:00:00:00:30")
	list := s.run(0, "node", "list")
	s.contains(list, "52:54:00:00:01:01 (BIOS)", "deny list", "52:54:00:00:00:40")
	if len(laptop) > 0 || strings.Contains(list, ":44") {
		t.Errorf("a machine that does not boot from the network was taken up:\n%s", list)
	}
}

func TestDiscoveryEndsWithItsCommandOrItsNames(t *testing.T) {
	s := serving(t, 2, 1, "")
	s.contains(s.run(2, "node", "discover", "--count", "2"), "only n2 is free")
	s.contains(s.run(2, "node", "discover", "n1"), "no name is free")

	killed := s.begin("waiting", "node", "discover")
	s.check(killed.Kill())
	var command *rack.Process
	sshtest.Eventually(t, "serve to miss the killed command", func() bool {
		command = must(s.Start("node", "discover"))
		return command.Await("waiting") == nil
	})
	m := s.Machine(7)
	if must(m.Lease(m.Firmware)); command.Exit() != 0 || m.Address != rack.Address(2) {
		t.Errorf("it got %s:\n%s", m.Address, command.Output())
	}

	for _, number := range []int{8, 8, 8, 9} {
		s.switchOn(number)
	}
	s.check(s.serve.Await("unknown machine 52:54:00:00:00:09"))
	if hints := strings.Count(s.serve.Output(), "52:54:00:00:00:08"); hints != 1 {
		t.Errorf("%d hints:\n%s", hints, s.serve.Output())
	}
}

func TestAMachineThatCannotBeStoredIsNotAnswered(t *testing.T) {
	s := serving(t, 2, 1, "")
	command := s.begin("waiting", "node", "discover")
	s.check(os.RemoveAll(s.Paths.InState("applied")))
	sshtest.WriteTo(t, s.Paths.InState("applied"), "not a folder")
	replies := s.switchOn(7)
	if code := command.Exit(); code != 2 {
		t.Errorf("exit %d:\n%s", code, command.Output())
	}
	if s.settle(); len(replies) > 0 {
		t.Error("it was answered")
	}
}
