package runs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/console/debugger"
	"github.com/huddle-hpc/huddle/internal/job/debug"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// oddFile would be a line, a condition and a comment if gdb parsed it.
const oddFile = `sub dir/a:1 if 'x' #é.c`

const source = `#include <stdio.h>
#include <stdlib.h>
volatile int spin = 1;
int twice(int n) {
	return 2 * n;
}
int main(void) {
	int rank = atoi(getenv("HUDDLE_RANK")), odd = rank % 2;

	printf("%d\n", twice(rank));
	while (spin) {}
	if (odd)
		*(int *)0 = 1;
}`

// compiled makes a project behind a link, as homes often are.
func (u *user) compiled(file, text, compiler string, flags ...string) string {
	sshtest.Need(u, "gdb")
	folder := u.TempDir()
	sshtest.WriteTo(u, filepath.Join(folder, file), text)
	sshtest.Run(u, "env", slices.Concat([]string{"-C", folder, sshtest.Need(u, compiler)}, flags, []string{"-o", "p", file})...)
	if err := os.Mkdir(u.home+"/projects", 0o700); err != nil || os.Symlink(folder, u.home+"/projects/p") != nil {
		u.Fatal(err)
	}
	return "/debug/p"
}

func (u *user) stand(path, want string) answer {
	u.Helper()
	return u.until(path, func(a answer) bool {
		var groups []string
		for _, g := range a.Groups {
			groups = append(groups, strings.Join(strings.Fields(fmt.Sprintln(g.Ranks, g.State, g.Reason, g.Signal, g.Frame.Line)), " "))
		}
		return strings.Join(groups, "; ") == want
	})
}

func (u *user) values(method, path, body string) (texts []string) {
	u.Helper()
	for _, a := range call[[]debug.Answer](u, method, path, body) {
		texts = append(texts, fmt.Sprint(a.Ranks, " ", a.Name, "=", a.Value, a.Error))
	}
	return texts
}

func TestDebugger(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	path := u.compiled(oddFile, source, "gcc", "-g")
	control := func(action, ranks string) {
		t.Helper()
		u.do("POST", path+"/control", fmt.Sprintf(`{"action": %q, "ranks": %q}`, action, ranks))
	}
	evaluate := func(expression, more string) []string {
		t.Helper()
		text, _ := json.Marshal(expression)
		return u.values("POST", path+"/evaluate", fmt.Sprintf(`{"expression": %s %s}`, text, more))
	}
	u.refused("POST", path, `{"breakpoints": [{"path": "../x.c", "line": 1}]}`, 400, "inside the project")
	u.do("POST", path, fmt.Sprintf(`{"ranks": 3, "breakpoints": [{"path": %q, "line": 9}, {"path": "x.c\nshell touch ran", "line": 1}]}`, oddFile))
	a := u.stand(path, "[0 1 2] stopped breakpoint 10")
	u.same([]any{a.Groups[0].Frame.Path, a.Breakpoints[0].At, strings.Contains(a.Breakpoints[1].Error, "no code from this file")}, "["+oddFile+" 10 true]")
	u.same(u.values("GET", path+"/variables", ""), "[[0] rank=0 [1] rank=1 [2] rank=2 [0 2] odd=0 [1] odd=1]")
	u.same(evaluate("-odd", ""), "[[0 2] -odd=0 [1] -odd=-1]")
	u.same(strings.Contains(evaluate("1\"\nshell touch ran", "")[0], "string"), "true") // gdb calls it a bad one

	control("step", "1-2")
	a = u.stand(path, "[0] stopped breakpoint 10; [1 2] stopped stepped 5")
	u.same([]any{a.Stacks[0].Ranks, a.Stacks[0].Calls[0].Function, a.Stacks[0].Calls[0].Ranks}, "[[0 1 2] twice [1 2]]")
	u.same(evaluate("odd", fmt.Sprintf(`, "ranks": "1", "path": %q, "line": 10`, oddFile)), "[[1] odd=1]")
	u.same(evaluate("n", `, "ranks": "1"`), "[[1] n=1]")
	control("finish", "1-2")
	u.stand(path, "[0] stopped breakpoint 10; [1 2] stopped stepped 10")
	u.refused("POST", path+"/control", `{"action": "shell touch ran"}`, 400, "the action must be")
	u.refused("POST", path+"/control", `{"action": "next", "ranks": "7"}`, 400, "not among")

	control("continue", "")
	u.same(u.until(path, func(a answer) bool { return a.Output.Count == 3 }).printed(), "[0 stdout 0 1 stdout 2 2 stdout 4]")
	u.refused("GET", path+"/variables", "", 409, "none of these ranks is stopped")
	u.do("PUT", path+"/breakpoints", fmt.Sprintf(`{"breakpoints": [{"path": %q, "line": 12}]}`, oddFile))
	control("pause", "all")
	u.until(path, func(a answer) bool {
		for _, g := range a.Groups {
			if g.Reason != debug.Interrupted {
				return false
			}
		}
		return true
	})
	evaluate("spin = 0", "")
	control("continue", "all")
	u.stand(path, "[0 1 2] stopped breakpoint 12")
	control("continue", "all")
	u.stand(path, "[0 2] exited exit 0; [1] stopped signal SIGSEGV 13")
	control("continue", "all")
	a = u.ended(path)
	u.same([]any{a.State, a.Error}, "[failed rank 1 on n1 died of signal SEGV]")
	u.refused("POST", path+"/control", `{"action": "next"}`, 409, "not running")
	if _, err := os.Stat(u.home + "/projects/p/ran"); err == nil {
		t.Error("text was taken for a command")
	}
}

func TestRecursion(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	path := u.compiled("main.c", `int sum(int n) {
	if (n == 0)
		return 0;
	return n + sum(n - 1);
}
int main(void) { return sum(2) + sum(1); }`, "gcc", "-g")
	u.do("POST", path, `{"ranks": 1, "breakpoints": [{"path": "main.c", "line": 3}]}`)
	outer := u.stand(path, "[0] stopped breakpoint 3").Stacks[0].Calls[0]
	in := func(call debugger.Call) []string {
		return u.values("GET", fmt.Sprintf("%s/variables?path=%s&line=%d&repeat=%d", path, call.Path, call.Line, call.Repeat), "")
	}
	u.same([]any{in(outer), in(outer.Calls[0]), in(outer.Calls[0].Calls[0])}, "[[[0] n=2] [[0] n=1] [[0] n=0]]")
	u.same(in(debugger.Call{Frame: outer.Frame, Repeat: 2}), "[[0] =not in this call]")

	// An expression's call passes the breakpoint, and the program's next one does not.
	u.same(u.values("POST", path+"/evaluate", `{"expression": "sum(4)"}`), "[[0] sum(4)=10]")
	u.do("POST", path+"/control", `{"action": "continue"}`)
	u.stand(path, "[0] stopped breakpoint 3")
	u.same(in(outer), "[[0] n=1]")
	u.do("POST", path+"/control", `{"action": "continue"}`)
	u.same(u.ended(path).Error, "rank 0 on n1 exited with code 4")
}

func TestFortranStopsWhereItGivesUp(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	path := u.compiled("main.f90", "program p\ninteger :: a(2), i\ni = 3\na(i) = 1\nend program", "gfortran", "-g", "-fcheck=bounds")
	u.do("POST", path, `{"ranks": 1}`)
	u.stand(path, "[0] stopped started 3")
	u.do("POST", path+"/control", `{"action": "continue"}`)
	u.stand(path, "[0] stopped failing 4")
	u.same(u.values("POST", path+"/evaluate", `{"expression": "i > size(a)"}`), "[[0] i > size(a)=.TRUE.]")
	u.same(u.do("DELETE", path, "").State, "stopped")
}

func TestStepsFollowAGoroutine(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	path := u.compiled("main.go", `package main
func deep(n int) int {
	if n > 0 {
		return deep(n-1) + 1
	}
	return 0
}
func main() {
	n := deep(300) // the stack moves
	n = deep(n - 298)
	var list []int
	list[n]++
}`, "go", "build", "-gcflags=-N -l")
	u.do("POST", path, `{"ranks": 1, "breakpoints": [{"path": "main.go", "line": 9}]}`)
	u.stand(path, "[0] stopped breakpoint 9")
	for _, step := range []string{"next stepped 10", "step stepped 2", "next stepped 3", "next stepped 4", "finish stepped 10", "next stepped 11", "continue failing 12"} {
		action, want, _ := strings.Cut(step, " ")
		u.do("POST", path+"/control", fmt.Sprintf(`{"action": %q}`, action))
		u.stand(path, "[0] stopped "+want)
	}
	u.same(u.values("POST", path+"/evaluate", `{"expression": "n"}`), "[[0] n=2]")
}
