package runs_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/console/runs"
)

func TestOutputAndEnding(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	path := u.script("p", `printf '%s|' "${PWD##*/}" "$@"; printf '\r\n10%%\r20%%\r\n' ; printf 'no end' >&2`, `[ "$1$HUDDLE_RANK" != fail1 ] || exit 7`)
	u.same(u.do("GET", path, "").State, "none")
	u.do("POST", path, `{"ranks": 1, "args": ["a b", ":", "$(id)", "-n"]}`)
	a := u.ended(path)
	u.same([]any{a.State, *a.Exit, a.printed()}, "[done 0 [0 stderr no end 0 stdout 20% 0 stdout p|a b|:|$(id)|-n|]]")
	u.same(len(u.do("GET", path+"?after=2", "").Output.Lines), "1")
	u.same(len(u.do("GET", path+"?after=99", "").Output.Lines), "0")

	u.same(u.do("POST", path, "").Args, "[its own]")
	u.ended(path)
	u.do("POST", path, `{"ranks": 3, "args": ["fail"]}`)
	a = u.ended(path)
	u.same([]any{a.State, *a.Exit, *a.FailedRank, strings.HasPrefix(a.Error, "rank 1 on n1 ")}, "[failed 7 1 true]")

	u.refused("POST", path, `{"ranks": -1}`, 400, "1 to 64 ranks")
	u.refused("POST", path, `{"ranks": 17}`, 400, "without Slurm")
	u.refused("POST", path, `{"minutes": 9999}`, 400, "minutes")
	u.refused("GET", path+"?after=-1", "", 400, "count of lines")
	u.refused("POST", "/runs/absent", "", 404, "absent")
	os.Remove(u.home + "/projects/p/go.sh")
	u.refused("POST", path, "", 409, "build the project first")
}

func TestAFloodIsBoundedAndStops(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	path := u.script("p", `[ $HUDDLE_RANK = 0 ] && exec yes`, `yes é | tr -d '\n'`)
	u.do("POST", path, "")
	u.until(path, func(a answer) bool { return a.Output.Count > 10_000 && len(a.Output.Unfinished) > 0 })
	u.refused("POST", path, "", 409, "stop that first")
	u.same(u.do("DELETE", path, "").State, "stopped")
	if _, text := u.try("GET", path, ""); len(text) > 1<<20 || strings.Count(text, `\ufffd`) > 1 {
		t.Errorf("the answer has %d bytes, and %d broken characters", len(text), strings.Count(text, `\ufffd`))
	}
}

func TestRunsAreFewAndEndWithTheDesk(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var pids []string
	for i := range 4 {
		path := u.script(fmt.Sprint("p", i), "echo $$; exec sleep 600")
		u.do("POST", path, `{"ranks": 1}`)
		pids = append(pids, u.until(path, func(a answer) bool { return a.State == runs.Running && a.Output.Count == 1 }).Output.Lines[0].Text)
	}
	u.refused("POST", u.script("more"), "", 429, "stop one first")
	u.leave()
	for _, pid := range pids {
		u.gone(pid)
	}
}
