package netboot

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/pin/tftp/v3"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/listen"
)

const (
	// transfersEach leaves room for requests that firmware repeats or abandons. Each holds its
	// place for some 15 s, and firmware gives up the boot if it is refused.
	transfersEach = 16
	// largestBlock fills a plain Ethernet frame: firmware may not take more, whatever the head's MTU.
	largestBlock = 1468
)

// ServeTFTP gives iPXE to nodes, and nothing else to anyone, until ctx ends.
func (s *Server) ServeTFTP(ctx context.Context, conn *net.UDPConn) error {
	var quota listen.Quota
	server := tftp.NewServer(func(name string, to io.ReaderFrom) error {
		remote := to.(tftp.OutgoingTransfer).RemoteAddr()
		n := s.booted(listen.Peer(remote.String()))
		if n == nil {
			return errors.New("this is no node's address")
		}
		release := quota.Take(n.Address, transfersEach)
		if release == nil {
			return errors.New("too many transfers at once")
		}
		defer release()
		// Some firmware ends the name with 0xff.
		file, err := s.openLoader(strings.Trim(strings.ToValidUTF8(name, ""), "/"))
		if err != nil {
			return errors.New("no such file")
		}
		defer file.Close()
		if _, err = to.ReadFrom(file); err == nil {
			s.advance(n, board.Loader, "")
		}
		return err
	}, nil)
	server.SetTimeout(2 * time.Second)
	server.SetBlockSize(largestBlock)
	defer conn.Close()
	// Shutdown ends Serve at once, but itself waits for the slowest transfer.
	defer context.AfterFunc(ctx, server.Shutdown)()
	context.AfterFunc(ctx, func() { conn.Close() })
	return server.Serve(conn)
}
