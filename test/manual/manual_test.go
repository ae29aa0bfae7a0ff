// Package manual runs the examples of the README and the docs as they are typed there.
// The scripts in testdata set the stage for each, and check what it did.
package manual

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func succeed(t *testing.T, cmd *exec.Cmd) {
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out[max(0, len(out)-3000):])
	}
}

func TestExamples(t *testing.T) {
	sshtest.NeedRoot(t)
	hosts, err := lab.Up(cmp.Or(os.Getenv("LAB"), "test"), 64)
	t.Cleanup(func() { must(t, hosts.Down()) })
	must(t, err)
	do := func(t *testing.T, args ...string) { succeed(t, hosts.Command(args...)) }
	head, err := hosts.Do("dir", "head")
	must(t, err)
	shared := filepath.Join(head, "../shared")
	must(t, os.CopyFS(shared, os.DirFS("testdata")))
	succeed(t, exec.Command("cp", "../site/testdata/host.sh", "../testdata/mpi/wrong_tag.c", shared))
	must(t, os.Mkdir(shared+"/bin", 0o755))
	must(t, lab.ScriptTools(shared+"/bin", "./cmd/..."))
	must(t, lab.OpenMPI4.Compile("wrong_tag.c", shared+"/bin/ring"))
	unseen := extract(t, shared+"/pages")
	common := filepath.Join(head, "../etc")
	do(t, "share-keys")
	do(t, "on", "head", "sh", "/mnt/stage.sh", common)
	for i := range 8 {
		do(t, "on", fmt.Sprint("n", i+1), "sh", "/mnt/node.sh")
	}

	play := func(name string, as ...string) {
		t.Run(name, func(t *testing.T) {
			do(t, append(as, "timeout", "-k", "5", "600", "bash", "-c", ". /mnt/lib.sh; . /mnt/"+name+".sh")...)
		})
	}
	build := exec.Command("bash", "-c", `. "$0/lib.sh"; . "$0/checkout.sh"`, shared)
	build.Dir = lab.Checkout()
	succeed(t, build)
	play("commands", "run")
	play("parallel", "run")
	stop, err := hosts.Slurm(32, "n1", "n2", "n3", "n4")
	must(t, err)
	play("allocation", "run")
	must(t, stop())

	mounts, err := os.Readlink("/proc/self/ns/mnt")
	must(t, err)
	for _, host := range []string{"head", "n1", "n2", "n3", "n4", "n5"} {
		do(t, "on", host, "sh", "/mnt/host.sh", common, mounts)
	}
	play("head", "on", "head", "env", "-i", "HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin")

	seen := sshtest.Read(t, shared+"/seen")
	unseen = slices.DeleteFunc(unseen, func(line string) bool { return strings.Contains("\n"+seen+"\n", "\n"+line) })
	if slices.Sort(unseen); len(unseen) > 0 && !t.Failed() {
		t.Errorf("no script in testdata takes these examples:\n%s", strings.Join(unseen, ""))
	}
}
