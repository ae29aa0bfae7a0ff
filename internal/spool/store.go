// Package spool holds bytes that cannot be passed on yet.
//
// Buffers share a Store, which keeps blocks in memory up to a budget and beyond
// that in one private, unlinked file. Equal blocks are kept once, so the equal
// output of a thousand nodes takes the room of one.
package spool

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"
)

const (
	blockSize    = 64 << 10
	memoryBudget = 8 << 20

	// MaxBuffer is the most that one Buffer holds.
	MaxBuffer = 4 << 30
	// MaxFile is the most that a Store writes to its file.
	MaxFile = 8 << 30
)

// A Key identifies content.
type Key [sha256.Size]byte

type block struct {
	key    Key
	data   []byte // nil if it is in the file
	offset int64
	size   int32
	users  int32
}

// A Store is safe for concurrent use. The zero Store is ready.
type Store struct {
	mu       sync.Mutex
	blocks   map[Key]*block
	inMemory int
	file     *os.File
	fileSize int64
	vacant   []int64
}

func (s *Store) put(data []byte) (*block, error) {
	key := Key(sha256.Sum256(data))
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.blocks[key]
	if b == nil {
		b = &block{key: key, size: int32(len(data))}
		if s.inMemory+len(data) <= memoryBudget {
			b.data = bytes.Clone(data)
			s.inMemory += len(data)
		} else if err := s.spill(b, data); err != nil {
			return nil, err
		}
		if s.blocks == nil {
			s.blocks = map[Key]*block{}
		}
		s.blocks[key] = b
	}
	b.users++
	return b, nil
}

func (s *Store) spill(b *block, data []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "huddle-spool-"); err != nil {
			return fmt.Errorf("holding it in %s: %w", os.TempDir(), errors.Unwrap(err))
		}
		_ = os.Remove(s.file.Name())
	}
	if len(s.vacant) == 0 {
		if s.fileSize >= MaxFile {
			return fmt.Errorf("more than %d GiB would have to be held for all nodes", MaxFile>>30)
		}
		s.vacant = append(s.vacant, s.fileSize)
		s.fileSize += blockSize
	}
	last := len(s.vacant) - 1
	b.offset = s.vacant[last]
	if _, err := s.file.WriteAt(data, b.offset); err != nil {
		return fmt.Errorf("holding it in %s: %w", os.TempDir(), errors.Unwrap(err))
	}
	s.vacant = s.vacant[:last]
	return nil
}

func (s *Store) read(b *block, p []byte, offset int64) (int, error) {
	p = p[:min(int64(len(p)), int64(b.size)-offset)]
	if b.data != nil {
		return copy(p, b.data[offset:]), nil
	}
	return s.file.ReadAt(p, b.offset+offset)
}

func (s *Store) release(blocks []*block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range blocks {
		if b.users--; b.users > 0 {
			continue
		}
		delete(s.blocks, b.key)
		if s.inMemory -= len(b.data); b.data == nil {
			s.vacant = append(s.vacant, b.offset)
		}
	}
}

// Close frees the file. The Store's buffers must not be used afterwards.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		s.file.Close()
	}
}
