package spool

import (
	"crypto/sha256"
	"fmt"
	"io"
)

// A Buffer is a growing run of bytes in a Store. It is not safe for concurrent use.
type Buffer struct {
	store  *Store
	blocks []*block
	tail   []byte
	size   int64
}

// NewBuffer returns an empty buffer.
func (s *Store) NewBuffer() *Buffer { return &Buffer{store: s} }

// Len returns the number of bytes held.
func (b *Buffer) Len() int64 { return b.size }

// Write appends p. It fails at a limit or when the disk is full.
func (b *Buffer) Write(p []byte) (written int, err error) {
	if b.size+int64(len(p)) > MaxBuffer {
		return 0, fmt.Errorf("more than %d GiB would have to be held", MaxBuffer>>30)
	}
	for written < len(p) {
		if len(b.tail) == blockSize {
			if err := b.storeTail(); err != nil {
				return written, err
			}
		}
		n := min(len(p)-written, blockSize-len(b.tail))
		b.tail = append(b.tail, p[written:written+n]...)
		b.size += int64(n)
		written += n
	}
	return written, nil
}

func (b *Buffer) storeTail() error {
	stored, err := b.store.put(b.tail)
	if err == nil {
		b.blocks, b.tail = append(b.blocks, stored), b.tail[:0]
	}
	return err
}

// Seal ends the writing, and returns a key that is equal for equal contents.
func (b *Buffer) Seal() Key {
	hash := sha256.New()
	for _, stored := range b.blocks {
		hash.Write(stored.key[:])
	}
	last := sha256.Sum256(b.tail)
	hash.Write(last[:])
	// A short tail would waste a block of the file; one that cannot be stored just stays.
	if len(b.tail) > 256 && b.storeTail() == nil {
		b.tail = nil
	}
	return Key(hash.Sum(nil))
}

// ReadAt implements io.ReaderAt.
func (b *Buffer) ReadAt(p []byte, offset int64) (read int, err error) {
	for read < len(p) && err == nil {
		at, n := offset+int64(read), 0
		switch index := at / blockSize; {
		case at >= b.size:
			err = io.EOF
		case index < int64(len(b.blocks)):
			n, err = b.store.read(b.blocks[index], p[read:], at%blockSize)
		default:
			n = copy(p[read:], b.tail[at%blockSize:])
		}
		read += n
	}
	return read, err
}

// Reader reads the buffer from its start.
func (b *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

// WriteTo writes all of the buffer to w, and keeps it.
func (b *Buffer) WriteTo(w io.Writer) (int64, error) {
	if len(b.blocks) > 0 {
		return io.CopyBuffer(w, b.Reader(), make([]byte, min(b.size, blockSize)))
	}
	n, err := w.Write(b.tail)
	return int64(n), err
}

// Reset empties the buffer for new use.
func (b *Buffer) Reset() {
	if len(b.blocks) > 0 {
		b.store.release(b.blocks)
	}
	b.blocks, b.tail, b.size = nil, b.tail[:0], 0
}
