package jobs

import (
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/projects"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestPiecesJoinToTheLog(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, letters := range []string{"aé€😀\n", "é€😀"} {
		var log strings.Builder
		for all := []rune(letters); log.Len() < 5*pieceSize; {
			log.WriteRune(all[random.IntN(len(all))])
		}
		whole := log.String()
		file, size := strings.NewReader(whole+"😀"[:2]), int64(len(whole)+2) // a character is half written
		var forwards, backwards string
		for at := int64(0); at < int64(len(whole)); {
			piece, err := readPiece(file, size, at, size)
			must(t, err)
			forwards, at = forwards+strings.ToValidUTF8(piece.Text, "?"), piece.To
		}
		for at := size; at > 0; {
			piece, err := readPiece(file, size, -1, at)
			must(t, err)
			backwards, at = strings.ToValidUTF8(piece.Text, "?")+backwards, piece.From
		}
		if forwards != whole || backwards != whole {
			t.Errorf("%q: %d and %d bytes of %d", letters, len(forwards), len(backwards), len(whole))
		}
	}
	if piece, _ := readPiece(strings.NewReader("new"), 3, 100, 3); piece.From != 0 || piece.Text != "new" {
		t.Errorf("a log that has shrunk gave %+v", piece)
	}
}

func TestASnapshotIsNotReachedByLaterEdits(t *testing.T) {
	home, into := t.TempDir(), t.TempDir()
	folder := filepath.Join(home, "p")
	in := func(name string) string { return filepath.Join(folder, name) }
	must(t, os.MkdirAll(in(".git"), 0o700), os.WriteFile(in("in"), []byte("old"), 0o600), os.WriteFile(in("../built"), []byte("old"), 0o700),
		os.WriteFile(in("../data"), []byte("old"), 0o600), os.Symlink(in("in"), in("inner")), os.Symlink("../data", in("outer")), os.Symlink("../built", in("run")))
	program, err := snapshot(t.Context(), projects.Project{Folder: folder, Program: in("run")}, into)
	must(t, err, os.WriteFile(in("in"), []byte("new"), 0), os.WriteFile(in("run"), []byte("new"), 0), os.WriteFile(in("outer"), []byte("new"), 0))
	for name, want := range map[string]string{"in": "old", "inner": "old", program: "old", "outer": "new"} {
		if got, err := os.ReadFile(filepath.Join(into, name)); string(got) != want {
			t.Errorf("%s holds %q: %v", name, got, err)
		}
	}
	must(t, os.Truncate(in("in"), mostCopied+1))
	if _, err := snapshot(t.Context(), projects.Project{Folder: folder}, t.TempDir()); err == nil || !strings.Contains(err.Error(), "1 GiB") {
		t.Errorf("a large project: %v", err)
	}
}

func TestTheFormTakesThePlaceOfClashingOptions(t *testing.T) {
	const script = "#!/bin/sh\n\n#SBATCH --mem-per-cpu 2G -t 5\n#SBATCH --gpus-per-node=2 -G4\ncat <<E\n#SBATCH --mem-per-cpu=1\nE"
	if got := giveWay(script, config.Needs{}); got != script {
		t.Error(got)
	}
	if got := giveWay(script, config.Needs{Memory: "1g", Gpus: 1}); got != "#!/bin/sh\n\n#SBATCH -t 5\n#SBATCH\ncat <<E\n#SBATCH --mem-per-cpu=1\nE" {
		t.Error(got)
	}
}

func TestBadRequestsAreRefusedAndLeaveNothing(t *testing.T) {
	home := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(home, "projects/p"), 0o700), os.WriteFile(filepath.Join(home, "notes"), []byte("hello"), 0o600),
		os.WriteFile(filepath.Join(home, "wait.sh"), []byte("#!/bin/sh\r\n#SBATCH --wait\r\n"), 0o600),
		os.WriteFile(filepath.Join(home, "cr.sh"), []byte("#!/bin/sh\r#SBATCH --wait\r"), 0o600))
	handler := desk.Handler(DeskRoutes(desk.New(t.Context(), desk.Settings{Home: home, Slurm: slurm.Client{Config: filepath.Join(home, "none")},
		Applications: []config.Application{{Name: "j", Interactive: config.Jupyter}, {Name: "a", Script: "true", Parameters: []config.Parameter{
			{Name: "n", Label: "Steps", Type: config.Number, Max: "9"}, {Name: "f", Label: "Mesh", Type: config.FileName, Optional: true}}}}})))
	for body, want := range map[string]string{
		`{}`:                                            "400 name one of",
		`{"project": "p", "script": "s"}`:               "400 name one of",
		`{"project": "p"}`:                              "409 build it first",
		`{"project": "../p"}`:                           "404 no project",
		`{"script": "../s.sh"}`:                         "403 not in your home",
		`{"script": "notes"}`:                           "422 not a job's script",
		`{"script": "wait.sh"}`:                         "422 --wait",
		`{"script": "s", "memory": "4"}`:                "400 amount of memory",
		`{"script": "s", "time": "soon"}`:               "400 not a time",
		`{"script": "s", "cores": -1}`:                  "400 cores",
		`{"script": "s", "name": "\u0000"}`:             "400 NUL",
		`{"script": "s", "name": "a\nb"}`:               "400 one line",
		`{"script": "cr.sh"}`:                           "422 --wait",
		`{"application": "b"}`:                          "404 no application",
		`{"application": "a"}`:                          "400 Steps: a value is needed",
		`{"application": "j"}`:                          "503 no Slurm",
		`{"application": "a", "parameters": {"n": 10}}`: "400 more than 9",
		`{"application": "a", "parameters": {"n": 1, "PATH": "x"}}`:    "400 no parameter",
		`{"application": "a", "parameters": {"n": 1, "f": "missing"}}`: "400 Mesh: ",
		`{"application": "a", "parameters": {"n": 1, "f": "notes"}}`:   "503 no Slurm",
	} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest("POST", "/api/my/jobs", strings.NewReader(body)))
		if status, text, _ := strings.Cut(want, " "); fmt.Sprint(w.Code) != status || !strings.Contains(w.Body.String(), text) {
			t.Errorf("%s\n got: %d %swant: %s", body, w.Code, w.Body, want)
		}
	}
	if left, err := os.ReadDir(filepath.Join(home, "jobs")); len(left) > 0 || err != nil {
		t.Errorf("%v is left: %v", left, err)
	}
}

func TestOnlyAScriptThatEndedByItselfHasAnExitCode(t *testing.T) {
	for _, c := range []struct {
		state        string
		code, signal int
		want         string
	}{
		{"COMPLETED", 0, 0, "COMPLETED 0 "}, {"FAILED", 3, 0, "FAILED 3 It ended"}, {"FAILED", 0, 11, "FAILED - It was killed by SIGSEGV"},
		{"FAILED", 15, 53, "FAILED - Slurm could not open"}, {"CANCELLED", 0, 0, "CANCELLED - "}, {"TIMEOUT", 0, 15, "TIMEOUT - It reached"},
		{"RUNNING", 0, 0, "UNKNOWN - Slurm has forgotten"},
	} {
		job, code := describe(slurm.Detailed{Listed: slurm.Listed{State: c.state}, Code: c.code, Signal: c.signal}, false), "-"
		if job.ExitCode != nil {
			code = fmt.Sprint(*job.ExitCode)
		}
		if got := job.State + " " + code + " " + job.Why; !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
