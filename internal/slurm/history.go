package slurm

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

// historyWindow is how much of the end of the history is read: some 40,000 jobs.
const historyWindow = 16 << 20

// An Ended job is one of the history. Its Reason is empty.
type Ended struct {
	Listed
	// Exit is the script's code and signal, as in 1:0.
	Exit string `json:"exit"`
}

// History returns up to so many jobs, the latest first. It reads the file of jobcomp/filetxt,
// so it works only on the controller's machine.
func (c Client) History(ctx context.Context, most int) ([]Ended, error) {
	settings, err := c.run(ctx, "", "scontrol", "show", "config")
	if err != nil {
		return nil, err
	}
	place := regexp.MustCompile(`(?m)^JobCompLoc += (.+)$`).FindStringSubmatch(settings)
	if place == nil || !strings.Contains(settings, "= jobcomp/filetxt\n") {
		return nil, errors.New("there is no history of jobs, which takes JobCompType=jobcomp/filetxt in slurm.conf")
	}
	file, err := os.Open(place[1])
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the history of jobs is on the machine of Slurm's controller")
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	_, _ = file.Seek(-historyWindow, io.SeekEnd) // a shorter one is read from its start
	text, err := io.ReadAll(file)
	return parseHistory(string(text), most), err
}

// parseHistory finds each record by its first and last fields, since the file quotes nothing.
func parseHistory(text string, most int) (jobs []Ended) {
	record := regexp.MustCompile(`(?s)^JobId=(\d+) UserId=(\S*)\(\d+\) GroupId=.*?\(\d+\) Name=(.*) JobState=(\w+) Partition=(\S*) TimeLimit=\S* ` +
		`StartTime=(\S*) EndTime=(\S*) NodeList=(\S*) NodeCnt=\d+ ProcCnt=(\d+) WorkDir=(.*) ReservationName=.* SubmitTime=(\S*) .* ExitCode=(\S*) *\n$`)
	end := len(text)
	for _, start := range slices.Backward(regexp.MustCompile(`(?m)^JobId=\d+ UserId=`).FindAllStringIndex(text, -1)) {
		if len(jobs) >= most {
			break
		}
		if f := record.FindStringSubmatch(text[start[0]:min(end, start[0]+1<<16)]); f != nil {
			jobs = append(jobs, Ended{Listed{ID: f[1], User: f[2], Name: f[3], State: f[4], Queue: f[5], Start: moment(f[6]), End: moment(f[7]),
				Nodes: strings.TrimPrefix(f[8], "(null)"), CPUs: whole(f[9]), Folder: f[10], Submitted: moment(f[11])}, f[12]})
			end = start[0]
		} else if len(jobs) == 0 && !strings.HasSuffix(text[:end], "\n") { // it is being written
			end = start[0]
		}
	}
	return jobs
}
