package fileset_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/fileset"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// enter moves a test into a folder of its own, with stamps of its own.
func enter(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	folder := t.TempDir()
	t.Chdir(folder)
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwX", folder).Run() })
}

func scan(t *testing.T, paths ...string) *fileset.Source {
	source := must(fileset.Scan(t.Context(), paths))
	source.Withdraw = func(int) {}
	return source
}

func begin(t *testing.T, source *fileset.Source, destination string) (*fileset.Installer, error) {
	listing := must(fileset.Decode(must(source.Encode())))
	place, err := listing.Resolve(destination, fileset.Survey(destination).Folder != "")
	if err != nil {
		return nil, err
	}
	return fileset.Install(t.Context(), listing, place)
}

func fetch(t *testing.T, to *fileset.Installer, from *swarm.Holder) error {
	return to.Holder.Fetch(t.Context(), func(ctx context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		go func() { _ = from.Serve(ctx, far) }()
		return near, nil
	})
}

func holderOf(source *fileset.Source) *swarm.Holder {
	return swarm.NewHolder(source.Pieces, source, nil)
}

func copyTo(t *testing.T, destination string, sources ...string) (tally fileset.Tally, bytes int64) {
	source := scan(t, sources...)
	in := must(begin(t, source, destination))
	defer in.Close()
	bytes = in.Holder.Progress().Left
	check(fetch(t, in, holderOf(source)))
	tally = in.Finish()
	tally.Failures.Add(source.Failures())
	return tally, bytes
}

// describe gives all that a copy must keep of each thing in a folder.
func describe(root string) map[string]string {
	all, firstNames := map[string]string{}, map[uint64]string{}
	check(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, root)
		if err != nil || name == "" {
			return err
		}
		all[name] = fmt.Sprint(info.Mode(), info.ModTime().UnixNano())
		if st := info.Sys().(*syscall.Stat_t); info.Mode().IsRegular() {
			if firstNames[st.Ino] == "" {
				firstNames[st.Ino] = name
			}
			all[name] += fmt.Sprintf(" %x %q", sha256.Sum256(must(os.ReadFile(path))), firstNames[st.Ino])
		} else if target, err := os.Readlink(path); err == nil {
			all[name] += " " + target
		}
		return nil
	}))
	return all
}

var oddNames = []string{"a", "-rf", "with space", "new\nline", "\xff\xfe", "ünï", "*", ".hidden", strings.Repeat("long", 63)}

// grow fills a folder. Equal names in two trees are both folders or both not.
func grow(random *rand.Rand, folder string, depth int, files *[]string) {
	check(os.Mkdir(folder, 0o700))
	for i, name := range oddNames {
		path := filepath.Join(folder, name)
		switch choice := random.IntN(9); {
		case choice < 2 || i < 2 && depth == 0:
			continue
		case i < 2:
			grow(random, path, depth-1, files)
		case choice == 2:
			check(os.Symlink([]string{"/etc", "..", "nowhere"}[random.IntN(3)], path))
		case choice == 3 && len(*files) > 0:
			check(os.Link((*files)[random.IntN(len(*files))], path))
		default:
			// Few contents, so that trees often agree.
			file, size := must(os.Create(path)), []int64{0, 5, swarm.BlockSize, 100_001, 1<<20 + 1}[random.IntN(5)]
			if random.IntN(2) == 0 {
				must(file.Write(make([]byte, size)))
			}
			check(file.Truncate(size))
			for _, at := range []int64{0, size / 2, size - 1} {
				if size > 0 && random.IntN(4) > 0 {
					must(file.WriteAt([]byte{'x'}, at))
				}
			}
			check(file.Close())
			check(unix.Chmod(path, []uint32{0o644, 0o400, 0o4750}[random.IntN(3)]))
			*files = append(*files, path)
		}
		when := unix.NsecToTimespec([]int64{0, -86400e9, 1e18 + 123456789}[random.IntN(3)])
		check(unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW))
	}
	check(unix.Chmod(folder, []uint32{0o755, 0o500, 0o1777}[random.IntN(3)]))
}

func TestAnyTreeArrivesOverAnyOther(t *testing.T) {
	enter(t)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		from, near, far := fmt.Sprint("from", seed), fmt.Sprint("near", seed), fmt.Sprint("far", seed)
		for _, folder := range []string{from, near, far} {
			grow(random, folder, 2, new([]string))
			check(os.Chmod(folder, 0o700))
		}
		want, source := describe(from), scan(t, from+"/.")
		before := map[string]map[string]string{near: describe(near), far: describe(far)}
		// The second copy is made of the first, while that is being made.
		first, second := must(begin(t, source, near)), must(begin(t, source, far))
		var copying sync.WaitGroup
		for in, holder := range map[*fileset.Installer]*swarm.Holder{first: holderOf(source), second: first.Holder} {
			copying.Go(func() {
				if err, tally := fetch(t, in, holder), in.Finish(); err != nil || tally.Failures.Count > 0 {
					t.Errorf("seed %d: %v %v", seed, err, tally)
				}
			})
		}
		copying.Wait()
		first.Close()
		second.Close()
		for folder, old := range before {
			got := describe(folder)
			maps.Copy(old, want)
			for name := range got {
				// Others keep all but the name of the first of their links.
				other, _, _ := strings.Cut(old[name], ` "`)
				if len(got) != len(old) || want[name] == "" && !strings.HasPrefix(got[name], other) {
					t.Fatalf("seed %d: %q in %s has come or changed", seed, name, folder)
				}
			}
			for name := range got {
				if want[name] == "" && !strings.HasPrefix(got[name], "d") {
					check(os.Chmod(filepath.Dir(folder+name), 0o700))
					check(os.Remove(folder + name))
				}
			}
			for name, is := range describe(folder) {
				if strings.HasPrefix(is, "d") {
					is = got[name]
				}
				if want[name] != "" && is != want[name] {
					t.Fatalf("seed %d: %q in %s is\n%s, want\n%s", seed, name, folder, is, want[name])
				}
			}
			if tally, bytes := copyTo(t, folder, from+"/."); tally.Written > 0 || bytes > 0 {
				t.Errorf("seed %d: a second copy did %+v", seed, tally)
			}
		}
	}
}

func TestPathsFollowCp(t *testing.T) {
	enter(t)
	const setUp = `mkdir -p "$0"; cd "$0"; mkdir -p dir/sub other/dir into; echo 1 >file; echo 2 >dir/sub/f; echo 3 >old
		ln -s dir link; ln -s into way; ln -s old alias; ln -s gone dangling`
	names := func(root string) string {
		find := exec.Command("sh", "-c", `find . -printf '%p %y %l\n' -type f -exec cat {} \; | sort`)
		find.Dir = root
		return string(must(find.Output()))
	}
	n := 0
	for _, sources := range []string{"file", "dir", "dir/", "dir/.", "dir/sub/..", "link", "link/", "file dir", "dir/. file", "file ./file"} {
		for _, destination := range []string{"into", "into/", "into/.", "new", "new/", "old", "old/", "way", "alias", "dangling", "no/new", "other"} {
			n++
			ours, theirs := fmt.Sprint("ours", n), fmt.Sprint("theirs", n)
			check(exec.Command("sh", "-ec", "for d; do (set -- $d; "+strings.ReplaceAll(setUp, "$0", "$1")+"); done", "sh", ours, theirs).Run())
			cp := exec.Command("cp", append([]string{"-r"}, append(strings.Fields(sources), destination)...)...)
			cp.Dir = theirs
			worked := cp.Run() == nil
			var paths []string
			for _, path := range strings.Fields(sources) {
				paths = append(paths, ours+"/"+path)
			}
			source := scan(t, paths...)
			in, err := begin(t, source, ours+"/"+destination)
			ok := err == nil && fetch(t, in, holderOf(source)) == nil && in.Finish().Failures.Count == 0
			if ok != worked || names(ours) != names(theirs) {
				t.Errorf("%s to %s: worked is %v, and for cp %v\n%s\n%s", sources, destination, ok, worked, names(ours), names(theirs))
			}
		}
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestAChangeIsSeenWhateverTheSizeAndTime(t *testing.T) {
	enter(t)
	usual := *fileset.Settling
	defer func() { *fileset.Settling = usual }()
	*fileset.Settling = 20 * time.Millisecond
	data, when := noise(5<<20), time.Unix(1e9, 0)
	write := func(path string, first byte) {
		data[0] = first
		check(os.WriteFile(path, data, 0o644))
		check(os.Chtimes(path, when, when))
		time.Sleep(50 * time.Millisecond) // so that it is stamped
	}
	write("source", 1)
	copyTo(t, "copy", "source")
	if stamps := must(filepath.Glob(os.TempDir() + "/huddle-stamps-*/*")); len(stamps) != 2 {
		t.Fatalf("the stamps are %v", stamps)
	}
	for i, path := range []string{"source", "copy"} {
		write(path, byte(2+i))
		if tally, _ := copyTo(t, "copy", "source"); tally.Written != 1 || must(os.ReadFile("copy"))[0] != 2 {
			t.Errorf("after a change to the %s: %+v", path, tally)
		}
	}
	for _, stamps := range must(filepath.Glob(os.TempDir() + "/huddle-stamps-*/*")) {
		torn := must(os.ReadFile(stamps))
		clear(torn[100:4000])
		check(os.WriteFile(stamps, torn, 0o600))
	}
	if tally, _ := copyTo(t, "copy", "source"); tally.Unchanged != 1 {
		t.Errorf("with damaged stamps: %+v", tally)
	}
}

func TestAWriteThroughAMemoryMapIsSeen(t *testing.T) {
	enter(t)
	check(os.WriteFile("source", noise(5<<20), 0o644))
	mapped := must(unix.Mmap(must(unix.Open("source", unix.O_RDWR, 0)), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED))
	for version := range byte(3) {
		mapped[0] = version
		time.Sleep(50 * time.Millisecond)
		if copyTo(t, "copy", "source"); must(os.ReadFile("copy"))[0] != version {
			t.Fatalf("version %d did not arrive", version)
		}
	}
}

func TestHolesStayHoles(t *testing.T) {
	enter(t)
	file := must(os.Create("sparse"))
	must(file.WriteAt([]byte("middle"), 5<<30))
	check(file.Truncate(9 << 30))
	check(os.WriteFile("solid", make([]byte, 1<<20), 0o644))
	check(os.Mkdir("copy", 0o755))
	_, sent := copyTo(t, "copy", "sparse", "solid")
	var sparse, solid unix.Stat_t
	check(unix.Stat("copy/sparse", &sparse))
	check(unix.Stat("copy/solid", &solid))
	middle := make([]byte, 6)
	must(must(os.Open("copy/sparse")).ReadAt(middle, 5<<30))
	if sent > swarm.MaxPiece || sparse.Size != 9<<30 || sparse.Blocks > 64 || solid.Blocks < 2048 || string(middle) != "middle" {
		t.Errorf("%d bytes were sent; the files have %d and %d blocks", sent, sparse.Blocks, solid.Blocks)
	}
}

func TestFilesThatTheKernelMakesUp(t *testing.T) {
	enter(t)
	for _, path := range []string{"/proc/version", "/sys/class/net/lo/mtu"} {
		if copyTo(t, "copy", path); !bytes.Equal(must(os.ReadFile("copy")), must(os.ReadFile(path))) {
			t.Errorf("%s arrived as %q", path, must(os.ReadFile("copy")))
		}
	}
}

func TestASourceThatChangesLeavesTheOldFile(t *testing.T) {
	for name, change := range map[string]func(*os.File){
		"grows":   func(f *os.File) { must(f.WriteAt([]byte("x"), 200_000)) },
		"shrinks": func(f *os.File) { check(f.Truncate(70_000)) },
		"goes":    func(f *os.File) { check(os.Remove(f.Name())) },
		"keeps its size and time": func(f *os.File) {
			when := must(f.Stat()).ModTime()
			must(f.WriteAt([]byte("xx"), 150_000))
			check(os.Chtimes(f.Name(), when, when))
		},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t)
			check(exec.Command("sh", "-c", "mkdir from to; echo old >to/a; echo new >from/b").Run())
			file := must(os.Create("from/a"))
			must(file.Write(noise(200_000)))
			source := scan(t, "from/.")
			in := must(begin(t, source, "to"))
			source.Withdraw = in.Withdraw
			change(file)
			if bad, ok := fetch(t, in, holderOf(source)).(*swarm.PieceError); ok && !source.Sound(bad.Index) { //nolint:errorlint // it is not wrapped
				check(fetch(t, in, holderOf(source)))
			}
			in.Finish()
			failures := source.Failures().Named
			if !slices.Equal(failures, []fileset.Failure{{"from/a", fileset.ErrChanged.Error()}}) ||
				string(must(os.ReadFile("to/a")))+string(must(os.ReadFile("to/b"))) != "old\nnew\n" || len(describe("to")) != 2 {
				t.Errorf("%v, leaving %v", failures, describe("to"))
			}
		})
	}
}

func TestCopiesIntoOneFolderAtOnce(t *testing.T) {
	enter(t)
	for seed := range uint64(10) {
		from, to := fmt.Sprint("from", seed), fmt.Sprint("to", seed)
		check(os.Mkdir(from, 0o755))
		check(os.Mkdir(to, 0o755))
		grow(rand.New(rand.NewPCG(seed, 2)), from+"/tree", 2, new([]string))
		check(exec.Command("chmod", "-R", "u+w", from).Run())
		source := scan(t, from+"/.")
		var copying sync.WaitGroup
		for _, in := range []*fileset.Installer{must(begin(t, source, to)), must(begin(t, source, to)), must(begin(t, source, to))} {
			copying.Go(func() {
				defer in.Close()
				if err, tally := fetch(t, in, holderOf(source)), in.Finish(); err != nil || tally.Failures.Count > 0 {
					t.Errorf("seed %d: %v %v", seed, err, tally)
				}
			})
		}
		if copying.Wait(); !maps.Equal(describe(from), describe(to)) {
			t.Errorf("seed %d:\n%q\n%q", seed, describe(from), describe(to))
		}
	}
}

// Each copy fills a new folder, and all but the first then merge theirs into it name by name.
func TestHardLinksSurviveCopiesAtOnce(t *testing.T) {
	enter(t)
	check(exec.Command("sh", "-ec", "mkdir -p from/tree; cd from/tree; for i in $(seq 20); do echo $i >a$i; ln a$i b$i; done").Run())
	source := scan(t, "from/.")
	for round := range 20 {
		to := fmt.Sprint("to", round)
		check(os.Mkdir(to, 0o755))
		copies := []*fileset.Installer{must(begin(t, source, to)), must(begin(t, source, to)), must(begin(t, source, to))}
		for _, in := range copies {
			check(fetch(t, in, holderOf(source)))
		}
		var finishing sync.WaitGroup
		for _, in := range copies {
			finishing.Go(func() {
				defer in.Close()
				if tally := in.Finish(); tally.Failures.Count > 0 || tally.Written != 40 {
					t.Error(tally)
				}
			})
		}
		if finishing.Wait(); !maps.Equal(describe("from"), describe(to)) {
			t.Fatalf("%q\n%q", describe("from"), describe(to))
		}
	}
}

// A hostile listing is a true one with some bytes changed, often to those of a path.
func TestNoListingWritesOutsideItsFolder(t *testing.T) {
	enter(t)
	check(exec.Command("sh", "-ec", `mkdir -p from/d/e from/f outside jail; echo secret >outside/a; cd from
		ln -s ../../outside c; ln -s ../../../outside/a d/b; : >d/a; : >d/e/aa; ln d/a f/a; chmod 6755 d/a; : >..a.`).Run())
	before, encoded := describe("outside"), must(scan(t, "from/.").Encode())
	random, accepted := rand.New(rand.NewPCG(3, 3)), 0
	for range 4000 {
		hostile := slices.Clone(encoded)
		for range 1 + random.IntN(3) {
			hostile[random.IntN(len(hostile))] = "./abcd\x00\x01\x02\x03\x04\xff"[random.IntN(12)]
		}
		listing, err := fileset.Decode(hostile)
		if err != nil || listing.Empty() {
			continue
		}
		accepted++
		check(os.Mkdir("jail/n1", 0o755))
		in := must(fileset.Install(t.Context(), listing, fileset.Place{Folder: "jail/n1", Untrusted: true}))
		in.Finish()
		in.Close()
		check(filepath.Walk("jail/n1", func(path string, info fs.FileInfo, _ error) error {
			if info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 && !info.IsDir() {
				t.Fatalf("%s is %v", path, info.Mode())
			}
			if info.IsDir() {
				return os.Chmod(path, 0o700)
			}
			return nil
		}))
		check(os.RemoveAll("jail/n1"))
		if len(describe("jail")) > 0 || len(must(os.ReadDir("."))) != 3 || !maps.Equal(before, describe("outside")) {
			t.Fatalf("%q got out", hostile)
		}
	}
	if accepted < 100 {
		t.Errorf("only %d listings were tried", accepted)
	}
}

func BenchmarkHardLinksDeepDown(b *testing.B) {
	b.Chdir(b.TempDir())
	folder := "source" + strings.Repeat("/x", 250)
	check(os.MkdirAll(folder, 0o755))
	check(os.WriteFile(folder+"/0", nil, 0o644))
	for i := range 1000 {
		check(os.Link(folder+"/0", fmt.Sprint(folder, "/", i+1)))
	}
	listing := must(fileset.Scan(b.Context(), []string{"source"})).Listing
	for i := 0; b.Loop(); i++ {
		in := must(fileset.Install(b.Context(), listing, fileset.Place{Folder: ".", Name: fmt.Sprint(i)}))
		if tally := in.Finish(); tally.Written != 1001 {
			b.Fatalf("%+v", tally)
		}
		in.Close()
	}
}
