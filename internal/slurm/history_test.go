package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheHistoryFile(t *testing.T) {
	line := func(number int, state, day, array, exit string) string {
		return fmt.Sprintf("JobId=%d UserId=ann(1) GroupId=ann(1) Name=a b JobState=%s Partition=q TimeLimit=1501 StartTime=%[3]s EndTime=%[3]s "+
			"NodeList=n1 NodeCnt=1 ProcCnt=2 WorkDir=/w ReservationName= Tres=cpu=2 Account= QOS= WcKey= Cluster=unknown SubmitTime=%[3]s "+
			"EligibleTime=%[3]s%s DerivedExitCode=0:0 ExitCode=%s \n", number, state, "2026-01-"+day+"T00:00:00", array, exit)
	}
	text := line(1, "COMPLETED", "01", "", "0:0") + line(2, "PENDING", "03", "", "0:0") + strings.Replace(line(2, "FAILED", "04", "", "3:0"), "1501", "7", 1) +
		line(5, "FAILED", "05", " ArrayJobId=4 ArrayTaskId=7", "0:9") + "JobId=6 UserId=an"
	var got []string
	for _, job := range parseHistory(text, moment("2026-01-02T00:00:00")) {
		got = append(got, fmt.Sprint(job.ID, " ", job.Name, job.Folder, " ", job.Limit, " ", job.Number, job.Code, job.Signal))
	}
	if got := strings.Join(got, "|"); got != "4_7 a b 1-01:01:00 5 0 9|2 a b 7:00 2 3 0" {
		t.Error(got)
	}
}

// A database is too much for a test, so these print what Slurm 22.05 does with one.
func TestTheHistoryComesFromSacctWhereTheFileIsNotGuarded(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"scontrol": `printf '%s\n' 'Configuration data as of now' 'AccountingStorageType   = accounting_storage/slurmdbd' \
'JobCompLoc  = /dev/null' 'JobCompType = jobcomp/filetxt' 'JobSubmitPlugins = lua' "SLURM_CONF = $PATH/slurm.conf"`,
		GuardFile: "the site's own",
		"sacct": `for a; do case $a in --delimiter=*) end=${a#*=};; esac; done
printf "%s$end" 4_7 'a|
b' ann q 'CANCELLED by 1000' 'None assigned' 2 /w 2026-01-01T00:00:00 None 2026-01-02T00:00:00 5 lab 00:07:00 '' 0:15; echo`,
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", folder)
	jobs, err := Client{Config: folder}.History(t.Context(), time.Time{})
	if err != nil || len(jobs) != 1 {
		t.Fatal(jobs, err)
	}
	if j := jobs[0]; j.ID != "4_7" || j.Name != "a|\nb" || j.State != "CANCELLED" || j.Nodes != "" || j.Number != 5 || j.Limit != "7:00" || j.Signal != 15 || !j.Start.IsZero() {
		t.Errorf("%+v", j)
	}
}

func TestFileNames(t *testing.T) {
	for _, c := range [][4]string{
		{"9", "/p%j/slurm-9.out", "n1", "/p%j/slurm-9.out"},
		{"3_1", "/p%j/slurm-9.out", "n1", "/p%j/slurm-3_1.out"},
		{"3_1", "/%A_%3a-%j-%N-%%j-%x-%u", "n1", "/3_001-9-n1-%j-a%jb-ann"},
		{"9", "/%N", "", "/" + AnyNode},
		{"9", `/a\%j`, "n1", "/a%j"},
		{"9_[1-3]", "/%a", "", ""},
	} {
		job := Detailed{Listed: Listed{ID: c[0], Name: "a%jb", User: "ann", Folder: "/p%j"}, Number: 9}
		if got := job.fileName(c[1], c[2]); got != c[3] {
			t.Errorf("%q gave %q", c, got)
		}
	}
}
