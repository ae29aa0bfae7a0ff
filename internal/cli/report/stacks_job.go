package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
)

// JobTable returns the table of parallel jobs.
func JobTable() *Table[stacks.Job] {
	return &Table[stacks.Job]{Columns: []Column[stacks.Job]{
		{Title: "JOB", Text: func(j stacks.Job) string { return cmp.Or(j.ID, "-") }},
		{Title: "LAUNCHER", Text: func(j stacks.Job) string { return cmp.Or(j.Launcher, "-") }},
		{Title: "USER", Text: func(j stacks.Job) string { return j.User }},
		{Title: "RANKS", Figure: true, Text: rankCount},
		{Title: "ELAPSED", Figure: true, Text: func(j stacks.Job) string { return clock(j.Age) }},
		{Title: "PROGRAM", Text: func(j stacks.Job) string { return strings.Join(j.Programs(), ",") }},
		{Title: "NODES", Text: func(j stacks.Job) string { return j.Nodes().String() }},
	}}
}

func rankCount(j stacks.Job) string {
	if len(j.Missing) > 0 {
		return fmt.Sprintf("%d of %d", len(j.Ranks), len(j.Ranks)+len(j.Missing))
	}
	return fmt.Sprint(len(j.Ranks))
}

// PrintPicture prints a job's tree, and names every rank that is not in it.
func (c *Console) PrintPicture(p stacks.Picture) {
	programs := Plain(strings.Join(p.Programs(), ", "))
	if p.Launcher != "" {
		c.Out.Printf("%s job %s: %s", Plain(p.Launcher), Plain(p.ID), programs)
	} else {
		var numbers []string
		for _, rank := range p.Ranks {
			numbers = append(numbers, fmt.Sprintf("%d=%s", rank.Rank, rank.ID()))
		}
		c.Out.Printf("%s: not the ranks of one job, so numbered %s", programs, strings.Join(numbers, " "))
	}
	c.Out.PrintStacks(p.Tree, p.Ranks)

	var causes []string
	untraced := map[string][]int{}
	for _, rank := range p.Ranks {
		if cause, found := p.Untraced[rank.Rank]; found {
			if untraced[cause] == nil {
				causes = append(causes, cause)
			}
			untraced[cause] = append(untraced[cause], rank.Rank)
		}
	}
	places := placesOf(p.Ranks)
	for _, cause := range causes {
		c.Note("%s: not traced: %s", places.label(untraced[cause]), Plain(cause))
	}
	if len(p.Missing) > 0 {
		c.Note("[%s]: not found: ended, or on other nodes", stacks.FormatRanks(p.Missing))
	}
}

type jobObject struct {
	ID       string       `json:"job,omitempty"`
	Launcher string       `json:"launcher,omitempty"`
	Slurm    string       `json:"slurm_job,omitempty"`
	User     string       `json:"user"`
	Age      float64      `json:"elapsed_seconds"`
	Ranks    []rankObject `json:"ranks"`
	Missing  []int        `json:"missing"`
}

type rankObject struct {
	Rank    int    `json:"rank"`
	Node    string `json:"node"`
	PID     int    `json:"pid"`
	Program string `json:"program"`
	Error   string `json:"error,omitempty"`
}

func objectOf(j stacks.Job, untraced map[int]string) jobObject {
	object := jobObject{j.ID, j.Launcher, j.Slurm, j.User, j.Age, nil, append([]int{}, j.Missing...)}
	for _, r := range j.Ranks {
		object.Ranks = append(object.Ranks, rankObject{r.Rank, r.Node, r.PID, r.Program, untraced[r.Rank]})
	}
	return object
}

// JobsJSON prints an object a job.
func (c *Console) JobsJSON(jobs []stacks.Job) {
	for _, job := range jobs {
		c.Out.PrintJSON(objectOf(job, nil))
	}
}

// PictureJSON prints a job and its tree as one object.
func (c *Console) PictureJSON(p stacks.Picture) {
	c.Out.PrintJSON(struct {
		jobObject
		Tree []*stacks.Tree `json:"tree"`
	}{objectOf(p.Job, p.Untraced), append([]*stacks.Tree{}, p.Tree.Calls...)})
}

// FailuresJSON prints an object for each node that gave no answer.
func (c *Console) FailuresJSON(results []cluster.Result) {
	for _, result := range results {
		c.Out.PrintJSON(struct {
			Node string `json:"node"`
			ending
		}{result.Node, endingOf(result.State, result.Cause())})
	}
}
