package batch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

const (
	runFolder     = "/run/huddle-slurm"
	mungeSocket   = runFolder + "/munge"
	controllerPID = "/run/slurmctld.pid" // as the distributions' units have it, so there is never a second
	checkScript   = "/etc/huddle/slurm-check"
)

// settings are what an extra line with the same key replaces, or config refuses to.
var settings = []string{
	"SlurmUser=root",
	"AuthType=auth/munge",
	"AuthInfo=socket=" + mungeSocket,
	"SlurmctldPidFile=" + controllerPID,
	"SlurmdPidFile=/run/slurmd.pid",
	"SlurmdSpoolDir=/var/lib/huddle-slurm/spool",
	"SelectType=select/cons_tres",
	"SelectTypeParameters=CR_Core_Memory",
	"EnforcePartLimits=ALL",
	"GresTypes=gpu",
	"GroupUpdateTime=30",
	"PropagateResourceLimitsExcept=MEMLOCK",
	"ReturnToService=2",
	"JobCompType=jobcomp/filetxt",
	"HealthCheckProgram=" + checkScript,
	"HealthCheckInterval=60",
	"Prolog=" + checkScript,
	"Epilog=" + checkScript,
	"SchedulerParameters=nohold_on_prolog_fail", // a job that met a bad node goes on to another
	"DebugFlags=NO_CONF_HASH",                   // the head's has its own paths
	"TreeWidth=65533",                           // no node passes messages on, so none must know a new one first
}

// slurmConf returns the lines that the head and the nodes have in common, and more of the machine's own.
func slurmConf(c *config.Cluster, known machines, own ...string) []string {
	confine := []string{"ProctrackType=proctrack/linuxproc", "TaskPlugin=task/affinity"}
	if c.Slurm.Cgroups {
		confine = []string{"ProctrackType=proctrack/cgroup", "TaskPlugin=task/affinity,task/cgroup"}
	}
	lines := slices.Concat([]string{"ClusterName=" + strings.ToLower(c.Name), "SlurmctldHost=" + controller(c.Head)}, own, settings, confine)
	for _, extra := range c.Slurm.Extra {
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(strings.ToLower(line), extra.Key()+"=") })
	}
	lines = append(lines, nodeLines(c, known)...)
	for _, q := range c.Queues {
		lines = append(lines, queueLine(c, q, known))
	}
	for _, extra := range c.Slurm.Extra {
		lines = append(lines, extra.Text)
	}
	return lines
}

// controller starts with the machine's own name, since slurmctld runs under no other.
func controller(head config.Head) string {
	full, _ := os.Hostname()
	name, _, _ := strings.Cut(cmp.Or(full, head.Name), ".")
	switch {
	case head.Address.IsValid():
		return fmt.Sprintf("%s(%s)", name, head.Address.Addr())
	case head.Name != "head":
		return fmt.Sprintf("%s(%s)", name, head.Name)
	}
	return name
}

func nodeLines(c *config.Cluster, known machines) (lines []string) {
	for name := range c.Slurm.Workers.All() {
		n, line := c.Node(name), "NodeName="+name
		if n.Address.IsValid() {
			line += " NodeAddr=" + n.Address.String()
		}
		m := known.offered(n)
		if m.CPUs > 0 {
			line += fmt.Sprint(" CPUs=", m.CPUs)
		}
		if m.Sockets > 0 {
			line += fmt.Sprintf(" Sockets=%d CoresPerSocket=%d ThreadsPerCore=%d", m.Sockets, m.Cores, m.Threads)
		}
		if m.MemoryMiB > 0 {
			line += fmt.Sprint(" RealMemory=", m.MemoryMiB)
		}
		if n.GPUs > 0 {
			line += fmt.Sprint(" Gres=gpu:", n.GPUs)
		}
		if _, sized := known.of(n); !sized { // or Slurm would take it to be idle; its slurmd's first call ends this
			line += ` State=DOWN Reason="Not responding"`
		}
		lines = append(lines, line)
	}
	return lines
}

func queueLine(c *config.Cluster, q config.Queue, known machines) string {
	line := fmt.Sprintf("PartitionName=%s Nodes=%s", q.Name, cmp.Or(slurm.HostList(q.Nodes.String()), `""`))
	add := func(key string, value int64) {
		if value > 0 {
			line += fmt.Sprintf(" %s=%d", key, value)
		}
	}
	// Without a share for each CPU, a job that names no memory would take all of its node's.
	var share int64
	for name := range q.Nodes.All() {
		if m := known.offered(c.Node(name)); m.CPUs > 0 && m.MemoryMiB > 0 {
			each := max(1, m.MemoryMiB/int64(m.CPUs))
			share = min(cmp.Or(share, each), each)
		}
	}
	if !slices.ContainsFunc(c.Slurm.Extra, func(l config.SlurmLine) bool { return strings.HasPrefix(l.Key(), "defmemper") }) {
		add("DefMemPerCPU", share)
	}
	add("MaxTime", int64(q.Time/time.Minute))
	add("DefaultTime", int64(q.DefaultTime/time.Minute))
	add("MaxNodes", int64(q.MaxNodes))
	add("PriorityTier", int64(q.Priority))
	if q.Groups != nil {
		line += " AllowGroups=" + strings.Join(q.Groups, ",")
	}
	if q.Default {
		line += " Default=YES"
	}
	return line
}

func gresConf(n *config.Node) []byte {
	switch n.GPUs {
	case 0:
		return render.Marked()
	case 1:
		return render.Marked("Name=gpu File=/dev/nvidia0")
	}
	return render.Marked(fmt.Sprintf("Name=gpu File=/dev/nvidia[0-%d]", n.GPUs-1))
}

func cgroupConf(c *config.Cluster) []string {
	if !c.Slurm.Cgroups {
		return []string{"CgroupPlugin=cgroup/v1"} // slurmd loads one anyway, and this asks nothing of systemd
	}
	return []string{"ConstrainCores=yes", "ConstrainRAMSpace=yes", "ConstrainDevices=yes"}
}
