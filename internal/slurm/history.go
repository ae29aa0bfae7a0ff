package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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

// ErrNoHistory says that Slurm writes down no job that has ended, or not where this machine can read it.
var ErrNoHistory = errors.New("this Slurm keeps no history that the head can read, " +
	"which takes slurmdbd, or JobCompType=jobcomp/filetxt and the controller on the head")

// History returns the jobs that have ended since a time, the latest first. It reads the file
// of jobcomp/filetxt where that is on this machine, and else asks sacct.
func (c Client) History(ctx context.Context, since time.Time) ([]Detailed, error) {
	settings, err := c.run(ctx, "scontrol", "show", "config")
	if err != nil {
		return nil, err
	}
	err = ErrNoHistory
	if place := regexp.MustCompile(`(?m)^JobCompLoc += (.+)$`).FindStringSubmatch(settings); place != nil && strings.Contains(settings, "= jobcomp/filetxt\n") {
		text, unread := readEnd(place[1])
		if unread == nil {
			return parseHistory(text, since), nil
		} else if !errors.Is(unread, fs.ErrNotExist) {
			err = unread
		}
	}
	if strings.Contains(settings, "= accounting_storage/slurmdbd\n") {
		return c.accounted(ctx, since)
	}
	return nil, err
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

// parseHistory finds each record by its first and last fields, since the file quotes nothing.
func parseHistory(text string, since time.Time) (jobs []Detailed) {
	record := regexp.MustCompile(`(?s)^JobId=(\d+) UserId=(\S*)\(\d+\) GroupId=.*?\(\d+\) Name=(.*) JobState=(\w+) Partition=(\S*) TimeLimit=(\S*) ` +
		`StartTime=(\S*) EndTime=(\S*) NodeList=(\S*) NodeCnt=\d+ ProcCnt=(\d+) WorkDir=(.*) ReservationName=\S* (?:Gres|Tres)=(\S*) Account=(\S*) .*SubmitTime=(\S*) ` +
		`EligibleTime=\S*(?: ArrayJobId=(\d+) ArrayTaskId=(\d+))?(?: HetJobId=(\d+) HetJobOffset=(\d+))? .* ExitCode=(\S*) *\n$`)
	ending := regexp.MustCompile(` ExitCode=\S* *\n$`)
	for start, end := len(text), len(text); start > 0; {
		start = strings.LastIndex(text[:start], "\nJobId=") + 1
		f := record.FindStringSubmatch(strings.Clone(text[start:min(end, start+1<<16)]))
		// What does not follow the end of a record is a line of some job's name.
		if f == nil || start > 0 && !ending.MatchString(text[max(0, start-64):start]) {
			if len(jobs) == 0 && !strings.HasSuffix(text[:end], "\n") { // it is being written
				end = start
			}
			continue
		}
		job := Detailed{Listed: Listed{ID: f[1], User: f[2], Name: f[3], State: f[4], Queue: f[5], Start: moment(f[7]), End: moment(f[8]),
			Nodes: given(f[9]), CPUs: whole(f[10]), Folder: f[11], Submitted: moment(f[14])},
			Number: whole(f[1]), Limit: f[6], Resources: f[12], Account: given(f[13])}
		if minutes := whole(job.Limit); minutes > 0 {
			job.Limit = strings.TrimPrefix(fmt.Sprintf("%d-%02d:%02d:00", minutes/1440, minutes/60%24, minutes%60), "0-")
		}
		if f[16] != "" && whole(f[16]) < 1<<31 { // a greater one is for all the tasks that never started
			job.ID = f[15] + "_" + f[16]
		} else if f[17] != "" {
			job.ID = f[17] + "+" + f[18]
		}
		if job.setExit(f[19]); !job.End.IsZero() && job.End.Before(since) {
			break
		} else if end = start; job.Ended() { // one that was requeued has more lines
			jobs = append(jobs, job)
		}
	}
	return jobs
}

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
			Folder: f[7], Submitted: moment(f[8]), Start: moment(f[9]), End: moment(f[10])}, Number: whole(f[11]), Account: f[12], Limit: f[13], Resources: f[14]}
		job.setExit(f[15])
		jobs = append(jobs, job)
	}
	slices.SortStableFunc(jobs, func(a, b Detailed) int { return b.End.Compare(a.End) })
	return jobs, err
}
