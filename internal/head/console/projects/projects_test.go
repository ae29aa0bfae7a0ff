package projects

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

type member struct {
	*testing.T
	desk    *desk.Desk
	handler http.Handler
}

// newMember has a home behind a link, as many sites do, since tools resolve that in their messages.
func newMember(t *testing.T) member {
	home := filepath.Join(sshtest.Dir(t), "home")
	if err := os.Symlink(sshtest.Dir(t), home); err != nil {
		t.Fatal(err)
	}
	d := desk.New(t.Context(), desk.Settings{Home: home})
	return member{t, d, desk.Handler(Routes(d))}
}

func (m member) at(path string) string { return filepath.Join(m.desk.Settings().Home, shelf, path) }

func (m member) post(status int, path, body string) io.Reader {
	m.Helper()
	w := httptest.NewRecorder()
	if m.handler.ServeHTTP(w, httptest.NewRequest("POST", "/api/my/projects"+path, strings.NewReader(body))); w.Code != status {
		m.Fatalf("%s %s: %d %s; want %d", path, body, w.Code, w.Body, status)
	}
	return w.Body
}

type outcome struct {
	result
	lines    []string
	problems []problem
}

func (m member) build(name string) (o outcome) {
	m.Helper()
	for events := json.NewDecoder(m.post(200, "/"+name+"/build", "")); events.More(); {
		var e event
		switch err := events.Decode(&e); {
		case err != nil || e == event{}:
			m.Fatal("the build broke off:", err, o.lines)
		case e.Result != nil:
			o.result = *e.Result
		default:
			if o.lines = append(o.lines, *e.Output); e.Problem != nil {
				o.problems = append(o.problems, *e.Problem)
			}
		}
	}
	return o
}

func TestEachTemplateFindsPi(t *testing.T) {
	sshtest.Need(t, "mpifort")
	huddle := filepath.Join(sshtest.Dir(t), "huddle")
	if err := lab.BuildProgram("./cmd/huddle", huddle); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	for _, template := range templates {
		t.Run(template.Name, func(t *testing.T) {
			m := newMember(t)
			m.post(200, "", fmt.Sprintf(`{"name": "first", "template": %q}`, template.Name))
			if o := m.build("first"); !o.OK || o.problems != nil {
				t.Fatalf("%+v", o)
			}
			p, err := Find(m.desk, "first")
			if err != nil || p.Language != template.Language || !strings.HasPrefix(p.Main, "main.") {
				t.Fatal(p, err)
			}
			out, err := exec.Command(huddle, append([]string{"mpi", "--local", "3", "-n", "3", p.Program}, p.Args...)...).CombinedOutput()
			if err != nil || !strings.Contains(string(out), "pi is about 3.1415926536,") || !strings.Contains(string(out), "rank 2 of 3: my share is 0.7895") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func TestCreatingReplacesNothing(t *testing.T) {
	m := newMember(t)
	sshtest.WriteTo(t, m.at("old/main.c"), "mine")
	m.post(409, "", `{"name": "old", "template": "c"}`)
	for _, name := range []string{"", "..", "../x", "a/b", ".git", "-rf", "a b", "a\n"} {
		m.post(400, "", fmt.Sprintf(`{"name": %q, "template": "c"}`, name))
	}
	m.post(400, "", `{"name": "new", "template": "."}`)
	if left, _ := os.ReadDir(m.at("")); len(left) != 1 || sshtest.Read(t, m.at("old/main.c")) != "mine" {
		t.Error(left)
	}
	m.post(422, "/old/build", "")
	m.post(400, "/old/build", `{"target": "-f/x"}`)
	m.post(404, "/..%2F../build", "")
}

func TestAnyFolderIsAProject(t *testing.T) {
	m := newMember(t)
	for makefile, want := range map[string][]string{
		"PROGRAM = a.out # comment\nARGS = -n 3":                              {"a.out", "-n", "3"},
		"\ufeffPROGRAM:=a.out\r\nARGS ?= 'a b' \\\r\n  c\\ d\r\nARGS += \"\"": {"a.out", "a b", "c d", ""},
		"B = bin\nPROGRAM = ./$(B)/x\nall:\n\tARGS=1 true":                    {"bin/x"},
		"all: solver":    {"bin/solver"},
		"ARGS = $(ARGS)": {"bin/solver", "$(ARGS)"},
	} {
		sshtest.WriteTo(t, m.at("my solver/Makefile"), makefile)
		for name, content := range map[string]string{"bin/solver": "\x7fELF", "libm.so": "\x7fELF", "run.sh": "#!/bin/sh"} {
			sshtest.WriteTo(t, m.at("my solver/"+name), content)
			_ = os.Chmod(m.at("my solver/"+name), 0o755)
		}
		if p, err := Find(m.desk, "my solver"); err != nil || p.Program != m.at("my solver/"+want[0]) || !slices.Equal(p.Args, want[1:]) {
			t.Errorf("%q gives %+v, %v", makefile, p, err)
		}
	}
	sshtest.WriteTo(t, m.at("notes.txt"))
	sshtest.WriteTo(t, m.at("piped/src/b.F90"))
	if err := syscall.Mkfifo(m.at("piped/Makefile"), 0o600); err != nil {
		t.Fatal(err)
	}
	all, err := list(m.desk)
	if slices.SortFunc(all, func(a, b Project) int { return strings.Compare(a.Name, b.Name) }); err != nil || len(all) != 2 || all[1].Main != "src/b.F90" || all[1].Makefile != "" {
		t.Error(all, err)
	}
}

func TestProblemsLeadToTheirLines(t *testing.T) {
	sshtest.Need(t, "gfortran")
	const badC, unlinked = "int main() {\nreturn x;\n}", "int f();\nint main() {\nreturn f();\n}"
	for _, c := range []struct {
		recipe, file, source string
		line                 int
		severity, says       string
	}{
		{"gcc -fdiagnostics-color=always 'a b.c'", "a b.c", badC, 2, "error", "undeclared"},
		{"gcc -Wall a.c", "a.c", "int main() {\nint y;\n}", 2, "warning", "unused variable"},
		{"gcc a.c", "a.c", "#include <absent.h>", 1, "error", "absent.h"},
		{"gcc -g a.c", "a.c", unlinked, 3, "error", "undefined reference"},
		{"gcc a.c", "a.c", unlinked, 0, "error", "undefined reference"},
		{"$(MAKE) -C sub a", "sub/a.c", badC, 2, "error", "undeclared"},
		{"cd sub && gcc b.c", "sub/b.c", badC, 2, "error", "undeclared"},
		{"gfortran a.f90", "a.f90", "integer :: a\ninteger :: a\nend", 2, "error", "already has basic type"},
		{"gfortran a.f90", "a.f90", "use absent\nend", 1, "error", "Cannot open module"},
		{"go build ./sub/a.go", "sub/a.go", "package main\nfunc main() { x() }", 2, "error", "undefined: x"},
		{"$(MAKE) -C sub", "sub/Makefile", "all:\n    true", 2, "error", "missing separator"},
	} {
		m := newMember(t)
		sshtest.WriteTo(t, m.at("p/Makefile"), "all:", "\t"+c.recipe)
		sshtest.WriteTo(t, m.at("p/a.c"), "// a namesake")
		sshtest.WriteTo(t, m.at("p/"+c.file), c.source)
		o := m.build("p")
		if len(o.problems) == 0 || o.OK != (c.severity == "warning") {
			t.Errorf("%s: %+v", c.recipe, o)
		} else if p := o.problems[0]; p.Path != "projects/p/"+c.file || p.Line != c.line || p.Severity != c.severity || !strings.Contains(p.Message, c.says) {
			t.Errorf("%s: %+v", c.recipe, o)
		}
	}
}

func TestAMissingCompilerIsNamed(t *testing.T) {
	sshtest.Need(t, "mpifort")
	m := newMember(t)
	for recipe, want := range map[string]string{
		"./mpicc a.c":      "apt install gcc libopenmpi-dev",
		"true; ./go build": "go.dev",
		"m=`command -v mpifort`; PATH=/absent $$m a.f": "apt install gfortran",
	} {
		sshtest.WriteTo(t, m.at("p/Makefile"), "all:", "\t"+recipe)
		if o := m.build("p"); o.OK || !strings.Contains(o.Advice, want) {
			t.Errorf("%s: %+v", recipe, o)
		}
	}
	t.Setenv("PATH", m.at(""))
	if o := m.build("p"); o.OK || !strings.Contains(o.Advice, "apt install make") {
		t.Errorf("%+v", o)
	}
}

func TestAFloodKeepsItsErrorAndItsEnd(t *testing.T) {
	m := newMember(t)
	sshtest.WriteTo(t, m.at("p/Makefile"), "all:",
		"\t@yes 'a.c:1:1: warning: w' | head -600; seq 20000; echo 'a.c:2:1: error: e'; seq 500; printf '%99999s\\nend' x")
	o := m.build("p")
	if last := len(o.lines) - 1; last > mostLines+2*lastLines || o.lines[last] != "end" || len(o.lines[last-1]) > 2*mostLine || o.problems[len(o.problems)-1].Line != 2 {
		t.Errorf("%d lines, %d problems", len(o.lines), len(o.problems))
	}
}

func TestADaemonDoesNotHoldABuild(t *testing.T) {
	m := newMember(t)
	sshtest.WriteTo(t, m.at("p/Makefile"), "all:", "\t@touch stay; setsid -f sh -c 'touch up; while [ -e stay ]; do sleep 0.1; done'; until [ -e up ]; do sleep 0.01; done; echo over")
	if o := m.build("p"); !o.OK || !slices.Contains(o.lines, "over") {
		t.Errorf("%+v", o)
	}
}

func TestLeavingCancelsABuild(t *testing.T) {
	defer func(usual time.Duration) { grace = usual }(grace)
	grace = time.Minute
	m := newMember(t)
	sshtest.WriteTo(t, m.at("p/Makefile"), "half:", "\t@touch half; sh -c 'trap \"\" TERM; echo $$$$; exec sleep 600 >/dev/null 2>&1' & wait")
	server := httptest.NewServer(m.handler)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	r, _ := http.NewRequestWithContext(ctx, "POST", server.URL+"/api/my/projects/p/build", nil)
	answer, err := server.Client().Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	var e event
	events := json.NewDecoder(answer.Body)
	for range 2 { // the command, and the pid
		if err := events.Decode(&e); err != nil {
			t.Fatal(err)
		}
	}
	leave()
	server.Close()
	sshtest.Eventually(t, "the recipe's end", func() bool {
		stat, err := os.ReadFile("/proc/" + *e.Output + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
	if _, err := os.Stat(m.at("p/half")); err == nil {
		t.Error("the half-made target is left")
	}
}
