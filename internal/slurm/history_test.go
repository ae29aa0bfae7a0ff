package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func line(number int, state, day, array, exit string) string {
	return fmt.Sprintf("JobId=%d UserId=ann(1) GroupId=ann(1) Name=a b JobState=%s Partition=q TimeLimit=1501 StartTime=%[3]s EndTime=%[3]s "+
		"NodeList=n1 NodeCnt=1 ProcCnt=2 WorkDir=/w ReservationName= Tres=cpu=2 Account= QOS= WcKey= Cluster=unknown SubmitTime=%[3]s "+
		"EligibleTime=%[3]s%s DerivedExitCode=0:0 ExitCode=%s \n", number, state, "2026-01-"+day+"T00:00:00", array, exit)
}

// written makes a file, which may be a program, in a folder of its own.
func written(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheHistoryFile(t *testing.T) {
	text := line(1, "COMPLETED", "01", "", "0:0") + line(2, "PENDING", "03", "", "0:0") + strings.Replace(line(2, "FAILED", "04", "", "3:0"), "1501", "7", 1) +
		line(5, "FAILED", "05", " ArrayJobId=4 ArrayTaskId=7", "0:9") + "JobId=6 UserId=an"
	var got []string
	jobs, err := readHistory(written(t, "history", text), moment("2026-01-02T00:00:00"))
	for _, job := range jobs {
		got = append(got, fmt.Sprint(job.ID, " ", job.User, job.UID, " ", job.Name, job.Folder, " ", job.Limit, " ", job.Number, job.Code, job.Signal))
	}
	if got := strings.Join(got, "|"); got != "4_7 ann1 a b 1-01:01:00 5 0 9|2 ann1 a b 7:00 2 3 0" || err != nil {
		t.Error(got, err)
	}
}

func TestTheHistoryIsReadAcrossBlocks(t *testing.T) {
	const count = 2000
	jobs, err := readHistory(written(t, "history", strings.Repeat(line(1, "FAILED", "01", "", "1:0"), count)), time.Time{})
	if err != nil || len(jobs) != count || slices.ContainsFunc(jobs, func(j Detailed) bool { return j != jobs[0] }) {
		t.Errorf("%d jobs: %v", len(jobs), err)
	}
}

// Whatever texts the Guard lets through, they change nothing else that is read of a job.
func FuzzRecorded(f *testing.F) {
	f.Add("a) Name=b UserId=x(0)", "/w EndTime=2000-01-01T00:00:00 SubmitTime=1 ReservationName=", " ArrayJobId=1 ArrayTaskId=2 ExitCode=9:9")
	plain := line(7, "FAILED", "05", "", "3:0")
	f.Fuzz(func(t *testing.T, name, folder, key string) {
		recorded("JobId=" + name + folder + key + "\n")
		if all := name + " " + folder + " " + key; strings.Contains(all, "JobState=") || strings.Contains(key, " ReservationName=") {
			return
		}
		want, _ := recorded(plain)
		got, isWhole := recorded(strings.NewReplacer("Name=a b", "Name="+name, "WorkDir=/w", "WorkDir="+folder, "WcKey=", "WcKey="+key).Replace(plain))
		if want.Name = name; !isWhole || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func BenchmarkHistory(b *testing.B) {
	path := written(b, "history", strings.Repeat(line(1, "FAILED", "01", "", "1:0"), 100_000)+strings.Repeat(line(2, "FAILED", "05", "", "1:0"), 100))
	for name, since := range map[string]time.Time{"first": {}, "later": moment("2026-01-02T00:00:00")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if jobs, err := readHistory(path, since); len(jobs) < 100 {
					b.Fatal(err)
				}
			}
		})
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
b' ann q 'CANCELLED by 1000' 'None assigned' 2 /w 2026-01-01T00:00:00 None 2026-01-02T00:00:00 5 lab 00:07:00 '' 0:15 1001; echo`,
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
	if j := jobs[0]; j.ID != "4_7" || j.UID != 1001 || j.Name != "a|\nb" || j.State != "CANCELLED" || j.Nodes != "" || j.Number != 5 || j.Limit != "7:00" || j.Signal != 15 || !j.Start.IsZero() {
		t.Errorf("%+v", j)
	}
}
