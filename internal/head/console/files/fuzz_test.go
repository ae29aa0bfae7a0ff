package files

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"", "a/../../b", "/home/ann/x", "/home/anna", "caf\xe9", "\uef80\uefff", "a\x00", "\xee\xbe", "\ufffd\xc3"} {
		f.Add(seed)
	}
	const home = "/home/ann"
	d := desk.New(f.Context(), desk.Settings{Home: home})
	f.Fuzz(func(t *testing.T, path string) {
		if spelled := Spell(path); !utf8.ValidString(spelled) || unspell(spelled) != path {
			t.Fatalf("spelled as %q", spelled)
		}
		place, err := Resolve(d, path)
		if err != nil {
			return
		} else if !strings.HasPrefix(place+"/", home+"/") || place != filepath.Clean(place) {
			t.Fatalf("leads to %q", place)
		}
		relative, _ := Relative(d, place)
		if again, err := Resolve(d, relative); again != place {
			t.Fatalf("%q is named %q, which leads to %q: %v", place, relative, again, err)
		}
	})
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "a\r\nb\r\n", "a\rb", "a\r\nb\n", "\xef\xbb\xbf", "\xff\xfea\x00\r\x00\n\x00", "caf\xe9\x81",
		"\r\r\n", "\xfe\xff\xd8\x00", "\ufeff\ufeffé", "\xff\xfe", "\ufeff\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		text, form, _ := decode(content)
		if again, err := form.encode(text); err != nil || !utf8.ValidString(text) || !bytes.Equal(again, content) {
			t.Fatalf("as %v it is %q, and is saved as %q: %v", form, text, again, err)
		}
	})
}
