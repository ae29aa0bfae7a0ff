package discovery

import (
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

func TestASecondCardIsToldWhoseItIs(t *testing.T) {
	card := config.MAC{0x52, 0x54, 0, 0, 0, 2}
	c := &config.Cluster{Nodes: []*config.Node{{Name: "n1", Interfaces: []config.Interface{{MAC: card}}}}}
	for _, standing := range []*Request{nil, {}} {
		d := &Desk{Served: func() *config.Cluster { return c }, Log: func(string) {}, Standing: standing}
		d.Ask(card, "BIOS", nil)
		if got := d.Strangers(); len(got) != 1 || !strings.Contains(got[0].Why, "a card of n1") {
			t.Errorf("got %+v", got)
		}
	}
}
