package render

import (
	"reflect"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/service/inspect"
)

func TestExpectations(t *testing.T) {
	r := newFixture(t).load(`
defaults:
  services: [sshd]
  mounts: {/data: {source: "s:/d"}, /rare: {source: "s:/r", options: noauto}}
nodes:
  n[1-2]:
    cores: 4
    check: {links: {eth0: 10G, mlx5_0/1: up}, scripts: ["/a#\"b", /c], failed_units: 0}
  n1:
    address: 10.0.1.1
    memory: 2g
    disks: {/dev/sdb: {path: /scratch}, /dev/sdc: {type: swap}}
    check: {links: {eth0: none}, scripts: [-/c], mounts: /data, disks: {all: 90%}, failed_units: none}
  n[2-3]: {image: none}
  n2: {check: {scripts: none, links: {mlx5_0/1: none}}}
`)
	for name, want := range map[string]*inspect.Expect{
		"n1": {Cores: 4, Memory: 2 << 30, Mounts: []string{"/data", "/home", "/scratch"}, Services: []string{"ssh.service"},
			Disks: map[string]int{"all": 90}, Links: map[string]int{"mlx5_0/1": 0}, Scripts: []string{`/a#"b`}},
		"n2": {Cores: 4, Links: map[string]int{"eth0": 10000}, FailedUnits: new(0)},
		"n3": nil,
	} {
		files, err := r.Files(r.Cluster.Node(name), map[string]image.Family{"n1": image.Debian}[name])
		var got *inspect.Expect
		for _, f := range files {
			if f.Path == inspect.OwnFile {
				got, err = inspect.Parse(name, string(f.Data))
			}
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s expects %+v, %v, want %+v", name, got, err, want)
		}
	}
}
