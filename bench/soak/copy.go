package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A version is all that a copy must keep of a file or a symbolic link.
type version struct {
	hash     [sha256.Size]byte
	mode     fs.FileMode
	modified int64
}

// A picture has the version of each file under a folder.
type picture map[string]version

// look leaves out what a copy has not given its name yet, which it may still be removing.
func look(folder string) picture {
	p := picture{}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(name, ".huddle-") {
			if v, err := versionOf(filepath.Join(folder, name), entry); err == nil {
				p[name] = v
			}
		}
		return nil
	})
	return p
}

func versionOf(path string, entry fs.DirEntry) (version, error) {
	if entry.Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		return version{hash: sha256.Sum256([]byte(target)), mode: fs.ModeSymlink}, err
	}
	file, err := os.Open(path) // once, since a copy that was stopped may yet replace it
	if err != nil {
		return version{}, err
	}
	defer file.Close()
	info, hash := must(file.Stat()), sha256.New()
	must(file.WriteTo(hash))
	return version{[sha256.Size]byte(hash.Sum(nil)), info.Mode(), info.ModTime().UnixNano()}, nil
}

// judgeCopy is given all that was ever copied to a folder, the latest last. Whatever the
// state, each file there must be whole.
func judgeCopy(state string, found picture, sent []picture) error {
	for name, v := range found {
		if !slices.ContainsFunc(sent, func(p picture) bool { return p[name] == v }) {
			return unless(false, "%s is like no file that was sent", name)
		}
	}
	return cmp.Or(
		unless(state != "failed" && state != "timeout", "it had no cause to be"),
		unless(state != "ok" || maps.Equal(found, sent[len(sent)-1]), "files are missing or old"),
		unless(state != "unreachable" || len(sent) > 1 || len(found) == 0, "files arrived"))
}

// puts are a client's copies of a folder that changes to one destination.
type puts struct {
	destination string
	sent        []picture
}

func (c *client) put(j job) {
	source := "source-" + c.name
	if c.puts.sent == nil || c.IntN(4) == 0 {
		for _, node := range c.nodes {
			if c.puts.sent != nil {
				_ = os.RemoveAll(node.path(c.puts.destination)) // a node that is cut off may still write
			}
		}
		check(os.RemoveAll(c.head.path(source)))
		c.puts = puts{destination: "in/" + j.id}
	}
	scribble(c.Rand, c.head.path(source), c.IntN(4) == 0)
	c.puts.sent = append(c.puts.sent, look(c.head.path(source)))
	c.carryOut(j, "put", nil, []string{source + "/.", c.puts.destination}, func(node *host, r record) error {
		return judgeCopy(r.State, look(node.path(c.puts.destination)), c.puts.sent)
	})
}

func (c *client) get(j job) {
	folder := "got/" + j.id
	c.carryOut(j, "get", nil, []string{"out/.", folder}, func(node *host, r record) error {
		return judgeCopy(r.State, look(c.head.path(folder, node.name)), []picture{look(node.path("out"))})
	})
	check(os.RemoveAll(c.head.path(folder)))
}

// scribble makes or changes some files in a folder. A large one takes the ways of bulk data.
func scribble(random *rand.Rand, folder string, large bool) {
	write := func(name string, size int) {
		path := filepath.Join(folder, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		data := lines(random, size)
		switch random.IntN(3) {
		case 0:
			_, _ = rand.NewChaCha8(sha256.Sum256(data)).Read(data) // it does not compress
		case 1:
			clear(data[size/3 : size/3*2])
		}
		check(os.WriteFile(path, data, []fs.FileMode{0o644, 0o755}[random.IntN(2)]))
	}
	for range 1 + random.IntN(12) {
		write(fmt.Sprintf("d%d/f%d", random.IntN(4), random.IntN(8)), random.IntN(1<<random.IntN(19)))
	}
	if large {
		write("large", 1<<20+random.IntN(6<<20))
	}
	_ = os.Remove(folder + "/link") // there may be none
	check(os.Symlink(fmt.Sprint("d", random.IntN(4)), folder+"/link"))
}

// makeFolder makes one that the lab's user can write to.
func makeFolder(path string) {
	check(os.Mkdir(path, 0))
	check(os.Chmod(path, 0o777))
}
