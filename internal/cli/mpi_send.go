package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/internal/job/send"
)

// ship returns the job that runs the copies.
func (a *App) ship(ctx context.Context, c *cluster.Cluster, job mpi.Job, inputs []string) (mpi.Job, error) {
	shipment, err := send.Plan(job, inputs)
	if err != nil {
		return job, fmt.Errorf("--send: %w", err)
	}
	bar := a.console.NewBar()
	err = shipment.Deliver(ctx, c, bar.Show)
	bar.Remove()
	if err != nil {
		return job, a.unprepared(err, "the files could not be sent")
	}
	if !a.json && report.IsTerminal(os.Stderr) {
		a.console.Err.Printf("huddle: the ranks run in %s on each node", report.OneLine(shipment.Job.Programs[0].Folder))
	}
	return shipment.Job, nil
}
