package projects

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

func FuzzBuildOutput(f *testing.F) {
	f.Add("make[1]: Entering directory '/a'\n../x.c:3:1: error: no\nmake[1]: Leaving directory '/a'")
	f.Add("m.f90:7:12:\n\nFatal Error: no\n/usr/bin/ld: m.c:(.text+0x5): undefined reference to `f'")
	f.Add("\x1b[01m./m.go:4:2: no\nMakefile:2: *** missing separator.  Stop.\nmake: mpicc: No such file or directory")
	home := f.TempDir()
	d := desk.New(f.Context(), desk.Settings{Home: home})
	f.Fuzz(func(t *testing.T, output string) {
		lines := 0
		log := transcript{problems: newFinder(d, home), send: func(e event) {
			if lines++; e.Problem == nil {
				return
			}
			if p := e.Problem; p.Path != "" && !filepath.IsLocal(p.Path) || p.Line < 0 || !strings.Contains(*e.Output, p.Message) ||
				!slices.Contains([]string{"error", "warning", "note"}, p.Severity) {
				t.Errorf("%q gives %+v", *e.Output, p)
			}
		}}
		eachLine(strings.NewReader(output+"\n"), log.add)
		if want := strings.Count(output, "\n") + 1; lines != want && want <= mostLines {
			t.Errorf("%d lines of %d", lines, want)
		}
	})
}

func FuzzMakefile(f *testing.F) {
	f.Add("N = 3\nexport ARGS ?= $(N) 'a b' \\\n \"c\" # no\nARGS += ${ARGS}$(ARGS) \\#")
	f.Fuzz(func(t *testing.T, makefile string) {
		value := variablesOf(makefile).value("ARGS")
		if len(value) > len(makefile)+8*4096 {
			t.Fatalf("it has grown to %d bytes", len(value))
		}
		args, quoted := words(value), ""
		for _, arg := range args {
			quoted += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		if again := words(quoted); !slices.Equal(again, args) {
			t.Fatalf("%q, once quoted, gives %q", args, again)
		}
	})
}

// A large project's build prints mostly commands, and warns of files that only a search finds.
func BenchmarkBuildOutput(b *testing.B) {
	home := b.TempDir()
	for i := range 5000 {
		if err := os.WriteFile(filepath.Join(home, fmt.Sprint("f", i, ".c")), nil, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	d := desk.New(b.Context(), desk.Settings{Home: home})
	for name, line := range map[string]string{"commands": "gcc -O2 -Wall -I include -c src/f%d.c -o build/f%[1]d.o", "warnings": "x%d.c:3:1: warning: unused"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				log := transcript{problems: newFinder(d, home), send: func(event) {}}
				for i := range 5000 {
					log.add(fmt.Sprintf(line, i))
				}
			}
		})
	}
}
