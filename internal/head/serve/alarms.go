package serve

import (
	"path/filepath"

	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

func (s *server) openAlarms() error {
	s.alarms = &alarm.Keeper{Paths: s.Paths, Served: s.cluster, Board: s.board, Latest: s.monitor.Latest, Log: s.Log,
		Slurm: s.drainer}
	return s.alarms.Open()
}

// drainer keeps a demo to a Slurm of its own, which it never has: the machine's may have nodes of the same names.
func (s *server) drainer() alarm.Drainer {
	if s.Demo {
		return slurm.Client{Config: filepath.Join(s.Paths.Slurm, "slurm.conf")}
	}
	return batch.Client(s.Paths, s.cluster())
}
