package cluster_test

import (
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestTheStandingTreeIsUsedWhileItStands(t *testing.T) {
	t.Setenv("TMPDIR", sshtest.Dir(t))
	c := open(t, cluster.Options{Local: 1})
	parentOfAgent := func() int {
		results, err := c.Run(t.Context(), cluster.Command{Line: `printf %s $(cut -d' ' -f4 /proc/$PPID/stat)`})
		pid, malformed := strconv.Atoi(string(results[0].Stdout))
		if err := errors.Join(err, malformed); err != nil {
			t.Fatal(err)
		}
		return pid
	}
	sshtest.Run(t, "huddle", "up", "--local", "1")
	t.Cleanup(func() { sshtest.Run(t, "huddle", "down") })
	if parentOfAgent() == os.Getpid() {
		t.Error("it logged in by itself while the tree stood")
	}
	sshtest.Run(t, "huddle", "down")
	if parentOfAgent() != os.Getpid() {
		t.Error("it did not log in by itself afterwards")
	}
}
