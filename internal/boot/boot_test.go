package boot

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestLines(t *testing.T) {
	line := Line{
		Head: netip.MustParseAddrPort("10.0.0.1:9871"), HeadKey: "a-b_c", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 0xab},
		Address: netip.MustParsePrefix("10.0.1.1/16"), Image: "rocky-9.4", Version: 12, Settings: "0f",
	}
	if got, err := ParseLine("initrd=x huddle.version=1 a=\"b c\" " + line.String() + " quiet\n"); err != nil || !reflect.DeepEqual(got, line) {
		t.Errorf("got %v, %v", got, err)
	}
	for word := range strings.FieldsSeq(line.String()) {
		name, _, _ := strings.Cut(word, "=")
		if _, err := ParseLine(strings.Replace(line.String(), word, "", 1)); err == nil || !strings.Contains(err.Error(), "lacks "+name) {
			t.Errorf("without %s: %v", name, err)
		}
	}
	if _, err := ParseLine(line.String() + " huddle.address=10.0.1.1"); err == nil || !strings.Contains(err.Error(), "huddle.address") {
		t.Errorf("with a bad address: %v", err)
	}
}

func TestKernelArgs(t *testing.T) {
	got := KernelArgs(`a  b="c init=d" "e=f g" h=i"j k"` + "\tl= -- init=m\n")
	if want := []string{"a", "b=c init=d", "e=f g", `h=i"j k"`, "l="}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func FuzzLine(f *testing.F) {
	const ours = "huddle.head=10.0.0.1:9871 huddle.key=k huddle.mac=02:00:00:00:00:01 huddle.address=10.0.1.1/16 huddle.image=i huddle.version=1 huddle.settings=s"
	f.Add(ours)
	f.Add(`a="b huddle.image=c" -- huddle.version=2`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, hidden := range []string{" -- " + text, ` a="` + strings.ReplaceAll(text, `"`, "") + `"`} {
			if line, err := ParseLine(ours + hidden); err != nil || line.String() != ours {
				t.Errorf("after %q it is %v, %v", hidden, line, err)
			}
		}
		if line, err := ParseLine(text); err == nil && !strings.Contains(text, `"`) {
			if again, err := ParseLine(line.String()); err != nil || !reflect.DeepEqual(again, line) {
				t.Errorf("%v became %v, %v", line, again, err)
			}
		}
	})
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func manifestOf(t *testing.T, data []byte) []byte {
	file, err := os.Create(filepath.Join(t.TempDir(), "image"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var stored bytes.Buffer
	if _, err = file.Write(data); err == nil {
		err = WriteManifest(&stored, file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return stored.Bytes()
}

func TestManifests(t *testing.T) {
	for _, size := range []int{0, 1, PieceSize - 1, PieceSize, PieceSize + 1, 3 * PieceSize} {
		data := noise(size)
		stored := manifestOf(t, data)
		m, err := ParseManifest(stored)
		if err != nil || m.Size != int64(size) {
			t.Fatalf("%d bytes: %d, %v", size, m.Size, err)
		}
		for i := range m.Count() {
			sound := m.Check(bytes.NewReader(data), i)
			if data[i*PieceSize]++; sound != nil || m.Check(bytes.NewReader(data), i) == nil {
				t.Errorf("piece %d of %d bytes is misjudged", i, size)
			}
		}
		for i := range stored {
			flipped := slices.Clone(stored)
			flipped[i] ^= 1
			for _, damaged := range [][]byte{flipped, stored[:i]} {
				if _, err := ParseManifest(damaged); err == nil {
					t.Errorf("damage at %d goes unnoticed", i)
				}
			}
		}
	}
	newer := bytes.Replace(manifestOf(t, nil), []byte("manifest 1"), []byte("manifest 2"), 1)
	if _, err := ParseManifest(newer); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer one: %v", err)
	}
}

func TestTheCacheLoadsAPieceOnceAndForgivesOneMishap(t *testing.T) {
	data := noise(100*PieceSize + 5)
	m, _ := describe(bytes.NewReader(data), int64(len(data)))
	loaded, mishaps := 0, 1
	c := newCache(m.Size, 10, bytes.NewReader(m.Hashes), func(offset int64, into [][]byte) error {
		for _, buffer := range into {
			n := copy(buffer, data[offset:])
			if loaded, offset = loaded+n, offset+int64(n); mishaps > 0 {
				mishaps--
				buffer[0]++
			}
		}
		return nil
	})
	var got bytes.Buffer
	_, err := io.CopyBuffer(struct{ io.Writer }{&got}, io.NewSectionReader(c, 0, m.Size), make([]byte, 50_000))
	if err != nil || !bytes.Equal(got.Bytes(), data) || loaded != len(data)+PieceSize || len(c.pieces) != 10 {
		t.Errorf("%v, with %d bytes loaded and %d pieces kept", err, loaded, len(c.pieces))
	}
}
