// Package transfer copies files between the root and the nodes.
//
// In a put, the list of files and then their data go from node to node through package
// swarm. The tree carries the token, orders and reports, and the data itself for a node
// that no peer can serve. A get is the same the other way round, from each node to the root.
//
// A copy that is stopped leaves the files that were whole, and nothing else.
package transfer

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/huddle-hpc/huddle/internal/fileset"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// The names of the services.
const (
	PutName = "put"
	GetName = "get"
)

const (
	kindStart link.Kind = iota
	kindStop
	kindTally // the node's last word
	kindComplaint
	kindListed // the node has the whole listing, or has sent it

	// In a tunnel.
	kindDial
	kindData

	// In a put, from the root.
	kindOrder
	kindGo
	kindWithdraw
	// In a put, from the node.
	kindHello
	kindWants
	kindReport

	// In a get, from the node.
	kindListing
	kindTooMuch
)

// directSize is the least that travels between the root and a node on a port of its own.
// That is faster than through sshd, but takes time to give up where it cannot be reached.
const directSize = 4 << 20

// dialBriefly is for such a port, since a firewall before it is common and the tree will do.
func dialBriefly(ctx context.Context, network *swarm.Network, peer swarm.Peer) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, 700*time.Millisecond)
	defer cancel()
	return network.Dial(ctx, peer)
}

// A Summary is what became of a copy on one node.
type Summary struct {
	fileset.Tally
	// Bytes of the files' data reached their destination, as they were sent.
	Bytes int64
}

func (s Summary) outcome() service.Outcome {
	if s.Failures.Count == 0 {
		return service.Outcome{Started: true}
	}
	err := fmt.Errorf("%d files were not copied", s.Failures.Count)
	if named := s.Failures.Named; len(named) > 0 {
		if err = fmt.Errorf("%s: %s", named[0].Path, named[0].Cause); s.Failures.Count > 1 {
			err = fmt.Errorf("%w (and %d more)", err, s.Failures.Count-1)
		}
	}
	return service.Outcome{Started: true, Err: service.Failure{Err: err}}
}

func failedAt(path string, err error) (s Summary) {
	s.Failures.Add(fileset.Failed(path, err))
	return s
}

// limit ends ctx after a time, unless that is zero.
func limit(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, service.TimedOut(timeout))
}
