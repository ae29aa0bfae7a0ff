package fleet

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/tree"
	"github.com/huddle-hpc/huddle/internal/words"
)

const (
	briskPause, shortPause, longestPause = 200 * time.Millisecond, time.Second, 5 * time.Minute
	// slowLogin is long, since a login that is given up only adds to a slow node's load.
	slowLogin = time.Minute
	// For so long a starting node may have no sshd, or one that does not let the head in.
	closedGrace, refusalGrace = 2 * time.Minute, 15 * time.Second
	// knockTime covers two ARP requests.
	knockTime = 1500 * time.Millisecond
)

// seek returns a login with what the node was then said to be, or nil once it is removed.
func (n *node) seek(again bool) (*tree.Hold, *config.Node) {
	began, due := time.Now(), time.Now()
	if again {
		due = due.Add(shortPause)
	}
	var seen board.Record
	var before *config.Node
	slow := false
	for n.ctx.Err() == nil {
		state, record := n.state(), n.fleet.Board.Get(n.name)
		described, starting := state.described, record.Stage == board.Starting
		if starting && !record.Since.Equal(seen.Since) || before != nil && (before.Address != described.Address || before.Image != described.Image) {
			began, due = time.Now(), time.Now()
		}
		seen, before = record, described
		asked := described.Image == "" && state.isAsked()
		if !asked && !n.await(due, described, record) {
			continue
		}
		tried := attempt{state.served.number, time.Now()}
		hold, err := n.logIn(described, record, asked, slow)
		if hold != nil {
			return hold, described
		}
		wasSlow := slow
		if slow = described.Image == "" && isSlow(err, tried.began); slow && !wasSlow {
			continue
		}
		if err != nil && n.ctx.Err() == nil {
			n.explain(described, record, err)
			n.conclude(tried, Result{State: Unreachable, Error: err.Error()})
		}
		pause := max(shortPause, time.Since(began)/8)
		if starting { // a try that was costly for the node is not repeated at once
			pause = max(briskPause, time.Since(record.Since)/64, min(time.Since(tried.began), 2*shortPause))
		} else if described.Image != "" && record.Stage != board.Lost {
			pause = max(shortPause, time.Since(began))
		}
		pause = min(pause, longestPause)
		due = time.Now().Add(pause - rand.N(pause/4))
	}
	return nil, nil
}

// isSlow says that a node took the connection, and then more than the usual time. Only such
// a one is given longer, so that neither apply nor other nodes wait long for those that are off.
func isSlow(err error, began time.Time) bool {
	return err != nil && time.Since(began) >= connect.DefaultTimeout && !errors.Is(err, connect.ErrConnecting)
}

// laneOf returns nil for a node that is known to be there.
func (n *node) laneOf(described *config.Node, record board.Record) lane {
	switch {
	case record.Stage == board.Starting:
		return nil
	case described.Image == "":
		return n.fleet.seekingOrdinary
	case record.Stage == board.Lost:
		return n.fleet.seekingLost
	}
	return n.fleet.seekingUnseen
}

// await waits for the time of a try and enters its lane, unless there is news first.
func (n *node) await(due time.Time, described *config.Node, record board.Record) bool {
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	if described.Image != "" && described.MAC == (config.MAC{}) && record.Stage == board.Unseen {
		timer.Stop() // there is no such machine yet
	}
	for turn := lane(nil); ; {
		select {
		case <-timer.C:
			if turn = n.laneOf(described, record); turn == nil {
				return true
			}
		case turn <- struct{}{}:
			return true
		case <-n.nudged:
			return false
		case <-n.ctx.Done():
			return false
		}
	}
}

// logIn leaves the lane that await entered. It returns nothing at all for a machine that is off.
func (n *node) logIn(described *config.Node, record board.Record, asked, slow bool) (*tree.Hold, error) {
	target := connect.Target{Host: n.name}
	if described.Image != "" {
		target.User, target.Timeout = "root", slowLogin
	} else if slow {
		target.Timeout = slowLogin
	}
	switch turn := n.laneOf(described, record); {
	case turn == nil || asked:
	case described.Image == "":
		defer turn.leave()
	default: // thousands that are off must not fill the tree's queue ahead of those that boot
		dialer := net.Dialer{Timeout: knockTime}
		conn, err := dialer.DialContext(n.ctx, "tcp", netip.AddrPortFrom(described.Address, 22).String())
		if turn.leave(); err != nil {
			return nil, nil //nolint:nilerr // that is no news
		}
		conn.Close()
	}
	return n.fleet.tree.HoldAnew(n.ctx, target)
}

// explain puts a failed login on the board, unless it was to be expected or the node has moved on.
func (n *node) explain(described *config.Node, seen board.Record, err error) {
	switch seen.Stage {
	case board.Starting:
		grace := refusalGrace
		if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH) {
			grace = closedGrace
		}
		if time.Since(seen.Since) < grace {
			return
		}
	case board.Lost, board.Unseen:
	default:
		if described.Image != "" {
			return
		}
	}
	n.fleet.Board.Update(n.name, func(r *board.Record) {
		if r.Since.Equal(seen.Since) {
			r.Trouble = "cannot log in: " + words.Line(err.Error())
		}
	})
}
