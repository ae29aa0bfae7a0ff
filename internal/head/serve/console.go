package serve

import (
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/console"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// openConsole stops nothing else if it fails, since nodes must boot all the same.
func (s *server) openConsole() {
	if !s.Console {
		return
	}
	opened, err := console.Open(&api.Head{Paths: s.Paths, Served: s.cluster, Board: s.board, Monitor: s.monitor, Alarms: s.alarms,
		Slurm: &batch.Watch{Client: func() slurm.Client { return batch.Client(s.Paths, s.cluster()) }},
		Call:  s.fleet.Call, Strangers: s.desk.Strangers, Log: s.Log, Demo: s.Demo})
	if err != nil {
		s.Log("the console is not served: " + err.Error())
		return
	}
	s.console = opened
}
