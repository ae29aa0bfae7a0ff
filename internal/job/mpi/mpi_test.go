package mpi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/lab"
)

func TestRun(t *testing.T) {
	folder := t.TempDir()
	if err := lab.Build(folder + "/huddle"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", folder)
	c, err := cluster.Open(cluster.Options{Local: 2, Agent: folder + "/huddle"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	jobOf := func(args ...string) Job {
		return Job{Programs: []Program{{Args: args}}, Ranks: []Rank{{Node: "n2"}, {Node: "n1"}, {Node: "n2"}}}
	}

	t.Run("held ranks are loaded, stopped and untraced", func(t *testing.T) {
		job, outputs := jobOf("printenv", "HUDDLE_RANK"), make([]bytes.Buffer, 3)
		job.Output = func(rank int) (stdout, stderr io.Writer) { return &outputs[rank], nil }
		job.Hold, job.Started = true, func(processes []Process) {
			for rank, p := range processes {
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
				maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.PID))
				for _, want := range []string{"Name:\tprintenv\n", "State:\tT", "TracerPid:\t0\n"} {
					if p.Node != job.Ranks[rank].Node || !strings.Contains(string(status), want) || bytes.Contains(maps, []byte("libc.so")) {
						t.Errorf("rank %d on %s: want %q, and no library yet:\n%s%s", rank, p.Node, want, status, maps)
					}
				}
				_ = syscall.Kill(p.PID, syscall.SIGCONT)
			}
		}
		if err := Run(t.Context(), c, job); err != nil || outputs[0].String()+outputs[1].String()+outputs[2].String() != "0\n1\n2\n" {
			t.Errorf("%v, %v", err, outputs)
		}
	})

	t.Run("the end of the context ends held ranks", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		job, started, done := jobOf("sleep", "99"), make(chan []Process, 1), make(chan int, 6)
		job.Hold, job.Started, job.Done = true, func(p []Process) { started <- p; cancel() }, func(rank int) { done <- rank }
		if err := Run(ctx, c, job); !errors.Is(err, context.Canceled) || len(done) != 3 {
			t.Fatalf("%v, and %d ranks are done", err, len(done))
		}
		for _, p := range <-started {
			if syscall.Kill(p.PID, 0) == nil {
				t.Errorf("%v lives on", p)
			}
		}
	})

	t.Run("a rank that cannot be held says why", func(t *testing.T) {
		if err := os.WriteFile(folder+"/broken", []byte("\x7fELF\x00"), 0o755); err != nil {
			t.Fatal(err)
		}
		job := jobOf(folder + "/broken")
		job.Hold, job.Started = true, func([]Process) { t.Error("it started") }
		if err := Run(t.Context(), c, job); err == nil || !strings.Contains(err.Error(), "exec format error") {
			t.Error(err)
		}
	})

	t.Run("a working folder that nodes lack is mentioned", func(t *testing.T) {
		job, told := jobOf("true"), ""
		job.Folder, job.Notice = "/nowhere", func(text string) { told += text }
		if err := Run(t.Context(), c, job); err != nil || !strings.HasPrefix(told, "n[1-2]: there is no folder /nowhere") {
			t.Errorf("%v, %q", err, told)
		}
	})

	t.Run("input that fails is not taken for its end", func(t *testing.T) {
		job := jobOf("cat")
		job.Stdin = iotest.ErrReader(syscall.EIO)
		if err := Run(t.Context(), c, job); !errors.Is(err, syscall.EIO) {
			t.Error(err)
		}
	})

	t.Run("a plan may be longer than a message", func(t *testing.T) {
		job := jobOf("sh", "-c", `[ ${#A}${#B}${#C} = 100000100000100000 ]`)
		for _, name := range []string{"A=", "B=", "C="} {
			job.Environment = append(job.Environment, name+strings.Repeat("x", 100000))
		}
		if err := Run(t.Context(), c, job); err != nil {
			t.Error(err)
		}
	})

	t.Run("bad jobs are refused", func(t *testing.T) {
		stranger, crowd := jobOf("true"), jobOf("true")
		stranger.Ranks[1].Node = "n3"
		for range 4096 {
			crowd.Ranks = append(crowd.Ranks, Rank{Node: "n1"})
		}
		for want, job := range map[string]Job{"no ranks": {}, "no name": jobOf(), "NUL": jobOf("a\x00"), "n3": stranger, "at most 4096": crowd} {
			if err := Run(t.Context(), c, job); err == nil || !strings.Contains(err.Error(), want) || errors.As(err, new(*Failure)) {
				t.Errorf("want %q: %v", want, err)
			}
		}
	})
}
