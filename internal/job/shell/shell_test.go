package shell

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestVariablesOfALine(t *testing.T) {
	for _, c := range []struct{ line, sets, uses string }{
		{`rm -rf $a/* "${b}" ${c%/} ${d[0]}`, "", "a b c d"},
		{`echo ${a:-none} ${b:?}`, "", ""},
		{`a=1; export b=$a && echo $b`, "a b", ""},
		{`a=$a/sub`, "a", "a"},
		{`a=1 rm -r $a/`, "a", "a"},
		{"for a in $b\ndo read -r c; echo $a $c; done", "a c", "b"},
	} {
		if got := read(c.line); !slices.Equal(got.sets, strings.Fields(c.sets)) || !slices.Equal(got.uses, strings.Fields(c.uses)) {
			t.Errorf("%s: sets %q and uses %q", c.line, got.sets, got.uses)
		}
	}
}

func TestLinesThatAreSafeAnywhere(t *testing.T) {
	for want, lines := range map[bool][]string{
		true:  {"pwd", " cd ", "cd /a/b", `cd "/a b"`, "cd ~/a", "cd $HOME/a", "cd /scratch/$USER"},
		false: {"cd a", "cd ..", "cd -", "cd $a", "cd $HOMEWORK", "cd ~-", "cd ~+/a", "cd /; rm *", "cd /$(rm *)", "cd /`rm *`", "cd /\nrm *", "cd / >a", "pwd >a", "cdrom"},
	} {
		for _, line := range lines {
			if read(line).safeAnywhere != want {
				t.Errorf("%q: want %v", line, want)
			}
		}
	}
}

func TestAHereDocumentSaysWhatEndsIt(t *testing.T) {
	for line, want := range map[string]string{"cat <<'E O'\na": "E O", "if a; then cat <<-E\nb": "E", "cat <<E\nE\nif a": "", "cat <<A <<B\nA\nb": "B"} {
		if got, is := errors.AsType[Unfinished](Check(line)); !is || got.Until != want {
			t.Errorf("%q waits for %q: %v", line, got.Until, is)
		}
	}
}

func TestCheck(t *testing.T) {
	for shell, path := range map[string]string{"bash": os.Getenv("PATH"), "sh": t.TempDir()} {
		t.Setenv("PATH", path)
		for _, line := range []string{"if a; then", "echo 'a", `echo "a`, `a \`, "a |", "a &&", "f() {", "echo $(a", "echo `a", "cat <<E\nb", "case a in"} {
			if err := Check(line); !errors.As(err, new(Unfinished)) {
				t.Errorf("%s: %q: %v", shell, line, err)
			}
		}
		for _, line := range []string{`a \\`, "cat <<E\nb\nE", "echo $((1 << 2))", "a # it's", "a &"} {
			if err := Check(line); err != nil {
				t.Errorf("%s: %q: %v", shell, line, err)
			}
		}
		for _, line := range []string{"fi", "echo )", "a | | b"} {
			if err := Check(line); err == nil || !strings.Contains(err.Error(), "yntax error") {
				t.Errorf("%s: %q: %v", shell, line, err)
			}
		}
	}
}

func TestHistory(t *testing.T) {
	const header = "huddle history 1\n"
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	path := filepath.Join(os.Getenv("XDG_STATE_HOME"), "huddle/history")
	open := func() *History {
		h, err := OpenHistory()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(h.Close)
		return h
	}
	holds := func(want string) {
		t.Helper()
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("the file holds %.100q, want %.100q: %v", got, want, err)
		}
	}
	one, two := open(), open()
	for _, line := range []string{"a", "a", "", " secret", "b"} {
		one.Remember(line)
	}
	two.Remember("c")
	holds(header + "a\nb\nc\n")
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Error(info, err)
	}

	var newest string
	for i := range 2 * maxHistory {
		if one.Remember(fmt.Sprint(i)); i >= maxHistory {
			newest += fmt.Sprintln(i)
		}
	}
	if h := open(); h.Len() != maxHistory || h.At(0) != "1999" {
		t.Errorf("%d lines, the newest %q", h.Len(), h.At(0))
	}
	holds(header + newest)

	for _, edited := range []string{header + "a", "a\n", "\ufeffhuddle history 1\r\na\r\n \r\n", "a\n" + header, header + "a\nrm *\x1b[4Dls\n"} {
		if err := os.WriteFile(path, []byte(edited), 0o600); err != nil {
			t.Fatal(err)
		}
		open().Remember("b")
		if got := open().lines; !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("%q recalls %q", edited, got)
		}
	}

	const future = "huddle history 2\nx\n"
	if err := os.WriteFile(path, []byte(future), 0o600); err != nil {
		t.Fatal(err)
	}
	h, err := OpenHistory()
	if h.Remember("y"); err == nil || h.Len() != 1 {
		t.Errorf("%d lines: %v", h.Len(), err)
	}
	holds(future)
}

// A line that a held node may run starts no other command.
func FuzzRead(f *testing.F) {
	f.Add(`cd "/a $b"`)
	f.Add("a=1; for b in ${c#x}; do cd $b; done")
	f.Fuzz(func(t *testing.T, line string) {
		got := read(line)
		if got.safeAnywhere && strings.ContainsAny(strings.TrimSpace(line), ";&|<>(`\n") {
			t.Errorf("%q is taken to be safe", line)
		}
		for _, name := range slices.Concat(got.sets, got.uses) {
			if name == "" || !strings.Contains(line, name) {
				t.Errorf("%q has no variable %q", line, name)
			}
		}
	})
}
