package unwind

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func TestPlainName(t *testing.T) {
	for name, want := range map[string]string{
		"__halo_MOD_receive":                    "halo::receive",
		"read@@GLIBC_2.2.5":                     "read",
		"A<int (*)()>::f(int (*)(char)) const":  "A<int (*)()>::f",
		"A::operator()(int)":                    "A::operator()",
		"A::operator()":                         "A::operator()",
		"(anonymous namespace)::wait":           "(anonymous namespace)::wait",
		"(anonymous namespace)::wait(unsigned)": "(anonymous namespace)::wait",
	} {
		if got := plainName(name); got != want {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
}

func TestARefusalSaysWhatToChange(t *testing.T) {
	for _, c := range []struct {
		scope  string
		asRoot bool
		want   string
	}{
		{"", false, "another user's"}, {"0", false, "--sudo"}, {"1", false, "sysctl kernel.yama.ptrace_scope=0"},
		{"2", false, "is 2; use --sudo"}, {"3", true, "until the node boots"}, {"1", true, "CAP_SYS_PTRACE"},
	} {
		if got := explainRefusal(c.scope, c.asRoot).Error(); !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func FuzzBacktraces(f *testing.F) {
	f.Add("PID 7 - process\nTID 7:\n#0  0x0000000000001010 A::f(int) const\n    /a/b.c:12:3\nTID 8:\n#0  0x1020\n")
	f.Add("Thread 2 (Thread 0x7f (LWP 9) \"a\"):\n#0  0x1010 in f (a=...) at /a/b.c:3\n#1  <signal handler called>\n#2  0x2 in ?? () from /l.so\n")
	f.Fuzz(func(t *testing.T, output string) {
		for _, tool := range []tool{euStack, gdb} {
			count := 0
			for _, thread := range assemble(tool.parse(output, 7), "/a", []Mapping{{"/a", 0x1000, 0x2000}}) {
				if count += len(thread.Frames); len(thread.Frames) == 0 || len(thread.Frames) > MaxFrames+1 {
					t.Errorf("%s: a thread of %d frames", tool.name, len(thread.Frames))
				}
				for _, f := range thread.Frames { // or the root would take the node for broken
					if max(len(f.Function), len(f.File)) > MaxText || !utf8.ValidString(f.Function+f.File) || f.Line < 0 || f.Offset >= 0x1000 {
						t.Errorf("%s: %+v", tool.name, f)
					}
				}
			}
			if count > strings.Count("\n"+output, "\n#") {
				t.Errorf("%s: %d frames", tool.name, count)
			}
		}
	})
}

func TestAProcessIsKnownByItsStart(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	named := filepath.Join(t.TempDir(), "a) Z (b")
	check(os.Symlink("/bin/sh", named))
	child := exec.CommandContext(t.Context(), named, "-c", "kill -STOP $$")
	check(child.Start())
	t.Cleanup(func() { _ = child.Wait() })
	pid := child.Process.Pid
	check(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOWAIT, nil))
	files, err := procfs.NewProc(pid)
	check(err)
	stat, err := files.Stat()
	check(err)

	if state, err := (process{pid, stat.Starttime}).state(); state != "T" {
		t.Errorf("stopped: %q, %v", state, err)
	}
	if _, err := (process{pid, stat.Starttime + 1}).state(); !errors.Is(err, errGone) {
		t.Errorf("another of that number: %v", err)
	}
	check(child.Process.Kill())
	check(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
	if _, err := (process{pid, stat.Starttime}).state(); !errors.Is(err, errGone) {
		t.Errorf("a zombie: %v", err)
	}
}
