// Package send ships a job's programs and inputs to nodes that do not share its files.
//
// They go to a folder that stands for the working folder. It is private, is the same
// for every job from there, and is never emptied, because results are written to it.
package send

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/internal/words"
)

// top holds the folders, below the one that a node's commands start in.
const top = "huddle-sent"

// A Shipment is what a job needs on its nodes.
type Shipment struct {
	// Job runs the copies.
	Job     mpi.Job
	folders []string
	copies  []cluster.Copy
}

// Plan finds the job's programs, the files that their arguments name, and the inputs,
// which may be folders. A program with a Folder gets them there. Plan reaches no node.
func Plan(job mpi.Job, inputs []string) (*Shipment, error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	sum := sha256.Sum256([]byte(host + ":" + here))
	usual := path.Join(top, fmt.Sprintf("%.64s-%x", strings.Trim(path.Base(here), "/"), sum[:4]))

	job.Folder, job.Programs = "", slices.Clone(job.Programs)
	parcels := map[string]*parcel{}
	for i := range job.Programs {
		program := &job.Programs[i]
		program.Folder = cmp.Or(program.Folder, usual)
		if parcels[program.Folder] == nil {
			parcels[program.Folder] = &parcel{here, map[string]string{}}
		}
		if program.Args, err = parcels[program.Folder].pack(program.Args, inputs); err != nil {
			return nil, err
		}
	}
	s := &Shipment{Job: job}
	for _, folder := range slices.Sorted(maps.Keys(parcels)) {
		s.route(folder, parcels[folder])
	}
	return s, nil
}

// pack returns the arguments that name the copies.
func (p *parcel) pack(args, inputs []string) (sent []string, err error) {
	for _, input := range inputs {
		if _, err := p.add(input); err != nil {
			return nil, err
		}
	}
	sent = make([]string, len(args))
	sent[0], err = p.addProgram(args[0])
	for i := 1; i < len(args) && err == nil; i++ {
		sent[i], err = p.addArgument(args[i], inputs)
	}
	return sent, err
}

// route makes one copy of all that keeps its name and goes to one folder.
func (s *Shipment) route(folder string, p *parcel) {
	if !path.IsAbs(folder) {
		folder = "./" + folder // so that it is neither an option nor a ~
	}
	s.folders = append(s.folders, folder)
	together := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(p.sources)) {
		source, parent := p.sources[name], folder+"/"+path.Dir(name)
		s.folders = append(s.folders, parent)
		switch i, begun := together[parent]; {
		case !isFile(source):
			s.copies = append(s.copies, cluster.Copy{Sources: []string{source + "/."}, Destination: folder + "/" + name})
		case path.Base(source) != path.Base(name):
			s.copies = append(s.copies, cluster.Copy{Sources: []string{source}, Destination: folder + "/" + name})
		case begun:
			s.copies[i].Sources = append(s.copies[i].Sources, source)
		default:
			together[parent] = len(s.copies)
			s.copies = append(s.copies, cluster.Copy{Sources: []string{source}, Destination: parent + "/"})
		}
	}
}

// Deliver copies the files. If a node that has ranks fails, the error is a [*cluster.Error].
func (s *Shipment) Deliver(ctx context.Context, c *cluster.Cluster, progress func(cluster.Progress)) error {
	used := map[string]bool{}
	for _, rank := range s.Job.Ranks {
		used[rank.Node] = true
	}
	c = c.Only(func(node string) bool { return used[node] })
	script := "umask 077"
	for _, folder := range slices.Compact(s.folders) {
		script += " &&\nmkdir -p " + words.Quote(folder)
	}
	_, err := c.Run(ctx, cluster.Command{Line: "/bin/sh", Stdin: strings.NewReader(script + "\n")})
	for i := 0; i < len(s.copies) && err == nil; i++ {
		s.copies[i].Progress = progress
		_, err = c.Put(ctx, s.copies[i])
	}
	return err
}
