package spool

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func fill(t *testing.T, store *Store, data []byte, random *rand.Rand) *Buffer {
	t.Helper()
	b := store.NewBuffer()
	for len(data) > 0 {
		n, err := b.Write(data[:1+random.IntN(min(len(data), 3*blockSize))])
		if err != nil {
			t.Fatal(err)
		}
		data = data[n:]
	}
	return b
}

func TestBuffersHoldWhatWasWritten(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	var store Store
	defer store.Close()
	random, keys := rand.New(rand.NewPCG(1, 1)), map[Key]bool{}
	for _, size := range []int{0, 1, 300, blockSize - 1, blockSize, blockSize + 1, 2 * blockSize, 2*memoryBudget + 5} {
		data := noise(1, size)
		first, second := fill(t, &store, data, random), fill(t, &store, data, random)
		key := first.Seal()
		if key != second.Seal() || keys[key] {
			t.Errorf("size %d: equal keys must mean equal contents, and the reverse", size)
		}
		keys[key] = true
		first.Reset()
		var got bytes.Buffer
		if _, err := second.WriteTo(&got); err != nil || !bytes.Equal(got.Bytes(), data) {
			t.Errorf("size %d: wrong contents, %v", size, err)
		}
		second.Reset()
	}
	if store.fileSize > memoryBudget+2*blockSize || store.inMemory != 0 || len(store.blocks) != 0 {
		t.Errorf("file of %d bytes; left over: %d bytes, %d blocks", store.fileSize, store.inMemory, len(store.blocks))
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Error("the file has a name")
	}
}

func TestNoRoomIsAnError(t *testing.T) {
	t.Setenv("TMPDIR", "/nowhere")
	var store Store
	if _, err := store.NewBuffer().Write(noise(1, 2*memoryBudget)); err == nil || !strings.Contains(err.Error(), "/nowhere") {
		t.Error(err)
	}
	nearlyFull := &Buffer{store: &store, size: MaxBuffer}
	if _, err := nearlyFull.Write([]byte{0}); err == nil || !strings.Contains(err.Error(), "4 GiB") {
		t.Error(err)
	}
}

func TestTeeGivesEveryReaderTheWhole(t *testing.T) {
	var store Store
	defer store.Close()
	data := noise(2, 3<<20)
	tee := store.NewTee(iotest.DataErrReader(bytes.NewReader(data)), 9)
	read := func() {
		r := tee.Reader()
		defer r.Close()
		if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes, %v", len(got), err)
		}
	}
	var together sync.WaitGroup
	for range 7 {
		together.Go(read)
	}
	tee.Reader().Close()
	together.Wait()
	read()
}

func TestTeeWaitsForASlowReaderButNotForAnIdleOne(t *testing.T) {
	for _, idle := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var store Store
			defer store.Close()
			const size = 2 * maxLead
			tee := store.NewTee(io.LimitReader(rand.NewChaCha8([32]byte{}), size), 2)
			fast, slow := tee.Reader(), tee.Reader()
			var reading sync.WaitGroup
			reading.Go(func() {
				if n, err := io.Copy(io.Discard, fast); n != size || err != nil {
					t.Errorf("%d bytes, %v", n, err)
				}
			})
			if idle {
				reading.Wait()
			}
			for total := int64(0); total < size; total += segmentSize {
				if _, err := io.CopyN(io.Discard, slow, segmentSize); err != nil {
					t.Fatal(err)
				}
				time.Sleep(maxIdle / 2)
			}
			reading.Wait()
			if !idle && store.fileSize > maxLead {
				t.Errorf("file of %d bytes", store.fileSize)
			}
		})
	}
}

func TestTeePassesOnAFailure(t *testing.T) {
	var store Store
	broken := errors.New("bad sector")
	got, err := io.ReadAll(store.NewTee(io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(broken)), 1).Reader())
	if string(got) != "ab" || !errors.Is(err, broken) {
		t.Errorf("%q, %v", got, err)
	}
}
