package swarm_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A script is a peer that says its bytes, whatever it hears.
type script struct {
	io.Reader
	heard bytes.Buffer
}

func (s *script) Write(p []byte) (int, error) { return s.heard.Write(p) }
func (s *script) Close() error                { return nil }

// samples make three blocks, of which one is worth compressing.
var samples = []string{"one", "two", strings.Repeat("three", swarm.BlockSize/5), "four", "five"}

func sampleHolder(wants func(int) bool) (*swarm.Holder, *shelf) {
	var pieces []swarm.Piece
	store := &shelf{}
	for i, text := range samples {
		if pieces = append(pieces, swarm.Piece{Size: int32(len(text)), Hash: sha256.Sum256([]byte(text))}); !wants(i) {
			store.pieces.Store(i, []byte(text))
		}
	}
	return swarm.NewHolder(pieces, store, wants), store
}

func answer(tb testing.TB, source *swarm.Holder, request byte) []byte {
	follower := &script{Reader: bytes.NewReader([]byte{request})}
	if err := source.Serve(tb.Context(), follower); err != nil {
		tb.Fatal(err)
	}
	return follower.heard.Bytes()
}

// fetchOnce returns a holder that asked for some pieces and was told the frames.
func fetchOnce(t *testing.T, request byte, frames []byte) (*swarm.Holder, error) {
	holder, store := sampleHolder(func(i int) bool { return request>>i&1 == 1 })
	source := &script{Reader: bytes.NewReader(frames)}
	err := holder.Fetch(t.Context(), func(context.Context) (io.ReadWriteCloser, error) { return source, nil })
	var left int64
	for i, want := range samples {
		if got, held := store.pieces.Load(i); !held {
			left += int64(len(want))
		} else if string(got.([]byte)) != want {
			t.Fatalf("piece %d was stored as %.20q", i, got)
		}
	}
	if holder.Progress().Left != left || (err == nil) != (left == 0) {
		t.Fatalf("%d bytes are left, but it says %d and %v", left, holder.Progress().Left, err)
	}
	return holder, err
}

func FuzzNoFrameStoresOrPassesOnWrongBytes(f *testing.F) {
	origin, _ := sampleHolder(func(int) bool { return false })
	for _, request := range []byte{0b11111, 0b10010, 0b00100, 0xff} {
		f.Add(request, answer(f, origin, request))
	}
	f.Add(byte(1), []byte{2, 2, 2})
	f.Fuzz(func(t *testing.T, request byte, frames []byte) {
		holder, _ := fetchOnce(t, request, frames)
		for i := range samples {
			if holder.Progress().Left > 0 && request>>i&1 == 1 {
				holder.Drop(i, i+1) // or it would wait for them
			}
		}
		_, err := fetchOnce(t, request, answer(t, holder, request))
		if bad, lacks := errors.AsType[*swarm.PieceError](err); err != nil && (!lacks || bad.Wrong) {
			t.Fatalf("its follower fails: %v", err)
		}
	})
}
