package starter

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

func card(name, address string) Card {
	return Card{Name: name, Up: true, Addresses: []netip.Prefix{netip.MustParsePrefix(address)}}
}

func TestTheFirstFileFitsTheHead(t *testing.T) {
	outward := card("eth0", "10.0.3.101/24")
	outward.Outward, outward.Router = true, netip.MustParseAddr("10.0.3.1")
	docker := card("docker0", "172.17.0.1/16")
	for _, c := range []struct {
		cards             []Card
		named, want, says string
	}{
		{[]Card{docker, {Name: "eth1"}, card("eth2", "192.168.5.1/24")}, "", "eth2 192.168.5.1/24 8 192.168.5.101", ""},
		{[]Card{card("a", "10.5.0.1/16"), card("b", "10.6.0.1/16")}, "", "a 10.5.0.1/16 8 10.5.1.1", "and not on b"},
		{[]Card{{Name: "eth1"}, {Name: "eth2", Wired: true}}, "", "eth2 10.1.0.1/16 8 10.1.1.1", "ip address add 10.1.0.1/16 dev eth2"},
		{[]Card{card("eth1", "10.5.0.1/29")}, "", "eth1 10.5.0.1/29 5 10.5.0.2", ""},
		{[]Card{docker, card("eth1", "198.51.100.7/24")}, "", " 10.1.0.1/16 8 10.1.1.1", "none will boot yet"},
		{nil, "eth0", "eth0 10.0.3.101/24 8 10.0.3.11", "also leads outside"},
	} {
		head := Head{Name: "Front.example.org", Arch: "arm64", Cards: append(c.cards, outward), Routed: outward.Addresses,
			Keys: []string{"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}}
		path := filepath.Join(t.TempDir(), "new", "cluster.yaml")
		plan, err := head.Plan(c.named)
		if err != nil {
			t.Fatal(err)
		} else if err := plan.Write(path); err != nil {
			t.Fatal(err)
		}
		got, err := config.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if text := fmt.Sprint(got.Head.Interface+" ", got.Head.Address, len(got.Nodes), got.Nodes[0].Address); text != c.want {
			t.Errorf("got %s, want %s", text, c.want)
		}
		if said := strings.Join(append(plan.Notes, plan.Commands...), "\n"); !strings.Contains(said, c.says) || c.says == "" && said != "" {
			t.Errorf("%s: said %q", c.want, said)
		}
		if got.Head.Name != "front" || len(got.Head.RootKeys) != 1 || got.Nodes[0].KernelArgs[1] != "console=ttyAMA0,115200" {
			t.Error(got.Head, got.Nodes[0].KernelArgs)
		}
	}
}

func TestTheSitesNetworksAreNeverPicked(t *testing.T) {
	runtime.LockOSThread() // for good, so that the thread and its namespace end with the test
	if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil && os.Getenv("CI") == "" {
		t.Skip("no network namespace:", err)
	} else if err != nil {
		t.Fatal(err)
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(`link add up1 type veth peer name up2
link add leased type veth peer name inside
link set up1 up
link set up2 up
address add 10.1.0.9/24 dev up1
address add 10.2.0.9/24 dev up2
route add default nexthop via 10.1.0.1 nexthop via 10.2.0.1
address add 10.3.0.9/24 dev leased valid_lft 86400 preferred_lft 86400
address add 10.4.0.1/24 dev inside
`)
	if out, err := ip.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	head, err := Survey()
	if err != nil {
		t.Fatal(err)
	}
	if plan, err := head.Plan(""); err != nil || plan.Interface != "inside" || len(plan.Notes) > 0 {
		t.Error(plan, err)
	}
}
