// Package install installs Huddle in each way that the docs give, and uses it away from the checkout.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// sh runs a script that must succeed, and returns all that it printed.
func sh(t *testing.T, folder, script string, env ...string) string {
	t.Helper()
	cmd := exec.Command("timeout", "15m", "bash", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\nwith %s\n%v: %s", script, env, err, out[max(0, len(out)-4000):])
	}
	return string(out)
}

func has(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

// mainJob runs a command, a copy and a parallel program, on virtual nodes and on the one that $REAL reaches.
const mainJob = `
	huddle run --local 2 -f 1 'echo hello from $HUDDLE_NODE'
	huddle run -N $REAL 'echo over ssh from ${SSH_CONNECTION%% *}'
	echo copied text >original
	huddle put $REAL original "$PWD/copy" && cat copy
	huddle mpi $REAL -n 2 --oversubscribe sh -c 'echo rank $PMI_RANK of $PMI_SIZE'`

var mainJobSays = []string{"n1: hello from n1\nn2: hello from n2\n", "over ssh from 127.0.0.1\n", "copied text\n", "rank 0 of 2\n", "rank 1 of 2\n"}

func TestGoInstallFromAClone(t *testing.T) {
	sshtest.Need(t, "git")
	sshtest.Need(t, "gcc")
	folder, server := sshtest.Dir(t), sshtest.Start(t)
	// -trimpath is only there to find the other tests' work in the build cache.
	commit := sh(t, folder, `
		git clone --quiet --depth 1 "file://$CHECKOUT" clone 2>log || { cat log; exit 1; }
		cd clone
		GOBIN=$OLDPWD/default go install ./cmd/huddle 2>../log || { cat ../log; exit 1; }
		echo >>README.md
		GOBIN=$OLDPWD/static CGO_ENABLED=0 go install ./cmd/huddle
		git rev-parse HEAD
		rm -rf "$PWD"`, "CHECKOUT="+lab.Checkout(), "GOFLAGS=-trimpath", "CGO_ENABLED=")[:12]
	for build, version := range map[string][]string{
		"default": {"(commit " + commit + ", go1.", ", links libc)"},
		"static":  {"+dirty (commit " + commit + "-dirty, go1.", ", static)"},
	} {
		t.Run(build, func(t *testing.T) {
			has(t, sh(t, sshtest.Dir(t), "huddle --version"+mainJob, "PATH="+filepath.Join(folder, build)+":/usr/bin:/bin",
				"TMPDIR="+folder, "REAL=-w node -F "+server.ClientConfig(t)), append(version, mainJobSays...)...)
		})
	}
}
