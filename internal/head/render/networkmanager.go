package render

import (
	"crypto/sha256"
	"fmt"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/words"
)

func (all *files) networkManager(n *config.Node, devices []*device) {
	settings := lines("[main]", "dns=none", "hostname-mode=none", "no-auto-default=*", "ignore-carrier=*")
	if !n.Shared { // else it leaves the card that is up as it finds it
		settings.line("[device-huddle]\nmatch-device=*\nkeep-configuration=no")
	}
	all.add(atBoot("/etc/NetworkManager/conf.d/huddle.conf", settings))
	for _, d := range devices {
		if d.booted && n.Shared { // starting a profile may drop the address for a moment
			all.route(d)
			continue
		}
		file := atBoot("/etc/NetworkManager/system-connections/huddle-"+d.id()+".nmconnection", d.keyfile())
		if d.aside() {
			file = live(file.Path, file.Data,
				"nmcli connection load "+words.Quote(file.Path)+" && nmcli --wait 0 connection up "+d.uuid(),
				"nmcli connection delete "+d.uuid()+" || [ $? = 10 ]") // 10 is for an unknown one
		}
		file.Mode = 0o600
		all.add(file)
	}
}

// route sets the gateway of a card that NetworkManager leaves alone.
func (all *files) route(d *device) {
	if d.gateway.IsValid() {
		all.ownUnit("huddle-gateway.service", lines("[Service]", "Type=oneshot",
			fmt.Sprint("ExecStart=/usr/sbin/ip route replace default via ", d.gateway)), "", "")
	}
}

func (d *device) uuid() string {
	h := sha256.Sum256([]byte("huddle " + d.id()))
	return fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16])
}

func (d *device) keyfile() text {
	t := lines("[connection]", "id=huddle-"+d.id(), "uuid="+d.uuid(), "type="+string(d.Kind), "autoconnect-retries=0")
	byMAC := d.isCard() && d.hasMAC()
	if byMAC {
		t.line("autoconnect-priority=20")
	} else {
		t.line("interface-name=%s\nautoconnect-priority=10", d.Name)
	}
	if d.bond != nil {
		t.line("master=%s\nslave-type=bond", d.bond.Name)
	}
	if d.Kind == config.InfiniBand {
		t.line("[infiniband]\ntransport-mode=datagram")
	} else {
		t.line("[ethernet]")
	}
	switch {
	case byMAC:
		t.line("mac-address=%s", d.MAC)
	case d.hasMAC():
		t.line("cloned-mac-address=%s", d.MAC)
	}
	parentByMAC := d.parent != nil && d.parent.isCard() && d.parent.hasMAC()
	if parentByMAC {
		t.line("mac-address=%s", d.parent.MAC)
	}
	if d.MTU > 0 {
		t.line("mtu=%d", d.MTU)
	}
	switch {
	case d.Kind == config.Bond:
		t.line("[bond]\nmode=%s\nmiimon=100", d.bondMode())
	case parentByMAC:
		t.line("[vlan]\nid=%d", d.ID)
	case d.parent != nil:
		t.line("[vlan]\nid=%d\nparent=%s", d.ID, d.parent.Name)
	}
	if d.bond != nil {
		return t
	}
	t.line("[ipv6]\nmethod=ignore\n[ipv4]")
	switch {
	case d.Peer.IsValid():
		t.line("method=manual\naddress1=%s\nroute1=%s", alone(d.Address.Addr()), alone(d.Peer))
	case d.Address.IsValid():
		t.line("method=manual\naddress1=%s", d.Address)
	default:
		t.line("method=disabled")
	}
	if d.gateway.IsValid() {
		t.line("gateway=%s", d.gateway)
	}
	return t
}
