package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/link"
)

const (
	sshPort = 22
	// quietPeriod is longer than sshd takes to be restarted or upgraded.
	quietPeriod  = 20 * time.Second
	knockEvery   = 500 * time.Millisecond
	knockTimeout = 4 * time.Second
)

// awaitGone returns nil if no earlier boot of a node can still be running. An initrd
// refuses connections to ssh's port. So does a system whose sshd is down for a moment,
// so without a further sign of a new boot the port must stay closed for a while.
func (s *Server) awaitGone(stream *link.Stream, n *config.Node, earlier board.Record) error {
	if err := knock(stream.Context(), n); err != nil || !mayStillRun(earlier) {
		return err
	}
	quiet := cmp.Or(s.quiet, quietPeriod)
	if err := stream.Send(boot.KindWait, fmt.Appendf(nil, "it did not see this boot begin, and takes %v to make sure that the last has ended", quiet)); err != nil {
		return err
	}
	for began := time.Now(); time.Since(began) < quiet; {
		time.Sleep(min(knockEvery, quiet))
		if err := knock(stream.Context(), n); err != nil {
			return err
		}
	}
	return nil
}

// mayStillRun is true if a boot was admitted, and only DHCP would have set the stage back since.
func mayStillRun(r board.Record) bool {
	return slices.Contains([]board.Stage{board.Image, board.Starting, board.Ready, board.Lost}, r.Stage)
}

// isBeginning is true between a boot's first request and its admission.
func isBeginning(r board.Record) bool { return r.Stage != board.Unseen && !mayStillRun(r) }

// knock returns nil if the node refuses a connection to ssh's port.
func knock(ctx context.Context, n *config.Node) error {
	conn, err := (&net.Dialer{Timeout: knockTimeout}).DialContext(ctx, "tcp", netip.AddrPortFrom(n.Address, sshPort).String())
	switch {
	case err == nil:
		conn.Close()
		return stillRunning(n)
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil
	}
	return fmt.Errorf("it cannot tell whether %s is running: %w", n.Name, err)
}

func stillRunning(n *config.Node) error {
	return fmt.Errorf("a system is running at the address of %s", n.Name)
}
