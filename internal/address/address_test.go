package address_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/address"
)

func TestCheck(t *testing.T) {
	for network, good := range map[string]bool{
		"": true, "ib0": true, "eth0.12": true, "10.1.0.0/16": true, "10.1.2.3/16": true, "fd00::/8": true,
		"10.1.0.1": false, "::1": false, "10.1.0.0/33": false, "10.1/16": false, "ib0,ib1": false, "ib 0": false,
	} {
		if err := address.Check(network); (err == nil) != good {
			t.Errorf("%q: %v", network, err)
		}
	}
}

func TestPick(t *testing.T) {
	const throughLoopback, elsewhere = "127.0.0.1 4000 127.0.0.1 22", "240.0.0.2 4000 240.0.0.1 22"
	for _, c := range []struct{ network, login string }{
		{"lo", ""}, {address.Loopback, ""}, {"127.9.9.9/8", elsewhere},
		{"", throughLoopback}, {"", "::1 4000 ::ffff:127.0.0.1 22"},
	} {
		t.Setenv("SSH_CONNECTION", c.login)
		if addr, err := address.Pick(c.network); addr.String() != "127.0.0.1" {
			t.Errorf("%+v: %v, %v", c, addr, err)
		}
	}

	t.Setenv("SSH_CONNECTION", throughLoopback)
	for _, network := range []string{"nowhere0", "240.0.0.1/32"} {
		if addr, err := address.Pick(network); err == nil || !strings.Contains(err.Error(), network) {
			t.Errorf("%s: %v, %v", network, addr, err)
		}
	}
}

func TestALoginThatSaysNothingOfThisMachineIsIgnored(t *testing.T) {
	t.Setenv("SSH_CONNECTION", "")
	want, _ := address.Pick("") // there may be no network
	if want.IsLoopback() {
		t.Errorf("picked %v", want)
	}
	for _, login := range []string{"240.0.0.2 4000 240.0.0.1 22", "a b c d", "127.0.0.1"} {
		t.Setenv("SSH_CONNECTION", login)
		if addr, err := address.Pick(""); addr != want {
			t.Errorf("%q: %v, %v; want %v", login, addr, err, want)
		}
	}
}

func TestToward(t *testing.T) {
	loopback := netip.MustParseAddr("127.0.0.1")
	if addr, err := address.Toward(loopback); addr != loopback {
		t.Error(addr, err)
	}
}
