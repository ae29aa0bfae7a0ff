package render

import (
	"fmt"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// What could cut a node off lies in heldFolder, of which networkd gets a copy once a boot.
// So no reload takes up a change to it.
const (
	networkdFolder = "/etc/systemd/network/"
	heldFolder     = "/etc/huddle/network/"
)

var copyHeld = atBoot(unitFolder+"systemd-networkd.service.d/huddle.conf", lines("[Service]",
	"ExecStartPre=+/bin/sh -c '[ -e /run/systemd/network/05-huddle-boot.network ] || cp -rT "+heldFolder+" /run/systemd/network'"))

func (all *files) networkd(n *config.Node, devices []*device) {
	all.add(copyHeld)
	for _, d := range devices {
		rank, match := 7, "Name="+d.Name // the first file that matches a card wins
		if d.isCard() && d.hasMAC() {
			rank, match = 6, "PermanentMACAddress="+d.MAC.String()
		}
		if d.aside() {
			const takeUp = "networkctl reload"
			all.add(live(fmt.Sprintf("%s%02d-huddle-%s.network", networkdFolder, rank+2, d.Name), d.network(match, n.Shared), takeUp, takeUp))
			continue
		}
		name := fmt.Sprintf("%02d-huddle-%s", rank, d.Name)
		if d.booted { // it is not renamed, which older kernels refuse for a card that is up
			name = "05-huddle-boot"
			all.add(atBoot(networkdFolder+name+".link", lines("[Match]", match, "[Link]", "AlternativeNamesPolicy=database onboard slot path")))
		}
		if d.Boot && d.Kind == config.Bond { // or making the bond would cut off the first logins
			all.add(atBoot(unitFolder+"ssh.service.d/huddle.conf", lines("[Unit]", "After=network.target", "[Service]",
				"ExecStartPre=-/lib/systemd/systemd-networkd-wait-online --timeout=60 "+unitWord("--interface="+d.Name))))
		}
		if !d.isCard() {
			all.add(atBoot(heldFolder+name+".netdev", d.netdev()))
		}
		all.add(atBoot(heldFolder+name+".network", d.network(match, n.Shared)))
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
		t.line("[Route]\nGateway=%s", d.gateway)
	}
	return t
}
