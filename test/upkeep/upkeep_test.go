// Package upkeep changes packages on lab nodes with the real apt and dnf, and reboots them with
// stand-ins. The nodes' files are private overlays, and this machine's are read-only to them.
package upkeep

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sync/errgroup"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestScripts(t *testing.T) {
	sshtest.NeedRoot(t)
	for _, program := range []string{"apt-get", "dpkg-scanpackages", "dnf", "rpmbuild", "createrepo_c", "busybox", "mksquashfs", "sudo"} {
		sshtest.Need(t, program)
	}
	must := func(value string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	name := cmp.Or(os.Getenv("LAB"), "test")
	hosts, err := lab.Up(name, 6)
	t.Cleanup(func() { must("", hosts.Down()) })
	must("", err)
	shared := filepath.Join(must(hosts.Do("dir", "head")), "../shared")
	must("", os.CopyFS(shared+"/setup", os.DirFS("testdata/setup")))
	must("", os.WriteFile(shared+"/setup/manage.sh", []byte(sshtest.Read(t, "../../internal/head/packages/manage.sh")), 0o644))
	must("", os.Mkdir(shared+"/bin", 0o755))
	var setup errgroup.Group
	setup.Go(func() error { return lab.ScriptTools(shared+"/bin", "./cmd/...") })
	mounts := must(os.Readlink("/proc/self/ns/mnt"))
	for _, host := range []string{"head", "n1", "n2", "n3", "n4", "n5", "n6"} {
		setup.Go(func() error {
			_, err := hosts.Do("on", host, "sh", "/mnt/setup/host.sh", filepath.Join(shared, "../etc"), mounts)
			if err == nil && host == "head" {
				_, err = hosts.Do("on", host, "sh", "-e", "/mnt/setup/head.sh")
			}
			return err
		})
	}
	must("", setup.Wait())

	// on HOST COMMAND... runs a command there as root, in a copy of the script's files.
	bin := t.TempDir()
	must("", os.WriteFile(bin+"/on", []byte(`#!/bin/sh
host=$1 folder=${WORK##*/}; shift
[ -d "$SHARED/$folder" ] || cp -a "$WORK" "$SHARED/$folder"
exec "$LAB_SH" on "$host" env -i -C "/mnt/$folder" HOME=/root HUDDLE_DIR="/mnt/$folder" PATH=/mnt/bin:/usr/sbin:/usr/bin "$@"
`), 0o755))
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "LAB="+name, "LAB_SH="+hosts.Command().Path, "SHARED="+shared, "PATH="+bin+":"+os.Getenv("PATH"))
		return nil
	}})
}
