package power

import (
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
)

var orders = map[Action]quiet.Order{On: quiet.Start, Off: quiet.Halt, Shutdown: quiet.Halt, Cycle: quiet.Restart, Reboot: quiet.Restart}

// announce keeps the job's nodes from raising alarms, and settle takes that back for those
// that it left as they were. Power must work on a head with a full disk, so errors only cost an alarm.
func (j *Job) announce() (settle func()) {
	order, changes := orders[j.Action]
	if !changes {
		return func() {}
	}
	targets := j.Targets()
	retract, _ := quiet.Announce(j.paths, order, targets, j.Timeout+j.Stagger*time.Duration(len(targets)))
	return func() {
		var untouched []string
		for _, m := range j.machines {
			if state := m.result.State; state == cluster.Failed || state == cluster.Unreachable || state == cluster.Cancelled {
				untouched = append(untouched, m.node.Name)
			}
		}
		if untouched != nil {
			_ = retract(untouched)
		}
	}
}
