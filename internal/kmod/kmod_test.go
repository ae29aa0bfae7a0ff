package kmod

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

var kernel = map[string]string{
	"modules.dep": `kernel/net/big-card.ko.xz: kernel/lib/libcrc32c.ko.xz kernel/net/core.ko.xz
kernel/net/core.ko.xz:
kernel/lib/libcrc32c.ko.xz:
kernel/crypto/crc32c-intel.ko.zst:
kernel/crypto/crc32c_generic.ko.gz:
kernel/net/stick.ko: kernel/net/core.ko.xz
kernel/net/late.ko: kernel/net/stick.ko
kernel/sound/beep.ko:
`,
	"modules.alias": `# Aliases extracted from modules themselves.
alias pci:v00008086d000010D3sv*sd*bc*sc*i* big_card
alias usb:v0BDAp8153d0[1-3]* stick
alias of:N*T*Cmaker,a-stick* stick
alias crypto-crc32c crc32c_intel
alias crc32c crc32c_intel
alias crc32c crc32c_generic
alias pci:v00001234* beep
`,
	"modules.softdep": "softdep libcrc32c pre: crc32c\nsoftdep stick beep\nsoftdep stick pre: absent post: late\n",
	"modules.builtin": "kernel/drivers/block/built-in.ko\n",
}

func read(t interface{ Fatal(...any) }, files map[string]string) *Index {
	ix, err := Read(func(name string) ([]byte, error) {
		if text, ok := files[name]; ok {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	})
	if err != nil {
		t.Fatal(err)
	}
	return ix
}

func TestLookup(t *testing.T) {
	ix := read(t, kernel)
	for name, want := range map[string]string{
		"pci:v00008086d000010D3sv00008086sd00000000bc02sc00i00": "big_card",
		"pci:v00008086d000010D4sv00008086sd00000000bc02sc00i00": "",
		"usb:v0BDAp8153d0200dc00":                               "stick",
		"usb:v0BDAp8153d0400dc00":                               "",
		"of:Na/bT(null)Cmaker,a-stick":                          "stick",
		"big-card":                                              "big_card",
		"crypto_crc32c":                                         "crc32c_intel",
		"crc32c":                                                "crc32c_intel crc32c_generic",
		"pci:":                                                  "",
		"":                                                      "",
	} {
		if got := strings.Join(ix.Lookup(name), " "); got != want {
			t.Errorf("%q leads to %q, not %q", name, got, want)
		}
	}
}

// FuzzTables checks that a node finds in what is packed for a name all that the head found.
func FuzzTables(f *testing.F) {
	f.Add(kernel["modules.dep"], kernel["modules.alias"]+kernel["modules.softdep"], "usb:v0BDAp8153d0200dc00")
	f.Add("a.ko: b.ko\nb.ko: a.ko c.ko\n", "alias [ a\nalias * b\nblacklist \\\na\n", "x")
	f.Fuzz(func(t *testing.T, dep, settings, name string) {
		if !utf8.ValidString(dep + " " + settings) { // JSON would mend it
			return
		}
		ix := read(t, map[string]string{"modules.dep": dep, "modules.alias": settings})
		order := ix.Order(ix.Lookup(name)...)
		if sorted := slices.Sorted(slices.Values(order)); len(slices.Compact(sorted)) != len(order) {
			t.Errorf("a module is twice in %q", order)
		}
		packed, err := ix.Only(ix.Lookup(name)...).Encode()
		if err != nil {
			t.Fatal(err)
		}
		part, err := decode(packed)
		if err != nil {
			t.Fatal(err)
		}
		if got := part.Order(part.Lookup(name)...); !slices.Equal(got, order) {
			t.Errorf("the node loads %q, not %q", got, order)
		}
	})
}

func TestAnyModuleComesAfterWhatItNeeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 12).Draw(t, "count")
		var dep strings.Builder
		for i := range count {
			fmt.Fprintf(&dep, "\nm%d.ko:", i)
			for j := range i {
				if rapid.Bool().Draw(t, "needs") {
					fmt.Fprintf(&dep, " m%d.ko", j)
				}
			}
		}
		name := fmt.Sprint("m", rapid.IntRange(0, count-1).Draw(t, "wanted"))
		ix := read(t, map[string]string{"modules.dep": dep.String()}).Only(name)
		order := ix.Order(name)
		if len(order) != len(ix.Modules) || order[len(order)-1] != name {
			t.Fatalf("the order for %s is %v", name, order)
		}
		for i, name := range order {
			for _, needed := range ix.Modules[name].Needs {
				if !slices.Contains(order[:i], needed) {
					t.Fatalf("%s lacks %s in %v", name, needed, order)
				}
			}
		}
	})
}

func put(t *testing.T, path string, data []byte) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
}

// loader returns one for modules that hold their own names, and what it has inserted.
func loader(t *testing.T, ix *Index, failures map[string]error) (*Loader, *[]string) {
	root := t.TempDir()
	index, _ := ix.Encode()
	put(t, filepath.Join(root, IndexPath), index)
	encoder, _ := zstd.NewWriter(nil)
	for name := range ix.Modules {
		put(t, filepath.Join(root, ModuleDir, name), encoder.EncodeAll([]byte(name), nil))
	}
	l, err := NewLoader(root)
	if err != nil {
		t.Fatal(err)
	}
	var inserted []string
	l.Insert = func(module []byte, options string) error {
		inserted = append(inserted, strings.TrimSpace(string(module)+" "+options))
		return failures[string(module)]
	}
	return l, &inserted
}

func TestLoad(t *testing.T) {
	ix := read(t, kernel)
	ix.Configure("options big-card a=1 \\\n b=2\n# options core c=3\nblacklist crc32c_generic\ninstall core /bin/true\noptions\n")
	l, inserted := loader(t, ix, map[string]error{"crc32c_intel": unix.ENODEV, "stick": unix.EEXIST})
	l.ConfigureFromKernel([]string{"quiet", "big-card.c=x core.y", "huddle.mac=1", "modprobe.blacklist=beep,other"})
	put(t, l.root+"/sys/module/libcrc32c/initstate", nil)
	if err := errors.Join(l.Load("big-card"), l.Load("stick"), l.Load("stick"), l.Load("built_in")); err != nil {
		t.Fatal(err)
	}
	if want := []string{"crc32c_intel", "core", `big_card a=1 b=2 "c=x core.y"`, "stick", "late"}; !slices.Equal(*inserted, want) {
		t.Errorf("inserted %q", *inserted)
	}
	if found := l.Lookup("pci:v00001234"); found != nil {
		t.Errorf("a blacklisted module was found: %v", found)
	}
}

func TestAFailureNamesItsCause(t *testing.T) {
	l, _ := loader(t, read(t, kernel), map[string]error{"core": unix.EKEYREJECTED, "stick": unix.ENOENT})
	if err := l.Load("stick"); !errors.Is(err, unix.EKEYREJECTED) || !strings.Contains(err.Error(), "module core") {
		t.Errorf("the error is %v", err)
	}
	if err := l.Load("nbd"); err == nil || !strings.Contains(err.Error(), "has no module nbd") {
		t.Errorf("the error is %v", err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	if _, err := decode([]byte(`{"Version":2,"Modules":"other"}`)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("the error is %v", err)
	}
}
