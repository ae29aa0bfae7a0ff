package runs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/console/debugger"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/runs"
	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// inLab is set for a copy of this program that runs on the lab's head.
var inLab = os.Getenv("IN_LAB") != ""

var scratch string

var huddle = sync.OnceValues(func() (string, error) {
	if inLab {
		return "/mnt/huddle", nil
	}
	return scratch + "/huddle", lab.Build(scratch + "/huddle")
})

func TestMain(m *testing.M) {
	scratch, _ = os.MkdirTemp("", "runs")
	defer os.RemoveAll(scratch)
	m.Run()
}

type user struct {
	*testing.T
	home    string
	handler http.Handler
	leave   func() // ends the desk
}

func newUser(t *testing.T) *user {
	agent, err := huddle()
	if err != nil {
		t.Fatal(err)
	}
	settings := desk.Settings{Home: t.TempDir(), Huddle: agent, Slurm: slurm.Client{Config: "/no/slurm.conf"}}
	if inLab {
		settings.Home, settings.Slurm = "/mnt", slurm.Client{}
	}
	life, end := context.WithCancel(context.Background())
	d := desk.New(life, settings)
	u := &user{t, settings.Home, desk.Handler(slices.Concat(runs.Routes(d), debugger.Routes(d))), func() { end(); d.Wait() }}
	t.Cleanup(u.leave)
	return u
}

// script makes a project whose program is some lines of sh, and returns the path of its runs.
func (u *user) script(name string, lines ...string) string {
	folder := filepath.Join(u.home, "projects", name)
	sshtest.WriteTo(u, folder+"/Makefile", "PROGRAM = go.sh", "ARGS = its own")
	sshtest.WriteTo(u, folder+"/go.sh", append([]string{"#!/bin/sh"}, lines...)...)
	sshtest.Run(u, "chmod", "+x", folder+"/go.sh")
	return "/runs/" + name
}

type answer struct {
	runs.Status
	Groups      []debugger.Group
	Stacks      []debugger.Call
	Breakpoints []debugger.Breakpoint
}

func (a answer) printed() (texts []string) {
	for _, line := range a.Output.Lines {
		texts = append(texts, fmt.Sprint(line.Rank, " ", line.Stream, " ", line.Text))
	}
	slices.Sort(texts)
	return texts
}

func (u *user) try(method, path, body string) (int, string) {
	w := httptest.NewRecorder()
	u.handler.ServeHTTP(w, httptest.NewRequest(method, "/api/my"+strings.ReplaceAll(path, " ", "%20"), strings.NewReader(body)))
	return w.Code, w.Body.String()
}

func call[T any](u *user, method, path, body string) (out T) {
	u.Helper()
	if status, text := u.try(method, path, body); status != http.StatusOK || json.Unmarshal([]byte(text), &out) != nil {
		u.Fatalf("%s %s %s: %d %s", method, path, body, status, text)
	}
	return out
}

func (u *user) do(method, path, body string) answer {
	u.Helper()
	return call[answer](u, method, path, body)
}

func (u *user) refused(method, path, body string, status int, words string) {
	u.Helper()
	if got, text := u.try(method, path, body); got != status || !strings.Contains(text, words) {
		u.Errorf("%s %s %s: got %d %s, want %d and %q", method, path, body, got, text, status, words)
	}
}

func (u *user) until(path string, holds func(answer) bool) (a answer) {
	u.Helper()
	met := false
	defer func() {
		if !met {
			u.Logf("the last answer: %.2000s", fmt.Sprintf("%+v", a))
		}
	}()
	sshtest.Eventually(u, "a change of "+path, func() bool { a = u.do("GET", path, ""); met = holds(a); return met })
	return a
}

func (u *user) ended(path string) answer {
	u.Helper()
	return u.until(path, func(a answer) bool { return a.State == runs.Done || a.State == runs.Failed || a.State == runs.Stopped })
}

func (u *user) same(got any, want string) {
	u.Helper()
	if text := fmt.Sprint(got); text != want {
		u.Fatalf("got  %s\nwant %s", text, want)
	}
}

func (u *user) gone(pid string) {
	u.Helper()
	sshtest.Eventually(u, "the end of process "+pid, func() bool {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		return err != nil || strings.Contains(string(status), "State:\tZ")
	})
}
