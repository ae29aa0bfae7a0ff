package serve

import (
	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/batch"
)

func (s *server) openAlarms() error {
	s.alarms = &alarm.Keeper{Paths: s.Paths, Served: s.cluster, Board: s.board, Latest: s.monitor.Latest, Log: s.Log,
		Slurm: func() alarm.Drainer { return batch.Client(s.Paths, s.cluster()) }}
	return s.alarms.Open()
}
