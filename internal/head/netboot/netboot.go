// Package netboot takes a machine from its firmware to its kernel: DHCP gives it its
// address, TFTP gives it iPXE, and HTTP gives iPXE a script, the kernel and the initrd.
// Nothing here is secret.
//
// Any user of a node can make TFTP and HTTP requests, but only root and the firmware can
// send from DHCP's client port. So only DHCP begins a boot on the board, and the other
// two merely advance one that has begun.
package netboot

import (
	"net/netip"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
)

// The standard ports.
const (
	DHCPPort   = 67
	clientPort = 68
	TFTPPort   = 69
)

// A Server answers firmware and iPXE.
type Server struct {
	// Served returns the configuration of the moment.
	Served func() *config.Cluster
	Images image.Store
	Board  *board.Board
	// Loaders are the folders in which iPXE is looked for. The first is the head's own.
	Loaders []string
	// Line returns Huddle's part of a node's kernel line.
	Line func(*config.Node, *image.Version) boot.Line
	// Unknown hears of a machine that is no node and asks to boot. It must not block, and
	// may call answer once the machine has become one.
	Unknown func(mac config.MAC, firmware string, answer func())
}

// booted returns the node at an address, if it is one that the head boots.
func (s *Server) booted(address netip.Addr) *config.Node {
	if n := s.Served().ByAddress(address); n != nil && n.Image != "" {
		return n
	}
	return nil
}

// advance notes a step of a boot that has begun and is not yet admitted.
func (s *Server) advance(n *config.Node, stage board.Stage, trouble string) {
	sitesDHCP := s.Served().Head.Off[config.DHCP]
	s.Board.Update(n.Name, func(r *board.Record) {
		switch r.Stage {
		case board.Address, board.Loader:
		case board.Script, board.Kernel:
			if stage == board.Loader { // the end of a transfer may be noticed late
				return
			}
		case board.Unseen:
			if !sitesDHCP {
				return
			}
		default:
			return
		}
		r.Stage, r.Trouble = stage, trouble
	})
}
