package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/cores"
	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/internal/job/place"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// launch opens the cluster, places the ranks, and calls use with a job that lacks
// only its input, output and signals.
func (a *App) launch(ctx context.Context, m *mpiLine, use func(*cluster.Cluster, mpi.Job) error) error {
	if err := m.check(); err != nil {
		return err
	}
	c, err := m.open(ctx, a.console)
	if err != nil {
		return err
	}
	defer c.Close()
	if m.byThreads && m.binding.Width > 0 {
		m.binding.Bind = cmp.Or(m.binding.Bind, cores.HWThread)
	}
	if m.binding.Run > 0 {
		if m.placing.Parts, err = place.CountParts(ctx, c, m.binding.Map); err != nil {
			return a.unprepared(err, "the nodes' CPUs could not be counted")
		}
	}
	job := mpi.Job{Timeout: m.timeout, Binding: m.binding}
	job.Notice = func(text string) { a.console.Err.Printf("huddle: %s", report.OneLine(text)) }
	job.Folder, _ = os.Getwd() // if it is gone, ranks start at home
	if !m.onlyNamed {
		job.Environment = slurm.WithoutStep(os.Environ())
	}
	for _, program := range m.programs {
		job.Programs = append(job.Programs, mpi.Program{Args: program.Args, Env: slices.Concat(m.env, program.Env), Folder: program.Folder})
	}
	if job.Ranks, err = m.place(c.Listing()); err != nil {
		return err
	}
	if m.send {
		if job, err = a.ship(ctx, c, job, m.inputs); err != nil {
			return err
		}
	}
	return use(c, job)
}

// unprepared prints why nodes failed in work that comes before the job.
func (a *App) unprepared(err error, why string) error {
	var failed *cluster.Error
	if !errors.As(err, &failed) {
		return err
	}
	for i, result := range failed.Results {
		if len(result.Stderr) > 0 {
			failed.Results[i].Err = errors.New(connect.LastLine(result.Stderr))
		}
	}
	if a.json {
		text, _ := json.Marshal(map[string]string{"error": why + ": " + failed.Error()})
		a.console.Err.Printf("%s", text)
	} else {
		a.console.ListCauses(failed.Results)
		a.console.Err.Printf("huddle: no rank was started, since %s", why)
	}
	return err
}

func (m *mpiLine) place(listing []hosts.Turn) (ranks []mpi.Rank, err error) {
	if !m.hostsApart() {
		return m.placeOn(listing, 0, m.programs)
	}
	for i, program := range m.programs {
		nodes, err := hosts.Selection{Hosts: program.hosts, Exclude: m.options.Exclude, Local: m.options.Local}.Nodes()
		if err != nil {
			return nil, err
		}
		own, err := m.placeOn(hosts.Listing(nodes), i, m.programs[i:i+1])
		if err != nil {
			return nil, fmt.Errorf("%.80s: %w", program.Args[0], err)
		}
		ranks = append(ranks, own...)
	}
	return ranks, nil
}

// placeOn places programs that share hosts. Of several, each with no count has one rank.
func (m *mpiLine) placeOn(listing []hosts.Turn, first int, programs []*mpiProgram) (ranks []mpi.Rank, err error) {
	total := programs[0].count
	if len(programs) > 1 {
		total = 0
		for _, program := range programs {
			total += min(max(program.count, 1), place.MaxRanks+1)
		}
	}
	nodes, err := place.Ranks(listing, total, m.placing)
	for i, taken := 0, 0; len(ranks) < len(nodes); taken++ {
		if i+1 < len(programs) && taken == max(programs[i].count, 1) {
			i, taken = i+1, 0
		}
		ranks = append(ranks, mpi.Rank{Node: nodes[len(ranks)], Program: first + i})
	}
	return ranks, err
}
