package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// TestMain puts huddle on PATH, as a user of the package would have it.
func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "huddle-")
	if err == nil {
		err = errors.Join(lab.Build(folder+"/huddle"), os.Setenv("PATH", folder+":"+os.Getenv("PATH")), os.Setenv("TMPDIR", folder))
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	m.Run()
}

func open(t *testing.T, options cluster.Options) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func overSSH(t *testing.T, options cluster.Options) cluster.Options {
	options.Nodes = []string{"n[1-2]"}
	options.SSHConfig = sshtest.Start(t, "SetEnv TMPDIR="+os.TempDir()).ClientConfig(t)
	return options
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

// startSleeping returns once every node sleeps. The function waits for the results.
func startSleeping(ctx context.Context, c *cluster.Cluster) func() ([]cluster.Result, error) {
	var asleep, done sync.WaitGroup
	var results []cluster.Result
	var err error
	asleep.Add(len(c.Nodes()))
	output := writerFunc(func(p []byte) (int, error) { asleep.Done(); return len(p), nil })
	done.Go(func() {
		results, err = c.Run(ctx, cluster.Command{Line: "echo; sleep 60", Output: func(string) (_, _ io.Writer) { return output, nil }})
	})
	asleep.Wait()
	return func() ([]cluster.Result, error) { done.Wait(); return results, err }
}

func TestManyRunsAtOnceOnFewLogins(t *testing.T) {
	for name, options := range map[string]cluster.Options{
		"agents": overSSH(t, cluster.Options{}), "one-off": overSSH(t, cluster.Options{OneOff: true}), "relays": {Local: 6, Relay: "all"},
	} {
		c := open(t, options)
		var runs sync.WaitGroup
		for i := range 15 {
			runs.Go(func() {
				results, err := c.Run(t.Context(), cluster.Command{Line: "cat; echo $HUDDLE_NODE", Stdin: strings.NewReader(fmt.Sprint(i))})
				for _, r := range results {
					if err != nil || string(r.Stdout) != fmt.Sprint(i, r.Node, "\n") {
						t.Errorf("%s: %+v, %v", name, r, err)
					}
				}
			})
		}
		runs.Wait()
	}
}

func TestCancellingOneRunLeavesTheOthers(t *testing.T) {
	c := open(t, cluster.Options{Local: 3})
	ctx, cancel := context.WithCancel(t.Context())
	first, second := startSleeping(ctx, c), startSleeping(t.Context(), c)
	cancel()
	if results, err := first(); !errors.Is(err, context.Canceled) || results[2].State != cluster.Cancelled || !results[2].Started {
		t.Errorf("%+v, %v", results, err)
	}
	c.Close()
	if results, err := second(); !errors.Is(err, cluster.ErrClosed) || results[2].State != cluster.Cancelled {
		t.Errorf("%+v, %v", results, err)
	}
	if _, err := c.Run(t.Context(), cluster.Command{Line: "true"}); !errors.Is(err, cluster.ErrClosed) {
		t.Error(err)
	}
}

func TestALostNodeIsReachedAgain(t *testing.T) {
	c := open(t, cluster.Options{Local: 1})
	if results, _ := c.Run(t.Context(), cluster.Command{Line: "kill -KILL $PPID; exec sleep 60"}); results[0].State != cluster.Lost {
		t.Errorf("%+v", results)
	}
	if _, err := c.Run(t.Context(), cluster.Command{Line: "true"}); err != nil {
		t.Error(err)
	}
}

func TestAKilledAgentTakesItsCommandsAlong(t *testing.T) {
	c, pid := open(t, cluster.Options{Local: 1}), t.TempDir()+"/pid"
	// The output keeps the command from killing the agent before that has begun to watch it.
	_, _ = c.Run(t.Context(), cluster.Command{Line: "sleep 100 & echo $! >" + pid + "; head -c 1000000 /dev/zero; kill -KILL $PPID; wait"})
	stat := "/proc/" + strings.TrimSpace(sshtest.Read(t, pid)) + "/stat"
	sshtest.Eventually(t, "the sleep to end", func() bool {
		state, err := os.ReadFile(stat)
		return err != nil || strings.Contains(string(state), ") Z ")
	})
}

func TestEndlessOutputFailsAtTheLimit(t *testing.T) {
	for _, options := range []cluster.Options{{Local: 1}, overSSH(t, cluster.Options{OneOff: true})} {
		results, err := open(t, options).Run(t.Context(), cluster.Command{Line: "yes"})
		if r := results[0]; r.State != cluster.Failed || len(r.Stdout) > cluster.MaxCapture || !strings.Contains(err.Error(), "16 MiB") {
			t.Errorf("%s with %d bytes: %v", r.State, len(r.Stdout), err)
		}
	}
}

func TestTheAgentIsNeverTheCallersProgram(t *testing.T) {
	oneOff := overSSH(t, cluster.Options{OneOff: true})
	t.Setenv("PATH", "/usr/bin")
	if _, err := cluster.Open(cluster.Options{Local: 1}); err == nil || !strings.Contains(err.Error(), "PATH") {
		t.Error(err)
	}
	if _, err := open(t, oneOff).Run(t.Context(), cluster.Command{Line: "true"}); err != nil {
		t.Error(err)
	}
}

func TestAnAgentOfAnotherVersionIsRefused(t *testing.T) {
	agent := t.TempDir() + "/huddle"
	if err := os.WriteFile(agent, []byte("#!/bin/sh\necho huddle-deploy agent 999 0; cat\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	results, err := open(t, cluster.Options{Local: 1, Agent: agent}).Run(t.Context(), cluster.Command{Line: "true"})
	if results[0].State != cluster.Unreachable || !strings.Contains(err.Error(), "protocol 999") {
		t.Error(err)
	}
}
