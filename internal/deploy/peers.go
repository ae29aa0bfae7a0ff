package deploy

import (
	"context"
	"net/netip"
)

// Peers says where one node gets the agent. It is a Claim, or a relay's line to one.
type Peers interface {
	// Turn waits until the node is to have the agent. With no offer, the caller sends it.
	Turn(ctx context.Context, need Need) (*Offer, error)
}

// A Need is what a node without the agent says about itself.
type Need struct {
	Arch     string
	CanFetch bool // and check the hash
}

// An Offer lets a node fetch the agent from another, once.
type Offer struct {
	From  netip.AddrPort
	Token string
	// Over is closed when the offer has been settled, or withdrawn for lack of progress.
	Over <-chan struct{} `json:"-"`
	// Settle tells what came of it, and returns when it is over.
	Settle func(Verdict) `json:"-"`
}

// A Verdict is what a node says of a fetch.
type Verdict string

// Any other verdict counts as void.
const (
	whole  Verdict = "whole"
	missed Verdict = "missed"
	void   Verdict = "void" // it says nothing about the peer, as when the disk is full
)
