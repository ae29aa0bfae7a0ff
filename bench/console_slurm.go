package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/console/overview"
)

// consoleJobs have half of two nodes each, and leave a few nodes free.
const consoleJobs = 1990

// Slurm takes the nodes for a cloud's that are starting, so it gives them jobs though they have no slurmd.
const cloudConf = `ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=@/munge
StateSaveLocation=@/saved
SlurmctldPidFile=@/slurmctld.pid
SlurmctldLogFile=@/slurmctld.log
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
MaxArraySize=5000
SchedulerParameters=default_queue_depth=5000,sched_interval=2,max_array_tasks=5000
PrivateData=cloud
ResumeProgram=/bin/true
SuspendProgram=/bin/true
SuspendTime=9000
ResumeTimeout=9000
ResumeRate=0
NodeName=n[1-%d] CPUs=64 State=CLOUD
PartitionName=batch Nodes=ALL Default=YES
`

// startSlurm also has every run of a command that asks Slurm something leave a line in a file.
func (s *consoleSite) startSlurm() {
	check(os.WriteFile(s.in("slurm.conf"), []byte(strings.ReplaceAll(fmt.Sprintf(cloudConf, consoleNodes), "@", s.folder)), 0o644))
	check(os.WriteFile(s.in("munge.key"), []byte(rand.Text()+rand.Text()), 0o600))
	start := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), "SLURM_CONF="+s.in("slurm.conf"))
		check(s.Head.Start(cmd))
		return cmd
	}
	start("munged", "--foreground", "--force", "--key-file="+s.in("munge.key"), "--socket="+s.in("munge"),
		"--pid-file="+s.in("munged.pid"), "--seed-file="+s.in("munged.seed"))
	until("munged listens", func() bool { _, err := os.Stat(s.in("munge")); return err == nil })
	start("slurmctld", "-D")
	until("slurmctld answers", func() bool { return start("sinfo").Wait() == nil })
	check(start("sbatch", fmt.Sprint("--array=1-", consoleJobs), "--nodes=2", "--ntasks-per-node=32", "--chdir="+s.folder, "--wrap=true").Wait())

	check(os.Mkdir(s.in("counting"), 0o755))
	check(os.WriteFile(s.in("commands"), nil, 0o600))
	check(os.Chmod(s.in("commands"), 0o666))
	for program := range strings.FieldsSeq("squeue sinfo scontrol sacct") {
		script := fmt.Sprintf("#!/bin/sh\necho >>%s\nexec %s \"$@\"\n", s.in("commands"), must(exec.LookPath(program)))
		check(os.WriteFile(s.in("counting/"+program), []byte(script), 0o755))
	}
	s.cover("/usr/local/bin", "counting")
}

func (s *consoleSite) slurmCommands() int {
	count := bytes.Count(must(os.ReadFile(s.in("commands"))), []byte{'\n'})
	if count == 0 {
		log.Panic("Slurm's commands are not counted: put /usr/local/bin first on PATH")
	}
	return count
}

func (s *consoleSite) awaitJobs(v *viewer) {
	until("the overview has all nodes and jobs", func() bool {
		var o overview.Overview
		v.call("GET", "/api/overview", nil, &o)
		return o.Slurm.Running == consoleJobs && o.Slurm.CPUs == 64*consoleNodes && o.States[overview.Up] == consoleNodes
	})
}
