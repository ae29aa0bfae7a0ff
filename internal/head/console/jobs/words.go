package jobs

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/slurm"
)

// noOutputFile is the signal that Slurm reports for a job whose output it could not open.
const noOutputFile = 53

// waits are tried in order, each as the beginning of Slurm's reason in small letters.
var waits = [][2]string{
	{"resources", "It is next in line, and waits for enough cores, memory or GPUs to be free."},
	{"priority", "Other jobs are ahead of it in the queue."},
	{"dependencynever", "A job that it depends on did not end as it had to, so this one will never start. Cancel it."},
	{"dependency", "It waits for another job that it depends on."},
	{"begintime", "The time at which it may start has not come yet."},
	{"jobhelduser", "It is held. It starts after scontrol release."},
	{"jobheldadmin", "An admin has held it."},
	{"jobarraytasklimit", "As many tasks of its array are running as the script allows."},
	{"reqnodenotavail, reserved", "It could not finish before the nodes are reserved for maintenance. A shorter time may let it start."},
	{"reqnodenotavail", "A node that it needs is down, drained or reserved."},
	{"nodes required for job are down", "The nodes that it needs are down, drained, or kept for a queue that comes first."},
	{"nodedown", "A node that it needs is down."},
	{"partitiondown", "Its queue is stopped. It can start when an admin opens that again."},
	{"partitioninactive", "Its queue is closed. It can start when an admin opens that again."},
	{"partitiontimelimit", "It asks for more time than its queue allows, so it will not start. Cancel it, and ask for less."},
	{"partitionnodelimit", "It asks for more or fewer nodes than its queue allows, or than are up there."},
	{"partitionconfig", "No node of its queue has all that it asks for, so it will not start. Cancel it, and ask for less."},
	{"badconstraints", "No node has the features that it asks for."},
	{"reservation", "Its reservation has not begun."},
	{"licenses", "It waits for a licence to be free."},
	{"invalidaccount", "Slurm does not know its account, or not for you."},
	{"accountnotallowed", "Its account may not use this queue."},
	{"invalidqos", "Slurm does not know its quality of service, or not for you."},
	{"launch failed", "It could not be started on a node, and Slurm has held it. Ask an admin."},
	{"cleaning", "Its last run is being cleared up."},
	{"prolog", "Its nodes are being made ready."},
}

var endings = map[string]string{
	"CANCELLED":     "It was cancelled.",
	"TIMEOUT":       "It reached its time limit. Submit it again with more time.",
	"OUT_OF_MEMORY": "It used more memory than it had asked for. Submit it again with more.",
	"NODE_FAIL":     "One of its nodes failed.",
	"BOOT_FAIL":     "One of its nodes did not boot.",
	"PREEMPTED":     "It was ended to make room for a job that comes first.",
	"DEADLINE":      "It could not finish by its deadline.",
	"SUSPENDED":     "It is paused, and keeps its memory.",
	"CONFIGURING":   "Its nodes are being made ready.",
	"COMPLETING":    "It has stopped, and its nodes are being cleared up.",
}

func describe(d slurm.Detailed, live bool) Job {
	job := Job{Detailed: d, Live: live, Why: endings[d.State]}
	switch ranItsCourse := d.State == "COMPLETED" || d.State == "FAILED"; {
	case !live && !d.Ended():
		job.State, job.Reason, job.End = "UNKNOWN", "", time.Time{}
		job.Why = "Slurm has forgotten it, and has not said how it ended."
		if d.State == "PENDING" {
			job.Start = time.Time{}
		}
	case d.State == "PENDING":
		job.Why = WhyWaiting(d.Reason)
	case !ranItsCourse:
	case d.Signal == noOutputFile:
		job.Why = "Slurm could not open its output file. The file's folder must exist on the node, and be yours to write in."
	case d.Signal != 0:
		job.Signal = d.Signal
		job.Why = "It was killed by " + cmp.Or(unix.SignalName(syscall.Signal(d.Signal)), fmt.Sprint("signal ", d.Signal)) + "."
	case d.State == "FAILED" && d.Code == 0:
		job.Why = "Slurm says that it failed, and gives no exit code."
	default:
		job.ExitCode = &d.Code
		if d.Code != 0 {
			job.Why = fmt.Sprintf("It ended with exit code %d.", d.Code)
		}
	}
	if d.Ended() && d.Nodes == "" { // Slurm gives the time of its cancelling
		job.Start = time.Time{}
	}
	return job
}

// WhyWaiting puts a reason of Slurm's in plain words.
func WhyWaiting(reason string) string {
	lower := strings.ToLower(reason)
	for _, wait := range waits {
		if strings.HasPrefix(lower, wait[0]) {
			return wait[1]
		}
	}
	switch ofAccount := strings.HasPrefix(lower, "assoc") || strings.HasPrefix(lower, "qos") || strings.HasPrefix(lower, "max"); {
	case reason == "":
		return "Slurm has not looked at it yet."
	case ofAccount && (strings.Contains(lower, "perjob") || strings.Contains(lower, "pernode") || strings.HasPrefix(lower, "qosmin")):
		return "What it asks for is outside the limits of one job of yours (" + reason + "), so it will not start."
	case ofAccount:
		return "You or your account have reached a limit (" + reason + "). It starts when that leaves room."
	}
	return "Slurm gives the reason " + reason + "."
}
