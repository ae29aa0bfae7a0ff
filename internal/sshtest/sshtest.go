// Package sshtest runs a real sshd on loopback for tests.
//
// Everything lives in the test's temporary folders and ends with the test. Clients
// that use a ClientConfig read nothing from ~/.ssh or /etc/ssh. It works for root
// and for an ordinary user, who is the one that logs in.
package sshtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Need gives the path of a program. Without it the test is skipped, or fails in CI.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Lacks(t, program+" is not installed")
	return ""
}

// Lacks skips the test, or fails it in CI.
func Lacks(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Run runs a program that must succeed, and gives its output.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(Need(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// Write puts lines in a new private file, and gives its path.
func Write(t testing.TB, lines ...string) string {
	t.Helper()
	path := filepath.Join(Dir(t), "file")
	WriteTo(t, path, lines...)
	return path
}

// WriteTo puts lines in a private file, making its folder if need be.
func WriteTo(t testing.TB, path string, lines ...string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

// Read gives a file's text, without the last newline.
func Read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(string(content), "\n")
}

// Dir makes a temporary folder. Unlike t.TempDir, its path is short enough for a
// socket and has nothing that ssh_config would expand.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sshtest") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Eventually waits until the condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Background runs a program until the test ends. The channel closes when it exits.
func Background(t testing.TB, program string, args ...string) <-chan struct{} {
	t.Helper()
	cmd := exec.Command(Need(t, program), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // being killed is its normal end
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	return exited
}

// NeedRoot skips the test for other users, or fails it in CI.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Getuid() != 0 {
		Lacks(t, "this test needs root")
	}
}
