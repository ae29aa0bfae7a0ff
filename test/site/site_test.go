package site

import (
	"os"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
)

const (
	states  = "sinfo -h -N -o '%N %T' | sort -u | xargs"
	reasons = "sinfo -h -N -p batch -o '%N %T %E' | grep -v none | xargs"
	// waiter is a job that needs a new step, and so all of Slurm, once /mnt/go is there.
	waiter = `rm -f go; sbatch -J waiter -w n1 -o /mnt/waiter.out --no-requeue --wrap 'until [ -e /mnt/go ]; do sleep 0.2; done; srun hostname'`
	ended  = "grep -o 'Name=waiter JobState=[A-Z_]*' $HUDDLE_DIR/state/slurm/history | cut -d= -f3 | xargs"
)

func TestSite(t *testing.T) {
	if os.Getenv(insideVariable) != "" {
		t.Run("client", testClient)
		return
	}
	s := newSite(t, "n1", "n2", "n3")
	s.must(lab.OpenMPI4.Compile("ticking.c", s.shared+"/bin/ticking"))
	s.on("head", "mkdir -m 755 $HUDDLE_DIR; cp cluster.yaml $HUDDLE_DIR")
	s.background("serve", "huddle-head serve")
	s.until(states, "n1 idle n2 idle")
	s.says("sinfo -h -o '%c %l'", s.on("n1", "getconf _NPROCESSORS_ONLN")+" 1:00:00")

	s.checkUsersJob()
	s.checkFullDisk()
	s.checkGrowth()
	s.checkRollingReboot()
	s.until("pgrep -cx munged", "1")
	s.checkClient()
	s.checkRemoval()
}

func (s *site) checkUsersJob() {
	s.on("head", "huddle-head user add ann")
	s.on("head", "cd ~ann; runuser -u ann -- sbatch -J mpi -N 2 -o out --wrap 'huddle mpi id -un; huddle mpi /mnt/bin/ticking /'")
	s.until("grep -o 'UserId=.*Name=mpi JobState' $HUDDLE_DIR/state/slurm/history | cut -d'(' -f1", "UserId=ann")
	s.says("cat ~ann/out $HUDDLE_DIR/state/slurm/history", "ann\nann\n2 ranks are at turn 1\n", "JobState=COMPLETED", "NodeList=n[1-2]")
}

func (s *site) checkFullDisk() {
	const firing = `huddle-head alarm list --json | grep '"state":"firing"' | grep '"rule":"disk-full"' | grep -o '"nodes":"[^"]*"'`
	s.on("n2", "exits 1 cp /dev/zero /var/tmp/scratch/all")
	s.until(firing, `"nodes":"n2"`)
	s.until(reasons, "n2 drained huddle: alarm disk-full: disk_used > 90")
	s.says("srun hostname", "n1")
	s.on("n2", "rm /var/tmp/scratch/all")
	s.until(firing+"; "+states, "n1 idle n2 idle")
	s.says("srun -w n2 hostname", "n2")
}

// checkGrowth changes all that can be changed under a running job.
func (s *site) checkGrowth() {
	s.on("head", waiter)
	s.until("squeue -h -o %T; ls waiter.out", "RUNNING\nwaiter.out")

	s.edit("  extra:\n", "  extra:\n    - KillWiat=3\n")
	s.says("exits 2 huddle-head apply", "cluster.yaml:", `Slurm refuses "KillWiat=3"`)
	s.edit("KillWiat", "KillWait")
	s.edit("n[1-2]", "n[1-3]")
	s.edit("queues:\n", "queues:\n  short: {nodes: n3, time: 5m, priority: 9}\n  closed: {nodes: n3, groups: staff}\n")
	s.says("huddle-head apply", "+PartitionName=short")
	s.until("sinfo -h -n n3 -o %T", "idle")
	s.says("srun -p short hostname", "n3")
	s.says("exits 1 sbatch -p short -t 6 --wrap true", "time limit")
	s.says("exits 1 runuser -u ann -- sbatch -p closed --wrap true", "group not permitted")

	// serve starts a controller that has died, and leaves one that runs.
	old := s.on("head", "kill -KILL $(cat serve.pid); cat /run/slurmctld.pid; scontrol shutdown slurmctld")
	s.until("test -e /proc/"+old+" || echo gone", "gone")
	s.background("serve", "huddle-head serve")
	// Until the node has called, a step would be put off for minutes.
	s.until("squeue -h -o %T; scontrol show nodes | grep -c 'SlurmdStartTime=[0-9]'", "RUNNING\n3")
	s.on("head", "touch go")
	s.until(ended, "COMPLETED")
	s.says("cat waiter.out", "n1")
}

func (s *site) checkRollingReboot() {
	s.on("head", waiter)
	s.until("squeue -h -o %T", "RUNNING")
	s.on("head", "scontrol suspend $(squeue -h -o %i)")

	s.background("roll", "huddle-head power reboot --yes --rolling 1 -a")
	s.until("grep -c 'waiting for its jobs' roll.log; ls | grep reboot-", "1")
	s.on("head", "kill -INT $(cat roll.pid)")
	s.until("tail -n 1 roll.log; "+reasons+"; ls | grep reboot-", "exit 130")
	s.on("head", "scontrol resume $(squeue -h -o %i)")

	s.background("roll", "huddle-head power reboot --yes --rolling 1 -a")
	s.until(reasons+"; ls | grep reboot-", "n1 draining huddle: reboot: rolling")
	s.on("n2", "echo 'echo Operation inhibited >&2; exit 1' >/usr/sbin/reboot")
	s.on("head", "touch go")
	s.until("ls | grep reboot-; "+ended, "reboot-n1\nCOMPLETED COMPLETED")
	_, err := s.lab.Do("reboot", "n1")
	s.must(err)
	s.prepare("n1")
	s.on("head", "huddle-head apply || [ $? = 3 ]") // or serve would notice only after 15 s of silence
	s.until("tail -n 1 roll.log", "exit 1")
	s.says("cat roll.log", "n1: rebooted and checked", "n2: failed: Operation inhibited; it stays drained", "n3: cancelled")
	s.until(reasons+"; ls | grep reboot-", "n2 drained huddle: reboot: failed: Operation inhibited\nreboot-n1")
	s.says("scontrol update nodename=n2 state=resume; srun -N3 hostname", "n1", "n2", "n3")
}

// checkClient runs TestClient on the head, with no serve to start the controller that it stops.
func (s *site) checkClient() {
	program, err := os.ReadFile("/proc/self/exe")
	s.must(err)
	s.must(os.WriteFile(s.shared+"/bin/site.test", program, 0o755))
	s.on("head", "kill $(cat serve.pid)")
	s.until("tail -n 1 serve.log", "exit 0")
	s.says(insideVariable+"=1 site.test -test.v -test.run=TestSite", "--- PASS: TestSite/client")
}

// checkRemoval takes all queues away while serve is not running.
func (s *site) checkRemoval() {
	s.on("head", "sed -i '/^queues:/,/^monitor:/{/^monitor:/!d}' $HUDDLE_DIR/cluster.yaml; huddle-head apply")
	s.background("serve", "huddle-head serve")
	s.until(`pgrep -x munged; pgrep -x slurmctld; ls $HUDDLE_DIR/slurm | grep slurm.conf
		huddle run -N -w n1 'pgrep -x munged; pgrep -x slurmd; ls /etc/huddle'`, "accounts.json")
}
