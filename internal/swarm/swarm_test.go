package swarm_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A shelf is a Store for pieces of any sizes.
type shelf struct{ pieces sync.Map }

func (s *shelf) WritePiece(i int, data []byte) error {
	if _, had := s.pieces.Swap(i, bytes.Clone(data)); had {
		panic("a piece was written twice")
	}
	return nil
}

func (s *shelf) Open() swarm.Reader { return s }
func (s *shelf) Close()             {}

func (s *shelf) ReadPiece(i int, into []byte) error {
	data, held := s.pieces.Load(i)
	if !held {
		return io.EOF
	}
	copy(into, data.([]byte))
	return nil
}

type dialer = func(context.Context) (io.ReadWriteCloser, error)

func piped(source *swarm.Holder) dialer {
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_ = source.Serve(ctx, far)
		}()
		return near, nil
	}
}

func TestEachHolderGetsJustWhatItLacks(t *testing.T) {
	for seed := range byte(30) {
		source := rand.NewChaCha8([32]byte{seed})
		random := rand.New(source)
		var pieces []swarm.Piece
		var contents [][]byte
		origin := &shelf{}
		for i := range random.IntN(300) {
			data := make([]byte, 1+random.IntN([]int{20, 5000, 70_000}[random.IntN(3)]))
			_, _ = source.Read(data[:random.IntN(len(data))]) // the rest can be compressed
			pieces, contents = append(pieces, swarm.Piece{Size: int32(len(data)), Hash: sha256.Sum256(data)}), append(contents, data)
			origin.pieces.Store(i, data)
		}
		previous := swarm.NewHolder(pieces, origin, nil)
		var fetching sync.WaitGroup
		for range 4 {
			store, share := &shelf{}, random.IntN(4)
			holder, dial := swarm.NewHolder(pieces, store, func(i int) bool {
				has := random.IntN(4) < share
				if has {
					store.pieces.Store(i, contents[i])
				}
				return !has
			}), piped(previous)
			wanted := holder.Progress().Left
			fetching.Go(func() {
				if err := holder.Fetch(t.Context(), dial); err != nil || holder.Progress().Wire > wanted {
					t.Errorf("seed %d: %v; %d bytes came for %d", seed, err, holder.Progress().Wire, wanted)
				}
				for i, want := range contents {
					if got, held := store.pieces.Load(i); !held || !bytes.Equal(got.([]byte), want) {
						t.Errorf("seed %d: piece %d is wrong", seed, i)
					}
				}
			})
			previous = holder
		}
		fetching.Wait()
	}
}

func fetchAll(t *testing.T, pieces []swarm.Piece, dial dialer) (swarm.Memory, *swarm.Holder, error) {
	room := swarm.Room(pieces)
	holder := swarm.NewHolder(pieces, room, func(int) bool { return true })
	return room, holder, holder.Fetch(t.Context(), dial)
}

func TestWrongBytesAreNeverStored(t *testing.T) {
	data := bytes.Repeat([]byte("some text "), 20_000)
	pieces, store := swarm.Cut(data)
	data[2*swarm.BlockSize+5] = '!'
	room, holder, err := fetchAll(t, pieces, piped(swarm.NewHolder(pieces, store, nil)))
	if bad, ok := errors.AsType[*swarm.PieceError](err); !ok || *bad != (swarm.PieceError{Index: 2, Wrong: true}) {
		t.Errorf("the error is %v", err)
	}
	if bytes.Contains(room.Data, []byte("!")) || holder.Progress().Position != 2 {
		t.Errorf("the holder is at %+v", holder.Progress())
	}
	if wire := holder.Progress().Wire; wire > swarm.BlockSize/10 {
		t.Errorf("text was not compressed: %d bytes came", wire)
	}
}

func TestOnlyTheTokenAdmitsAndNothingIsInClear(t *testing.T) {
	data := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	pieces, store := swarm.Cut(data)
	token, loopback := swarm.NewToken(), netip.MustParseAddr("127.0.0.1")
	server := swarm.NewNetwork(token)
	defer server.Close()
	server.Offer(7, swarm.NewHolder(pieces, store, nil))
	address, err := server.Listen(loopback)
	if err != nil {
		t.Fatal(err)
	}
	fetch := func(token swarm.Token, peer swarm.Peer) ([]byte, error) {
		client := swarm.NewNetwork(token)
		defer client.Close()
		room, _, err := fetchAll(t, pieces, func(ctx context.Context) (io.ReadWriteCloser, error) { return client.Dial(ctx, peer) })
		return room.Data, err
	}
	if _, err := fetch(swarm.NewToken(), swarm.Peer{Address: address, ID: 7}); err == nil {
		t.Error("another token was admitted")
	}
	if _, err := fetch(token, swarm.Peer{Address: address, ID: 8}); err == nil {
		t.Error("another holder answered")
	}

	tap, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
	if err != nil {
		t.Fatal(err)
	}
	defer tap.Close()
	heard := make(chan []byte)
	go func() {
		near, _ := tap.Accept()
		far, _ := net.Dial("tcp", address.String())
		defer near.Close()
		defer far.Close()
		go func() { _, _ = io.Copy(far, near) }()
		all, _ := io.ReadAll(io.TeeReader(far, near))
		heard <- all
	}()
	got, err := fetch(token, swarm.Peer{Address: tap.Addr().(*net.TCPAddr).AddrPort(), ID: 7})
	if all := <-heard; err != nil || !bytes.Equal(got, data) || len(all) < len(data) || bytes.Contains(all, data[5000:5016]) {
		t.Errorf("%v; %d bytes passed", err, len(all))
	}
}
