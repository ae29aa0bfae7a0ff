package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// standIn gives a client one of Slurm's programs as a script.
func standIn(t testing.TB, program, script string) Client {
	path := written(t, program, "#!/bin/sh\n"+script)
	t.Setenv("PATH", filepath.Dir(path)+":"+os.Getenv("PATH"))
	return Client{Config: path}
}

// queuedRow has queuedFields, each with a | after it.
func queuedRow(exit, output, errors string) string {
	return "9|job|ann|q|FAILED|NonZeroExitCode|n1|2|/w|2026-01-01T00:00:00|2026-01-01T00:00:01|N/A|9|(null)|1:00:00|cpu=2,mem=2G,node=1|" +
		exit + "|/w/job.sh|" + output + "|" + errors + "|n1|1|0|1000|"
}

func TestEachVersionOfSqueueMeansTheSame(t *testing.T) {
	for version, row := range map[string]string{
		"22.05": queuedRow("768", "/w/slurm-9.out", "/w/slurm-9.out"),
		"23.02": queuedRow("3:0", "/w/slurm-9.out", "/w/slurm-9.out"),
		"24.05": queuedRow("3:0", "/w/slurm-%j.out", "/w/slurm-%j.out"),
		"25.11": queuedRow("3:0", "(null)", ""),
	} {
		if j := queued(strings.Split(row, "|")); j.Code != 3 || j.Signal != 0 || j.Output != "/w/slurm-9.out" || j.Errors != "" {
			t.Errorf("%s: %+v", version, j)
		}
	}
}

func TestFileNames(t *testing.T) {
	for _, c := range [][4]string{
		{"9", "/p%j/slurm-9.out", "n1", "/p%j/slurm-9.out"},
		{"8+1", "/p%j/slurm-%j.out", "n1", "/p%j/slurm-9.out"},
		{"3_1", "/p%j/slurm-9.out", "n1", "/p%j/slurm-3_1.out"},
		{"3_1", "/p%j/slurm-%A_%a.out", "n1", "/p%j/slurm-3_1.out"},
		{"3_1", "", "n1", "/p%j/slurm-3_1.out"},
		{"3_1", "slurm-%j.out", "n1", "/p%j/slurm-9.out"},
		{"3_1", "/%A_%3a-%j-%N-%%j-%x-%u", "n1", "/3_001-9-n1-%j-a%jb-ann"},
		{"3_15", "logs/%b.%r", "n1", "/p%j/logs/5.2"},
		{"9", "/%N", "", "/" + AnyNode},
		{"9", `/a\%j`, "n1", "/a%j"},
		{"9_[1-3]", "/%a", "", ""},
	} {
		job := Detailed{Listed: Listed{ID: c[0], Name: "a%jb", User: "ann", Folder: "/p%j"}, Number: 9}
		if got := job.fileName(c[1], c[2], "2"); got != c[3] {
			t.Errorf("%q gave %q", c, got)
		}
	}
}

func TestManyNodesThatSlurmCannotFoldAreAskedFor(t *testing.T) {
	c := standIn(t, "sinfo", `for a; do case $a in --nodes=*) last=${a##*,};; --format=*) end=${a##*%m};; esac; done
printf "%s$end" "$last" idle none q 1 0/1/0/1 1`)
	nodes, err := c.Nodes(t.Context(), "node[00001-12000]-ib")
	if err != nil || nodes[len(nodes)-1].Name != "node12000-ib" {
		t.Error(nodes, err)
	}
}

// Rows come out as they went in, wherever the pipe has cut them, and any of them makes a job.
func FuzzRows(f *testing.F) {
	f.Add(queuedRow("0:9", "%10x/%b", `\%`), 5)
	f.Add(strings.Replace(queuedRow("", "%b", "%99999999999999999999a"), "9", "9_", 1), 1)
	f.Fuzz(func(t *testing.T, text string, step int) {
		want := make([]string, len(strings.Fields(queuedFields)))
		copy(want, strings.Split(text, "|"))
		want[0] = strings.TrimSpace(want[0])
		rows := 0
		c := newCutter(len(want), func(row []string) {
			if rows++; !slices.Equal(row, want) {
				t.Errorf("got %q, want %q", row, want)
			}
			if j := queued(row); j.Name != want[1] || j.Errors != "" && j.Errors == j.Output {
				t.Errorf("%+v", j)
			}
		})
		for piece := range slices.Chunk([]byte(strings.Repeat(strings.Join(want, c.end)+c.end+"\n", 2)), max(step, 1)) {
			_, _ = c.Write(piece)
		}
		if rows != 2 || c.rest() != "" {
			t.Errorf("%d rows, and %q", rows, c.rest())
		}
	})
}

func BenchmarkKnown(b *testing.B) {
	const count = 100_000
	c := standIn(b, "squeue", fmt.Sprintf(`for a; do end=${a##*:}; done
yes "$(echo '%s' | sed "s/|/$end/g")" | head -n %d`, queuedRow("0", "/w/%x-%j.out", "/w/%x-%j.out"), count))
	for b.Loop() {
		if jobs, err := c.Known(b.Context()); len(jobs) != count {
			b.Fatal(err)
		}
	}
}
