package admit

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
)

const imageSize = 4<<20 + 77

func damage(path string, offset int64) {
	file := must(os.OpenFile(path, os.O_RDWR, 0))
	defer file.Close()
	one := make([]byte, 1)
	must(file.ReadAt(one, offset))
	must(file.WriteAt([]byte{^one[0]}, offset))
}

// halfway returns once some nodes have half of the image, of which the head has sent one copy.
func (h *head) halfway(count int) (downloads []download) {
	h.allowance.Store(imageSize / 2)
	for i := range count {
		downloads = append(downloads, h.fetch(h.join(fmt.Sprint("n", i+2))))
		h.awaitSize(downloads[i], imageSize/2-boot.PieceSize)
	}
	return downloads
}

func TestNodesServeEachOtherAndMayDie(t *testing.T) {
	content := noise(1, imageSize)
	h := newHead(t, content)
	downloads := h.halfway(5)
	downloads[0].cancel()
	downloads[2].cancel()
	h.allowance.Store(1 << 40)
	for _, i := range []int{1, 3, 4} {
		h.expectImage(downloads[i], content)
	}
	expectError(t, downloads[0].wait(), "canceled")
}

func TestARestartOnlyPausesAFetch(t *testing.T) {
	content := noise(1, imageSize)
	h := newHead(t, content)
	downloads := h.halfway(3)
	h.stop()
	h.awaitSaid("waiting for the head")
	h.allowance.Store(1 << 40)
	h.start()
	for _, d := range downloads {
		h.expectImage(d, content)
	}
}

func TestARebuildLeavesEachItsVersion(t *testing.T) {
	old, fresh := noise(1, imageSize), noise(2, imageSize)
	h := newHead(t, old)
	downloads, late := h.halfway(2), h.join("n8")
	h.build("default", fresh)
	check(h.Images.Remove(t.Context(), "default", 1, true))
	newer := h.fetch(h.join("n9"))
	h.allowance.Store(1 << 40)
	h.expectImage(newer, fresh)
	for _, d := range append(downloads, h.fetch(late)) {
		h.expectImage(d, old)
	}
}

func TestACorruptImageNeverBoots(t *testing.T) {
	for name, harm := range map[string]func(root, manifest string){
		"first byte":  func(root, _ string) { damage(root, 0) },
		"last byte":   func(root, _ string) { damage(root, imageSize-1) },
		"cut short":   func(root, _ string) { check(os.Truncate(root, imageSize-1)) },
		"gone":        func(root, _ string) { check(os.Remove(root)) },
		"a hash":      func(_, manifest string) { damage(manifest, 1000) },
		"no manifest": func(_, manifest string) { check(os.Truncate(manifest, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHead(t, noise(1, imageSize))
			harm(h.current().Root(), h.current().Manifest())
			var nodes sync.WaitGroup
			for _, node := range []string{"n2", "n3", "n4", "small"} {
				nodes.Go(func() {
					s, err := boot.Join(t.Context(), h.line(node), h.say)
					if err == nil && !s.Plan.Shared {
						err = h.fetch(s).wait()
						s.Finish(t.Context(), err)
					}
					const cause = "version 1 of image default is corrupt"
					if r := h.Board.Get(node); err == nil || !strings.Contains(err.Error(), cause) || r.Stage != board.Image || !strings.Contains(r.Trouble, cause) {
						t.Errorf("%s says %v, and the board %+v", node, err, r)
					}
				})
			}
			nodes.Wait()
		})
	}
}

func TestAMendedImageBootsAgain(t *testing.T) {
	content := noise(1, imageSize)
	h := newHead(t, content)
	damage(h.current().Root(), 5)
	expectError(t, h.fetch(h.join("n2")).wait(), "piece 0 does not match")
	damage(h.current().Root(), 5)
	h.expectImage(h.fetch(h.join("n3")), content)
}

func TestANodeWithNoRoomSaysSo(t *testing.T) {
	h := newHead(t, noise(1, imageSize))
	full := must(os.OpenFile("/dev/full", os.O_RDWR, 0))
	defer full.Close()
	expectError(t, h.join("n2").Fetch(t.Context(), full), "no space left")
}

func (h *head) share() io.ReaderAt {
	s := h.join("small")
	s.Finish(context.Background(), nil)
	return must(boot.OpenRemote(s.Remote(), h.say))
}

func TestSharedReadsAreRightThroughRestarts(t *testing.T) {
	content := noise(1, 40<<20+77) // its hashes take two pieces
	h := newHead(t, content)
	remote := h.share()
	var heap [4]uint64
	for round := range heap {
		var readers sync.WaitGroup
		for reader := range 8 {
			readers.Go(func() {
				random, buffer := rand.New(rand.NewPCG(uint64(round), uint64(reader/2))), make([]byte, 600<<10)
				for range 30 {
					offset := random.IntN(len(content))
					got, want := buffer[:random.IntN(len(buffer))], content[offset:]
					n, err := remote.ReadAt(got, int64(offset))
					if !bytes.Equal(got[:n], want[:min(len(want), len(got))]) || (err != nil) != (n < len(got)) {
						t.Errorf("%d bytes at %d: %d, %v", len(got), offset, n, err)
					}
				}
			})
		}
		h.restart()
		readers.Wait()
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools take two
		runtime.ReadMemStats(&stats)
		heap[round] = stats.HeapAlloc
	}
	if heap[3] > heap[0]+4<<20 {
		t.Errorf("memory grows: %v", heap)
	}
	if n, err := remote.ReadAt(make([]byte, 100), int64(len(content)-10)); n != 10 || err != io.EOF { //nolint:errorlint // it must be the plain one
		t.Errorf("across the end: %d, %v", n, err)
	}
}

func TestASharedRootGivesErrorsAndNeverWrongBytes(t *testing.T) {
	content := noise(1, imageSize)
	h := newHead(t, content)
	remote, got := h.share(), make([]byte, 4096)
	damage(h.current().Root(), 3*boot.PieceSize)
	_, err := remote.ReadAt(got, 3*boot.PieceSize+8192)
	expectError(t, err, "version 1 of image default is corrupt: piece 3")
	must(remote.ReadAt(got, 2*boot.PieceSize))
	damage(h.current().Root(), 3*boot.PieceSize)
	if must(remote.ReadAt(got, 3*boot.PieceSize)); !bytes.HasPrefix(content[3*boot.PieceSize:], got) {
		t.Error("the mended piece is wrong")
	}

	// A head that has mislaid the version is waited for.
	root := h.current().Root()
	h.stop()
	check(os.Rename(root, root+".away"))
	h.start()
	read := background(func() error { _, err := remote.ReadAt(got, 1<<20); return err })
	h.awaitSaid("unreadable")
	check(os.Rename(root+".away", root))
	check(read())
}

func TestATokenOpensOneVersion(t *testing.T) {
	h := newHead(t, noise(1, imageSize))
	s := h.join("small")
	h.build("default", noise(1, imageSize))
	var ticket map[string]any
	check(json.Unmarshal(s.Remote(), &ticket))
	ticket["Line"].(map[string]any)["Version"] = 2
	before := h.sent.Load()
	refused := make(chan string)
	remote := must(boot.OpenRemote(must(json.Marshal(ticket)), func(cause string) {
		refused <- cause
		runtime.Goexit() // it would wait for ever
	}))
	go func() { _, _ = remote.ReadAt(make([]byte, 1), 0) }()
	if cause := <-refused; !strings.Contains(cause, "not the one") || h.sent.Load()-before > 1024 {
		t.Errorf("%s, after %d bytes", cause, h.sent.Load()-before)
	}
}

// The image is a hole between two ends, and its manifest is written by hand, to spare the disk.
func TestImagesOver4GB(t *testing.T) {
	const size, count = 5 << 30, 5 << 30 / boot.PieceSize
	h, last := newHead(t, nil), noise(1, boot.PieceSize)
	root := must(os.OpenFile(h.current().Root(), os.O_RDWR, 0))
	defer root.Close()
	must(root.WriteAt(last, size-boot.PieceSize))
	hole, end := boot.Sum(make([]byte, boot.PieceSize)), boot.Sum(last)
	manifest := slices.Concat(binary.BigEndian.AppendUint64([]byte("huddle manifest 1\n"), size), bytes.Repeat(hole[:], count-1), end[:])
	seal := boot.Sum(manifest)
	check(os.WriteFile(h.current().Manifest(), append(manifest, seal[:]...), 0o600))

	s := h.join("n2")
	remote, got, before := must(boot.OpenRemote(s.Remote(), h.say)), make([]byte, 1000), h.sent.Load()
	if must(remote.ReadAt(got, size-1000)); !bytes.HasSuffix(last, got) || s.Plan.ImageSize != size {
		t.Error("its end is wrong")
	}
	if cost := h.sent.Load() - before; cost > 3*boot.PieceSize {
		t.Errorf("one read took %d bytes", cost)
	}
}
