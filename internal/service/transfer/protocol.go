package transfer

import (
	"net/netip"
	"time"

	"github.com/huddle-hpc/huddle/internal/fileset"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A put has two stages, each with a swarm of its own.
type stage uint8

const (
	stageListing stage = iota
	stageFiles
	stages
)

// originRank stands for the root in a peer's id.
const originRank = -1

func peerID(rank int, s stage) uint32 { return uint32(rank-originRank)*uint32(stages) + uint32(s) }

// Paths are bytes, since JSON would force strings into UTF-8.

type putStart struct {
	Destination []byte
	Listing     []byte // its pieces: each a size and a hash
	Token       swarm.Token
	Rank        int
	Network     string
	Peers       bool // whether it needs to listen
	Interval    time.Duration
}

type hello struct {
	Address netip.AddrPort // without a port if it does not listen
	Site    fileset.Site
}

type order struct {
	swarm.Order
	Stage stage
	// Origin is where the root listens. Without it, the root is reached over the tree.
	Origin *swarm.Peer
}

type permission struct{ IsFolder bool }

type complaint struct {
	Stage  stage
	Serial int
	Piece  int // that the source got wrong or lacked; -1 if it failed otherwise
	Cause  string
}

type reports [stages]swarm.Report

type ending struct {
	Summary
	Stopped bool
	Refusal string // why it could not take part
}

type getStart struct {
	Sources [][]byte
	Token   swarm.Token
	Network string
}

func decode[T any](m link.Message, use func(T) error) error {
	var value T
	if err := m.Decode(&value); err != nil {
		return err
	}
	return use(value)
}
