package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
	"github.com/huddle-hpc/huddle/internal/head/console/projects"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const longestName = 200

// A Request names one of a project, a script and an application.
type Request struct {
	Project     string `json:"project,omitempty"`
	Script      string `json:"script,omitempty"`
	Application string `json:"application,omitempty"`
	// Args are for a script, or for a project's program in place of its Makefile's.
	Args       []string         `json:"args,omitzero"`
	Parameters map[string]Value `json:"parameters,omitempty"`
	Name       string           `json:"name,omitempty"`
	config.Needs
}

// A draft is a job on its way to sbatch.
type draft struct {
	slurm.Submission
	needs       config.Needs
	interactive bool
	// made is removed if Slurm refuses the job, and scratch in any case.
	made, scratch string
}

func (c *clerk) submit(_ *http.Request, q Request) (record Record, err error) {
	if len(slices.DeleteFunc([]string{q.Project, q.Script, q.Application}, func(s string) bool { return s == "" })) != 1 {
		return record, api.Errorf(http.StatusBadRequest, "name one of a project, a script and an application")
	} else if err := q.check(); err != nil {
		return record, api.Errorf(http.StatusBadRequest, "%w", err)
	} else if err := os.MkdirAll(c.InState("jobs"), 0o700); err != nil {
		return record, err
	}
	d := &draft{Submission: slurm.Submission{Name: q.Name, Args: q.Args}, needs: q.Needs}
	id, err := c.send(d, q)
	os.RemoveAll(d.scratch)
	if errors.Is(err, slurm.ErrDown) {
		return record, fmt.Errorf("%w; it may have taken the job all the same, so look at your jobs when it is back", err)
	} else if err != nil {
		os.RemoveAll(d.made)
		return record, err
	}
	record = Record{Format: recordFormat, ID: id, Name: d.Name, Submitted: time.Now(), Folder: d.Folder, Interactive: d.interactive, Request: &q}
	if jobs, err := c.own(c.Life, id); err == nil { // the script's lines may have changed anything
		record.learn(jobs[0])
	}
	if resolved, _ := filepath.EvalSymlinks(d.Folder); record.Folder == resolved {
		record.Path, _ = files.Relative(c.Desk, d.Folder)
	}
	if err := stored.Write(c.recordPath(id), record); err != nil {
		return record, fmt.Errorf("job %s was submitted, but its form could not be saved: %w", id, err)
	}
	return record, nil
}

func (q Request) check() error {
	switch _, _, err := q.Amounts(); {
	case err != nil:
		return err
	case len(q.Name) > longestName:
		return fmt.Errorf("the name is longer than %d bytes", longestName)
	case min(q.Cores, q.Nodes, q.Gpus) < 0 || max(q.Cores, q.Nodes, q.Gpus) > 1<<24:
		return errors.New("cores, nodes and gpus must be from 0 to 16777216")
	case q.Cores > 0 && q.Nodes > q.Cores:
		return fmt.Errorf("%d nodes need a core each, and cores counts those of the whole job", q.Nodes)
	case strings.Contains(q.Name+q.Queue+q.Account+strings.Join(q.Args, ""), "\x00"):
		return errors.New("no text of a job can hold a NUL")
	case strings.Contains(q.Name+q.Queue+q.Account, "\n"):
		return errors.New("the name, queue and account must each be one line")
	case q.Application == "" && len(q.Parameters) > 0, q.Application != "" && len(q.Args) > 0:
		return errors.New("an application takes parameters, and a project or a script takes args")
	}
	return nil
}

// send goes on when the caller leaves, so that no job is taken without its record.
func (c *clerk) send(d *draft, q Request) (id string, err error) {
	switch {
	case q.Project != "":
		err = c.draftProject(d, q.Project)
	case q.Script != "":
		err = c.draftScript(d, q.Script)
	default:
		err = c.draftApplication(d, q)
	}
	if err != nil {
		return "", err
	}
	d.Queue, d.Account, d.Tasks, d.Nodes, d.GPUs = d.needs.Queue, d.needs.Account, d.needs.Cores, d.needs.Nodes, d.needs.Gpus
	if d.MemoryMiB, d.Limit, err = d.needs.Amounts(); err != nil {
		return "", err
	}
	return c.Settings().Slurm.Submit(c.Life, d.Submission)
}

var notPlain = regexp.MustCompile(`[^\pL\pN_]+`)

// newFolder makes the one that a project or an application runs in.
func (c *clerk) newFolder(d *draft) error {
	shelf := filepath.Join(c.Settings().Home, "jobs")
	if err := os.MkdirAll(shelf, 0o777); err != nil {
		return err
	}
	slug := strings.Trim(fmt.Sprintf("%.40s", notPlain.ReplaceAllString(d.Name, "-")), "-")
	first := filepath.Join(shelf, cmp.Or(slug, "job")+time.Now().Format("-20060102-150405"))
	for n, folder := 2, first; ; n, folder = n+1, fmt.Sprint(first, "-", n) {
		if err := os.Mkdir(folder, 0o700); err == nil {
			d.Folder, d.made = folder, folder
			return nil
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

// projectScript has nothing of the user's in it. A node may lack the head's huddle.
const projectScript = `#!/bin/sh
for huddle in "$HUDDLE_OF_HEAD" ` + batch.AgentCopy + ` "$(command -v huddle)"; do
	[ ! -x "$huddle" ] || exec "$huddle" mpi -n "${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}" "$@"
done
echo "huddle is not installed on $SLURMD_NODENAME; ask an admin" >&2
exit 127
`

func (c *clerk) draftProject(d *draft, name string) error {
	p, err := projects.Find(c.Desk, name)
	if err != nil {
		return err
	} else if _, err := os.Stat(p.Program); errors.Is(err, fs.ErrNotExist) {
		return api.Errorf(http.StatusConflict, "%s has no program %s yet; build it first", name, filepath.Base(p.Program))
	}
	d.Name = cmp.Or(d.Name, name)
	if err := c.newFolder(d); err != nil {
		return err
	}
	program, err := snapshot(c.Life, p, d.Folder)
	if err != nil {
		return err
	}
	if d.Args == nil {
		d.Args = p.Args
	}
	d.Args, d.Env = append([]string{program}, d.Args...), []string{"HUDDLE_OF_HEAD=" + c.Settings().Huddle}
	return d.write("project", projectScript)
}
