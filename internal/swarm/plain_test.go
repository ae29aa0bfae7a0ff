package swarm_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"net"
	"net/netip"
	"testing"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

func TestAPlainNetworkServesOnlyItsOwn(t *testing.T) {
	data, token := bytes.Repeat([]byte("packed"), 50_000), swarm.NewToken()
	pieces, store := swarm.Cut(data)
	source := swarm.NewPlainNetwork(token)
	defer source.Close()
	source.Offer(0, swarm.NewPackedHolder(pieces, sha256.Sum256, store, nil))
	address, err := source.Listen(netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}

	// This one has got a peer's port, and passes on what it is told there.
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer relay.Close()
	go func() {
		if near, err := relay.Accept(); err == nil {
			defer near.Close()
			if far, err := net.Dial("tcp", address.String()); err == nil {
				defer far.Close()
				go func() { _, _ = io.Copy(far, near) }()
				_, _ = io.Copy(near, far)
			}
		}
	}()

	for name, c := range map[string]struct {
		token swarm.Token
		at    netip.AddrPort
		gets  bool
	}{
		"a member":   {token, address, true},
		"a stranger": {swarm.NewToken(), address, false},
		"a relay":    {token, netip.MustParseAddrPort(relay.Addr().String()), false},
	} {
		network, room := swarm.NewPlainNetwork(c.token), swarm.Room(pieces)
		holder := swarm.NewHolder(pieces, room, func(int) bool { return true })
		err := holder.Fetch(t.Context(), func(ctx context.Context) (io.ReadWriteCloser, error) {
			return network.Dial(ctx, swarm.Peer{Address: c.at})
		})
		network.Close()
		wire := holder.Progress().Wire
		if c.gets && (!bytes.Equal(room.Data, data) || wire != int64(len(data))) || !c.gets && (err == nil || wire > 0) {
			t.Errorf("%s got %d bytes: %v", name, wire, err)
		}
	}
}
