// Package people adds and removes users on a lab, with the real useradd and sshd. Each host's
// /etc is a private overlay, and the rest of this machine is read-only to it.
package people

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// host is for a lab host. $0 names the mounts of the machine that runs the test, which it would ruin.
const host = `[ "$(readlink /proc/self/ns/mnt)" != "$0" ]
mkdir -p /run/etc/upper /run/etc/work /mnt/home
cp /etc/passwd /etc/group /etc/hosts /etc/nsswitch.conf /etc/resolv.conf /run/etc/upper
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work overlay /etc
mount -t tmpfs tmpfs /var/log
mount --bind /mnt/home /home
mount -o remount,bind,ro /`

func TestScripts(t *testing.T) {
	sshtest.NeedRoot(t)
	sshtest.Need(t, "useradd")
	must := func(value string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	name := fmt.Sprint("people", os.Getpid())
	hosts, err := lab.Up(name, 3)
	t.Cleanup(func() { must("", hosts.Down()) }) // which ends serve too
	must("", err)
	shared := filepath.Join(must(hosts.Do("dir", "head")), "../shared")
	must("", os.Mkdir(shared+"/bin", 0o755))
	must("", lab.ScriptTools(shared+"/bin", "./cmd/..."))
	for _, name := range []string{"head", "n1", "n2", "n3"} {
		must(hosts.Do("on", name, "sh", "-ec", host, must(os.Readlink("/proc/self/ns/mnt"))))
		must(hosts.Do("admit-root", name))
	}
	// on HOST COMMAND... runs a command there as root, in a copy of the script's files.
	bin := t.TempDir()
	must("", os.WriteFile(bin+"/on", []byte(`#!/bin/sh
host=$1; shift
[ -d "$SHARED/work" ] || { cp -a "$WORK" "$SHARED/work"; chmod -R a+rX "$SHARED/work"; }
exec "$LAB_SH" on "$host" env -i -C /mnt/work HOME=/root HUDDLE_DIR=/tmp/head PATH=/mnt/bin:/usr/sbin:/usr/bin "$@"
`), 0o755))
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "LAB="+name, "LAB_SH="+hosts.Command().Path, "SHARED="+shared, "PATH="+bin+":"+os.Getenv("PATH"))
		return nil
	}})
}
