package batch

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
)

const (
	nodeScript = "/etc/huddle/slurm-node"
	nodeKey    = "/etc/huddle/slurm-munge.key"
	workerFile = "/etc/huddle/slurm-worker"
	// AgentCopy is the huddle that checks a node with a system of its own, which need have none.
	AgentCopy = "/var/lib/huddle-slurm/huddle"
	units     = "/etc/systemd/system/"
)

//go:embed node.sh
var nodeScriptText string

func mungedCommand(key string) []string {
	return []string{"munged", "--force", "--syslog", "--num-threads=8", "--key-file=" + key, "--socket=" + mungeSocket,
		"--pid-file=" + runFolder + "/munged.pid", "--seed-file=" + runFolder + "/munged.seed"}
}

var (
	nodeMunged = strings.Join(mungedCommand(nodeKey), " ")
	nodeRunner = []byte(strings.Replace(nodeScriptText, "@MUNGED@", nodeMunged, 1))
	checker    = []byte(`#!/bin/sh
# Made by huddle-head. Slurm runs it before and after each job, and as its health check.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
for huddle in ` + AgentCopy + ` "$(command -v huddle)"; do
	[ ! -x "$huddle" ] || exec "$huddle" check --here --slurm
done
`)
	mungeUnit = render.Marked(`[Unit]
Description=munged for the Slurm of Huddle
ConditionPathExists=` + nodeKey + `
[Service]
Type=forking
ExecStart=` + nodeMunged + `
PIDFile=` + runFolder + `/munged.pid
RuntimeDirectory=huddle-slurm
RuntimeDirectoryPreserve=yes
Restart=on-failure`)
	// KillMode leaves the jobs alone, and Delegate lets slurmd make their cgroups.
	slurmdUnit = render.Marked(`[Unit]
Description=Slurm's node daemon
Wants=huddle-munge.service
After=huddle-munge.service network.target remote-fs.target
ConditionPathExists=` + workerFile + `
[Service]
EnvironmentFile=` + workerFile + `
ExecStart=slurmd -D -f /etc/slurm/slurm.conf -N ${NODE}
KillMode=process
Delegate=yes
Restart=on-failure
RestartSec=5
StateDirectory=huddle-slurm
LimitNOFILE=131072
LimitMEMLOCK=infinity
LimitSTACK=infinity
TasksMax=infinity`)
)

// stopping is a command for a node that no longer has the script.
func stopping(unit, daemon, pidFile string) string {
	return "if [ -d /run/systemd/system ]; then systemctl stop " + unit + " || [ $? = 5 ]; " +
		"elif pid=$(cat " + pidFile + " 2>/dev/null) && grep -qsx " + daemon + " /proc/$pid/comm; then kill $pid; fi"
}

// Attach has a new renderer give the nodes their files for Slurm, with the sizes that are known now.
func Attach(r *render.Renderer, p paths.Paths, k *keys.Keys) error {
	known, _, err := readMachines(p, r.Cluster)
	r.More = nodeFiles(k, known)
	return err
}

func nodeFiles(k *keys.Keys, known machines) func(*config.Node) []bundle.File {
	var confs sync.Map // a cluster's nodes share one
	return func(n *config.Node) []bundle.File {
		c := n.Cluster
		if !c.Slurm.Has(n.Name) {
			return nil
		}
		conf, made := confs.Load(c)
		if !made {
			conf, _ = confs.LoadOrStore(c, sync.OnceValue(func() []byte { return render.Marked(slurmConf(c, known)...) }))
		}
		files := []bundle.File{
			{Path: nodeScript, Data: nodeRunner, Mode: 0o755},
			{Path: checkScript, Data: checker, Mode: 0o755},
			live(units+"slurmd.service", slurmdUnit), live(units+"huddle-munge.service", mungeUnit),
			wanted("slurmd.service"), wanted("huddle-munge.service"),
			live("/etc/slurm/gres.conf", gresConf(n)),
		}
		if n.Name != c.Head.Name { // serve writes the head's own
			files = append(files, live("/etc/slurm/slurm.conf", conf.(func() []byte)()), live("/etc/slurm/cgroup.conf", render.Marked(cgroupConf(c)...)),
				bundle.File{Path: nodeKey, Data: k.Munge, Mode: 0o600, Secret: true,
					Then: nodeScript + " rekey", Gone: stopping("huddle-munge", "munged", runFolder+"/munged.pid")})
		}
		// A job that began under guessed sizes would be killed when they were put right.
		if _, sized := known.of(n); sized && c.Slurm.Workers.Contains(n.Name) {
			worker := live(workerFile, render.Marked("NODE="+n.Name))
			worker.Gone = stopping("slurmd", "slurmd", "/run/slurmd.pid")
			files = append(files, worker)
		}
		if n.Image != "" && !slices.Contains(n.Services, "munge") { // an image has no key for it
			files = append(files, bundle.File{Path: units + "munge.service", Link: "/dev/null"})
		}
		return files
	}
}

func live(path string, data []byte) bundle.File {
	return bundle.File{Path: path, Data: data, Mode: 0o644, Then: nodeScript + " restart"}
}

func wanted(unit string) bundle.File {
	return bundle.File{Path: units + "multi-user.target.wants/" + unit, Link: units + unit}
}
