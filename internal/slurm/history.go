package slurm

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// historyWindow is how much of the end of the file is read: some 40,000 jobs.
	historyWindow, historyBlock = 16 << 20, 256 << 10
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
		return readHistory(setting("JobCompLoc"), since)
	case setting("AccountingStorageType") == "accounting_storage/slurmdbd":
		return c.accounted(ctx, since)
	}
	return nil, ErrNoHistory
}

// readHistory goes back from the end of the file, a block at a time, for no further than it must.
func readHistory(path string, since time.Time) (jobs []Detailed, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	var text []byte // the end of a line whose start has not been read
	for end := size; err == nil && end > max(0, size-historyWindow); end -= historyBlock {
		start := max(0, end-historyBlock)
		text = slices.Insert(text, 0, make([]byte, end-start)...)
		_, err = file.ReadAt(text[:end-start], start)
		for err == nil && len(text) > 0 {
			from := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
			if from == 0 && start > 0 {
				break
			}
			job, isWhole := recorded(string(text[from:]))
			if text = text[:from]; isWhole && !job.End.IsZero() && job.End.Before(since) {
				return jobs, nil
			} else if isWhole && job.Ended() { // one that was requeued has more lines
				jobs = append(jobs, job)
			}
		}
	}
	return jobs, err
}

// recorded reads a line of the file. It takes no path from it, since those from before the Guard may be false.
// Nothing is quoted, so fields are found from the ends, and from the one key that no user's text holds.
func recorded(line string) (job Detailed, isWhole bool) {
	isWhole = strings.HasPrefix(line, "JobId=") && strings.HasSuffix(line, "\n")
	around := func(text, key string) (before, from string) {
		at := strings.LastIndex(text, key)
		isWhole = isWhole && at >= 0
		return text[:max(at, 0)], text[max(at, 0):]
	}
	value := func(text, key string) string {
		_, after, _ := strings.Cut(text, key)
		word, _, _ := strings.Cut(after, " ")
		return word
	}
	who, run := around(line, " JobState=")
	run, ending := around(strings.TrimSpace(run), " SubmitTime=")
	run, share := around(run, " ReservationName=")
	run, _, _ = strings.Cut(run, " WorkDir=")
	who, name, _ := strings.Cut(who, ") Name=")
	user, uid := around(value(who, " UserId="), "(")
	job = Detailed{Listed: Listed{ID: value(who, "JobId="), User: user, UID: whole(strings.Trim(uid, "()")), Name: name, State: value(run, "JobState="), Queue: value(run, " Partition="),
		Start: moment(value(run, " StartTime=")), End: moment(value(run, " EndTime=")), Nodes: given(value(run, " NodeList=")),
		CPUs: whole(value(run, " ProcCnt=")), Submitted: moment(value(ending, " SubmitTime="))},
		Limit: value(run, " TimeLimit="), Resources: value(share, " Tres="), Account: given(value(share, " Account="))}
	job.Number = whole(job.ID)
	job.setExit(value(ending, " ExitCode="))
	if minutes := whole(job.Limit); minutes > 0 {
		job.Limit = asInQueue(fmt.Sprintf("%d-%02d:%02d:00", minutes/1440, minutes/60%24, minutes%60))
	}
	// A greater task stands for all that never started.
	if task, err := strconv.ParseInt(value(ending, " ArrayTaskId="), 10, 32); err == nil {
		job.ID = fmt.Sprint(value(ending, " ArrayJobId="), "_", task)
	} else if leader := value(ending, " HetJobId="); leader != "" {
		job.ID = leader + "+" + value(ending, " HetJobOffset=")
	}
	return job, isWhole && ValidID(job.ID)
}

// asInQueue spells a time limit as squeue does, so that it does not change when a job ends.
func asInQueue(limit string) string {
	for _, zeros := range []string{"0-", "00:", "0"} {
		limit = strings.TrimPrefix(limit, zeros)
	}
	return limit
}

func (c Client) accounted(ctx context.Context, since time.Time) (jobs []Detailed, _ error) {
	const names = "JobID,JobName,User,Partition,State,NodeList,NCPUS,WorkDir,Submit,Start,End,JobIDRaw,Account,Timelimit,AllocTRES,ExitCode,UID"
	cutter := newCutter(strings.Count(names, ",")+1, func(f []string) {
		state, _, _ := strings.Cut(f[4], " ") // as in CANCELLED by 1000
		job := Detailed{Listed: Listed{ID: f[0], Name: f[1], User: f[2], UID: whole(f[16]), Queue: f[3], State: state, Nodes: given(f[5]), CPUs: whole(f[6]),
			Folder: f[7], Submitted: moment(f[8]), Start: moment(f[9]), End: moment(f[10])}, Number: whole(f[11]), Account: f[12], Limit: asInQueue(f[13]), Resources: f[14]}
		job.setExit(f[15])
		jobs = append(jobs, job)
	})
	if err := c.list(ctx, cutter, "sacct", "--allusers", "--allocations", "--parsable", "--delimiter="+cutter.end, "--format="+names,
		"--state=BF,CA,CD,DL,F,NF,OOM,PR,TO", fmt.Sprintf("--starttime=now-%d", int(min(time.Since(since), accountingWindow).Seconds())+1), "--endtime=now"); err != nil {
		return nil, err
	}
	slices.SortStableFunc(jobs, func(a, b Detailed) int { return b.End.Compare(a.End) })
	return jobs, nil
}
