package slurm

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// historyWindow is how much of the end of the file is read: some 40,000 jobs.
	historyWindow = 16 << 20
	// accountingWindow is how far back the database is asked, which on a large site is much.
	accountingWindow = 7 * 24 * time.Hour
)

// GuardFile is where, beside slurm.conf, the controller looks for Guard.
const GuardFile = "job_submit.lua"

// Guard has the controller refuse a job that would write a false line, which could be
// about anybody's job, into the file of jobcomp/filetxt. No reader can tell one from a true one.
//
//go:embed guard.lua
var Guard string

// ErrNoHistory says that Slurm writes down no job that has ended, or not in a way that can be trusted.
var ErrNoHistory = errors.New("this Slurm keeps no history that the head can trust, " +
	"which takes slurmdbd, or Huddle's own queues with their " + GuardFile)

// History returns the jobs that have ended since a time, the latest first. It reads the file of
// jobcomp/filetxt where Guard keeps that true, and else asks sacct. Only sacct tells a job's Folder.
func (c Client) History(ctx context.Context, since time.Time) ([]Detailed, error) {
	settings, err := c.run(ctx, "scontrol", "show", "config")
	if err != nil {
		return nil, err
	}
	setting := func(key string) string {
		_, after, _ := strings.Cut(settings, "\n"+key+" ")
		line, _, _ := strings.Cut(after, "\n")
		return strings.TrimLeft(line, " =")
	}
	script, _ := os.ReadFile(filepath.Join(setting("SLURM_CONF"), "..", GuardFile)) // one that cannot be read proves nothing
	guarded := slices.Contains(strings.Split(setting("JobSubmitPlugins"), ","), "lua") && strings.Contains(string(script), Guard)
	switch {
	case guarded && setting("JobCompType") == "jobcomp/filetxt":
		text, err := readEnd(setting("JobCompLoc"))
		return parseHistory(text, since), err
	case setting("AccountingStorageType") == "accounting_storage/slurmdbd":
		return c.accounted(ctx, since)
	}
	return nil, ErrNoHistory
}

func readEnd(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, _ = file.Seek(-historyWindow, io.SeekEnd) // a shorter one is read from its start
	var text strings.Builder
	_, err = io.Copy(&text, file)
	return text.String(), err
}

// parseHistory takes no path from a line, since those from before the Guard may be false.
func parseHistory(text string, since time.Time) (jobs []Detailed) {
	record := regexp.MustCompile(`^JobId=(\d+) UserId=(\S*)\(\d+\) GroupId=.*?\(\d+\) Name=(.*) JobState=(\w+) Partition=(\S*) TimeLimit=(\S*) ` +
		`StartTime=(\S*) EndTime=(\S*) NodeList=(\S*) NodeCnt=\d+ ProcCnt=(\d+) WorkDir=.* ReservationName=\S* (?:Gres|Tres)=(\S*) Account=(\S*) .*SubmitTime=(\S*) ` +
		`EligibleTime=\S*(?: ArrayJobId=(\d+) ArrayTaskId=(\d+))?(?: HetJobId=(\d+) HetJobOffset=(\d+))? .* ExitCode=(\S*) *\n$`)
	for _, line := range slices.Backward(slices.Collect(strings.Lines(text))) {
		f := record.FindStringSubmatch(strings.Clone(line))
		if f == nil { // the first may be cut, and the last half written
			continue
		}
		job := Detailed{Listed: Listed{ID: f[1], User: f[2], Name: f[3], State: f[4], Queue: f[5], Start: moment(f[7]), End: moment(f[8]),
			Nodes: given(f[9]), CPUs: whole(f[10]), Submitted: moment(f[13])},
			Number: whole(f[1]), Limit: f[6], Resources: f[11], Account: given(f[12])}
		if minutes := whole(job.Limit); minutes > 0 {
			job.Limit = asInQueue(fmt.Sprintf("%d-%02d:%02d:00", minutes/1440, minutes/60%24, minutes%60))
		}
		if f[15] != "" && whole(f[15]) < math.MaxInt32 { // a greater one is for all the tasks that never started
			job.ID = f[14] + "_" + f[15]
		} else if f[16] != "" {
			job.ID = f[16] + "+" + f[17]
		}
		if job.setExit(f[18]); !job.End.IsZero() && job.End.Before(since) {
			break
		} else if job.Ended() { // one that was requeued has more lines
			jobs = append(jobs, job)
		}
	}
	return jobs
}

var leadingZeros = regexp.MustCompile(`^(0-)?(00:)?0?`)

// asInQueue spells a time limit as squeue does, so that it does not change when a job ends.
func asInQueue(limit string) string { return leadingZeros.ReplaceAllString(limit, "") }

func (j *Detailed) setExit(text string) {
	code, signal, _ := strings.Cut(text, ":")
	j.Code, j.Signal = whole(code), whole(signal)
}

func (c Client) accounted(ctx context.Context, since time.Time) (jobs []Detailed, _ error) {
	const names = "JobID,JobName,User,Partition,State,NodeList,NCPUS,WorkDir,Submit,Start,End,JobIDRaw,Account,Timelimit,AllocTRES,ExitCode"
	end := fieldEnd()
	rows, err := c.rows(ctx, strings.Count(names, ",")+1, end, "sacct", "--allusers", "--allocations", "--parsable", "--delimiter="+end, "--format="+names,
		"--state=BF,CA,CD,DL,F,NF,OOM,PR,TO", fmt.Sprintf("--starttime=now-%d", int(min(time.Since(since), accountingWindow).Seconds())+1), "--endtime=now")
	for _, f := range rows {
		state, _, _ := strings.Cut(f[4], " ") // as in CANCELLED by 1000
		job := Detailed{Listed: Listed{ID: f[0], Name: f[1], User: f[2], Queue: f[3], State: state, Nodes: given(f[5]), CPUs: whole(f[6]),
			Folder: f[7], Submitted: moment(f[8]), Start: moment(f[9]), End: moment(f[10])}, Number: whole(f[11]), Account: f[12], Limit: asInQueue(f[13]), Resources: f[14]}
		job.setExit(f[15])
		jobs = append(jobs, job)
	}
	slices.SortStableFunc(jobs, func(a, b Detailed) int { return b.End.Compare(a.End) })
	return jobs, err
}
