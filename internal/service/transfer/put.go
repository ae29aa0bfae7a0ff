package transfer

import (
	"context"
	"encoding/binary"
	"net/netip"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/address"
	"github.com/huddle-hpc/huddle/internal/fileset"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// PutOptions describe a put.
type PutOptions struct {
	Sources     []string
	Destination string
	Network     string
	// Nodes is how many calls of To or Skip will come, and Width how many at once.
	Nodes, Width int
	Timeout      time.Duration
	Meter        *Meter
}

// A Put is the root's side, for all nodes. It must be closed.
type Put struct {
	PutOptions
	token      swarm.Token
	network    *swarm.Network
	conductors [stages]*swarm.Conductor
	turns      turns
	cancel     context.CancelFunc

	// These are set when scanned is closed.
	scanned chan struct{}
	source  *fileset.Source
	scanErr error
	holders [stages]*swarm.Holder
	sizes   [stages]int64
	listing []byte // its pieces, encoded

	mu          sync.Mutex
	withdrawn   []int
	withdrawing chan struct{} // closed when there is more
	origins     map[netip.Addr]netip.AddrPort
	unreachable bool // a node could not reach the root's port
}

// NewPut begins to read the sources, while the nodes are being reached.
func NewPut(options PutOptions) *Put {
	p := &Put{
		PutOptions: options, token: swarm.NewToken(), scanned: make(chan struct{}),
		withdrawing: make(chan struct{}), origins: map[netip.Addr]netip.AddrPort{},
	}
	p.network = swarm.NewNetwork(p.token)
	for s := range p.conductors {
		p.conductors[s] = swarm.NewConductor(p.Nodes, p.Width)
	}
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(p.scanned)
		p.scanErr = p.scan(ctx)
	}()
	return p
}

func (p *Put) scan(ctx context.Context) (err error) {
	if p.source, err = fileset.Scan(ctx, p.Sources); err != nil {
		return err
	}
	p.source.Withdraw = p.withdraw
	encoded, err := p.source.Encode()
	if err != nil {
		return err
	}
	pieces, memory := swarm.Cut(encoded)
	p.holders = [stages]*swarm.Holder{swarm.NewHolder(pieces, memory, nil), swarm.NewHolder(p.source.Pieces, p.source, nil)}
	p.sizes = [stages]int64{int64(len(encoded)), p.source.Size()}
	for s := range stages {
		p.network.Offer(peerID(originRank, s), p.holders[s])
	}
	p.turns = turns{
		makesFolder: p.source.IsOneFolder(), patience: 4 * p.conductors[stageFiles].ReportInterval(), places: map[string]*place{},
	}
	p.Meter.expect(p.sizes[stageFiles])
	p.listing, err = binary.Append(nil, binary.LittleEndian, pieces)
	return err
}

// Skip says that a node was not reached.
func (p *Put) Skip() {
	for _, conductor := range p.conductors {
		conductor.Skip()
	}
}

// Close must follow the last node. It does not wait for a read that hangs.
func (p *Put) Close() {
	p.cancel()
	for _, conductor := range p.conductors {
		conductor.Close()
	}
	go p.network.Close()
}

func (p *Put) withdraw(piece int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.withdrawn = append(p.withdrawn, piece)
	close(p.withdrawing)
	p.withdrawing = make(chan struct{})
}

// withdrawnSince returns as many as fit a message.
func (p *Put) withdrawnSince(count int) (pieces []int, more <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.withdrawn[count:min(count+10_000, len(p.withdrawn))], p.withdrawing
}

// origin returns where the root listens for a node, or nil.
func (p *Put) origin(node netip.Addr, s stage) *swarm.Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unreachable || !node.IsValid() {
		return nil
	}
	own, err := address.Toward(node)
	if p.Network != "" {
		own, err = address.Pick(p.Network)
	}
	if _, listening := p.origins[own]; err == nil && !listening {
		p.origins[own], err = p.network.Listen(own)
	}
	if p.unreachable = err != nil; p.unreachable {
		return nil
	}
	return &swarm.Peer{Address: p.origins[own], ID: peerID(originRank, s)}
}

func (p *Put) giveUpOrigin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreachable = true
}
