package render

import (
	"github.com/huddle-hpc/huddle/internal/head/config"
)

const networkdFolder = "/etc/systemd/network/"

func (all *files) networkd(n *config.Node, devices []*device) {
	for _, d := range devices {
		// The first file that matches a card wins.
		base, match := networkdFolder+"07-huddle-"+d.id(), "Name="+d.Name
		if d.isCard() && d.hasMAC() {
			base, match = networkdFolder+"06-huddle-"+d.id(), "PermanentMACAddress="+d.MAC.String()
		}
		if d.booted { // it is not renamed, which older kernels refuse for a card that is up
			base = networkdFolder + "05-huddle-boot"
			all.add(atBoot(base+".link", lines("[Match]", match, "[Link]", "AlternativeNamesPolicy=database onboard slot path")))
		}
		if !d.isCard() {
			all.add(atBoot(base+".netdev", d.netdev()))
		}
		file := atBoot(base+".network", d.network(match, n.Shared))
		if d.aside() {
			file = live(file.Path, file.Data, "networkctl reload", "networkctl reload")
		}
		all.add(file)
	}
}

func (d *device) netdev() text {
	t := lines("[NetDev]", "Name="+d.Name, "Kind="+string(d.Kind))
	if d.hasMAC() {
		t.line("MACAddress=%s", d.MAC)
	}
	if d.Kind == config.Bond {
		t.line("[Bond]\nMode=%s\nMIIMonitorSec=0.1", d.bondMode())
	} else {
		t.line("[VLAN]\nId=%d", d.ID)
	}
	return t
}

func (d *device) network(match string, shared bool) text {
	t := lines("[Match]", match)
	if d.MTU > 0 {
		t.line("[Link]\nMTUBytes=%d", d.MTU)
	}
	t.line("[Network]\nLinkLocalAddressing=no\nIPv6AcceptRA=no")
	if d.bond != nil {
		t.line("Bond=%s", d.bond.Name)
		return t
	}
	t.line("ConfigureWithoutCarrier=yes\nIgnoreCarrierLoss=yes")
	if d.booted && shared {
		t.line("KeepConfiguration=yes")
	}
	for _, vlan := range d.vlans {
		t.line("VLAN=%s", vlan.Name)
	}
	if d.Peer.IsValid() {
		t.line("[Address]\nAddress=%s\nPeer=%s", alone(d.Address.Addr()), alone(d.Peer))
	} else if d.Address.IsValid() {
		t.line("[Address]\nAddress=%s", d.Address)
	}
	if d.gateway.IsValid() {
		t.line("[Route]\nGateway=%s\nGatewayOnLink=yes", d.gateway)
	}
	return t
}
