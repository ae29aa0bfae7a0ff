// Package admit is the head's end of package boot: it admits booting nodes, signs their
// host keys, and gives them their files and their image.
//
// A node is known by its address. It is heard only from a privileged port, and a boot is
// admitted only when the one before it is gone. Until that is settled, nothing that a
// caller says reaches the board.
package admit

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/listen"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// maxConnections from one address leave room for those of boots that vanished.
const maxConnections = 32

// A Server answers initrds.
type Server struct {
	// Served returns the configuration of the moment.
	Served func() *render.Renderer
	Images image.Store
	Keys   *keys.Keys
	Board  *board.Board

	quiet time.Duration // in place of quietPeriod

	connections listen.Quota
	mu          sync.Mutex
	deliveries  map[versionName]*delivery
}

// Line returns what a node needs on its kernel's command line to be admitted.
func (s *Server) Line(n *config.Node, v *image.Version) boot.Line {
	head := n.Cluster.Head.Address
	return boot.Line{
		Head: netip.AddrPortFrom(head.Addr(), boot.AdmitPort), HeadKey: s.Keys.HeadKey,
		MAC: n.MAC[:], Address: netip.PrefixFrom(n.Address, head.Bits()),
		Image: v.Image, Version: v.Number, Settings: Settings(n),
	}
}

// Settings stands for those of a node's values that only a boot takes up.
func Settings(n *config.Node) string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %t %q %q %s", n.Image, n.Shared, n.Overlay, n.KernelArgs, n.Address))
	return fmt.Sprintf("%x", hash[:8])
}

// Serve answers until ctx ends. Then it closes the listener and all connections, and returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	secure, err := swarm.PinnedTLS(s.Keys.Boot, func(ed25519.PublicKey) error { return nil })
	if err != nil {
		return err
	}
	var handlers sync.WaitGroup
	defer handlers.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(serving, func() { listener.Close() })
	for {
		switch conn, err := listen.Accept(listener); {
		case err == nil:
			handlers.Go(func() { s.answer(serving, conn, secure) })
		case ctx.Err() != nil:
			return nil
		default:
			return err
		}
	}
}

func (s *Server) answer(ctx context.Context, raw net.Conn, secure *tls.Config) {
	defer raw.Close()
	from, err := netip.ParseAddrPort(raw.RemoteAddr().String())
	if err != nil || from.Port() >= boot.PrivilegedPorts {
		return
	}
	release := s.connections.Take(from.Addr(), maxConnections)
	if release == nil {
		return
	}
	defer release()
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	patience := time.AfterFunc(boot.Silence, func() { raw.Close() })
	defer patience.Stop()
	conn := peeked{raw, bufio.NewReaderSize(raw, 512)}
	first, err := conn.in.Peek(1)
	if err != nil {
		return
	}
	if first[0] == boot.PiecesMark {
		if call, err := boot.ReadPiecesCall(conn); err == nil && patience.Stop() {
			s.servePieces(ctx, conn, call)
		}
	} else if conn := tls.Server(conn, secure); conn.HandshakeContext(ctx) == nil && patience.Stop() {
		key := conn.ConnectionState().PeerCertificates[0].PublicKey.(ed25519.PublicKey)
		(&caller{Server: s, address: from.Addr(), key: boot.KeyName(key)}).serve(conn)
	}
}

type peeked struct {
	net.Conn
	in *bufio.Reader
}

func (c peeked) Read(p []byte) (int, error) { return c.in.Read(p) }
