package boot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

const (
	// connections is how many reads are under way at once.
	connections = 4
	// The kernel caches what it has read, so these only keep the pieces that two reads share,
	// and the hashes of 1 GiB.
	cachedImagePieces = 64
	cachedHashPieces  = 32
)

// Remote returns what OpenRemote needs, for another process. It holds no secret of the node's
// files, but opens all of the image, so it is for root alone. It has under 200 KB.
func (s *Session) Remote() []byte {
	text, _ := json.Marshal(s.ticket) // its types have no values that fail
	return text
}

// OpenRemote reads an image on demand. Reads are verified, may be concurrent, and wait for a head
// that is absent or lacks the version. Only wrong bytes make one fail.
func OpenRemote(remote []byte, say func(string)) (io.ReaderAt, error) {
	var t ticket
	if err := json.Unmarshal(remote, &t); err != nil {
		return nil, fmt.Errorf("the description of the shared image: %w", err)
	}
	source, idle := &source{t, newWaiter(t.Line, say)}, make(chan io.ReadWriteCloser, connections)
	// An error would harm a running system for good, while the head may yet be put right.
	source.waiter.stubborn = true
	for range connections {
		idle <- nil
	}
	loader := func(ofHashes bool) func(int64, [][]byte) error {
		return func(offset int64, into [][]byte) error {
			conn, err := source.read(context.Background(), <-idle, Span{OfHashes: ofHashes, Offset: offset}, into...)
			idle <- conn
			return err
		}
	}
	hashes := newCache(t.Index.Size, cachedHashPieces, bytes.NewReader(t.Index.Hashes), loader(true))
	return remoteImage{newCache(t.Size, cachedImagePieces, hashes, loader(false)), t.Line}, nil
}

type remoteImage struct {
	*cache
	line Line
}

func (r remoteImage) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.cache.ReadAt(p, offset)
	if errors.As(err, new(*swarm.PieceError)) {
		err = fmt.Errorf("version %d of image %s is corrupt: %w", r.line.Version, r.line.Image, err)
	}
	return n, err
}
