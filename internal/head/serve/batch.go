package serve

import (
	"context"

	"github.com/huddle-hpc/huddle/internal/head/batch"
)

func (s *server) keepSlurm(ctx context.Context) {
	(&batch.Keeper{Paths: s.Paths, Keys: s.keys, Board: s.board, Served: s.cluster, Reload: s.refresh, Call: s.fleet.Call, Log: s.Log}).Run(ctx)
}
