package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestTheDemoServesOneUserBehindALink(t *testing.T) {
	folder := t.TempDir()
	if err := os.Chmod(filepath.Dir(folder), 0o755); err != nil { // root's demo runs as nobody
		t.Fatal(err)
	} else if err := lab.BuildProgram("./cmd/...", folder); err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		out, _ := exec.Command("sh", "-c", "mkdir $0/home; timeout 60 $0/huddle-head --dir $0 demo; stat -c owner=%u $0/home", folder).CombinedOutput()
		if !strings.HasSuffix(string(out), "a new folder\nowner=0\n") {
			t.Errorf("in a folder with others' homes: %s", out)
		}
	}
	demo := exec.Command(folder+"/huddle-head", "--dir", folder+"/demo", "demo", "--local", "2")
	demo.Env, demo.Stderr = append(os.Environ(), "HOME="+folder), os.Stderr
	output, _ := demo.StdoutPipe()
	if err := demo.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if _ = demo.Process.Signal(syscall.SIGINT); demo.Wait() != nil {
			t.Error("the demo ended with", demo.ProcessState)
		}
	}()
	var link string
	for lines := bufio.NewScanner(output); link == "" && lines.Scan(); {
		_, link, _ = strings.Cut(lines.Text(), "open the console at ")
	}
	origin, secret, _ := strings.Cut(link, "/link#")
	jar, _ := cookiejar.New(nil)
	answers := func(method, path, body, want string) bool {
		request, _ := http.NewRequest(method, origin+path, strings.NewReader(body))
		response, err := (&http.Client{Jar: jar}).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		t.Logf("%s %s: %.300s", method, path, text)
		return strings.Contains(string(text), want)
	}
	for _, step := range [][4]string{
		{"GET", "/api/my/files", "", "not signed in"},
		{"POST", "/api/link/use", `{"secret": "guess"}`, "this link"},
		{"POST", "/api/link/use", `{"secret": "` + secret + `"}`, "{}"},
		{"GET", "/api/me", "", `"demo":true`},
		{"POST", "/api/admin/accounts", `{"name": "second", "role": "guest"}`, "for one user"},
		{"POST", "/api/my/folder?path=made", "", `"folder"`},
	} {
		if !answers(step[0], step[1], step[2], step[3]) {
			t.Fatalf("that lacks %s", step[3])
		}
	}
	if out, _ := exec.Command("find", folder, "-name", "made", "!", "-uid", "0").Output(); len(out) == 0 {
		t.Error("the folder is missing, or root's")
	}
	sshtest.Eventually(t, "a node is sampled", func() bool { return answers("GET", "/api/nodes/n2", "", "memory_used") })
}
