package farm

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/cluster"
)

// resume goes through a list with a log, and returns the numbers of the tasks that ran.
func resume(t *testing.T, path, source, list string, failing ...int) (ran []int) {
	t.Helper()
	template, _ := ParseTemplate(source)
	log, err := OpenLog(path, "/folder", true)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	for task, err := range (List{Text: strings.NewReader(list)}).tasks(template) {
		if err != nil {
			t.Fatal(err)
		}
		if log.recall(template, &task) {
			continue
		}
		r := Result{Task: task, Result: cluster.Result{State: cluster.OK}}
		if ran = append(ran, task.Number); slices.Contains(failing, task.Number) {
			r.State = cluster.Failed
		}
		if err := log.record(template, r); err != nil {
			t.Fatal(err)
		}
	}
	return ran
}

func TestResumingAChangedList(t *testing.T) {
	path := t.TempDir() + "/log"
	for _, step := range []struct {
		source, list  string
		failing, want []int
	}{
		{"", "a\nb\nb\nb\n\xfe", []int{3}, []int{1, 2, 3, 4, 5}},
		{"", "a\nb\nb\nb\n\xfe", nil, []int{3}},
		{"", "new\nb\nb\n\xff\nb\na\nb", nil, []int{1, 4, 7}},
		{"gzip", "a\nb", nil, []int{1, 2}},
		{"gzip {}", "b\na", nil, nil},
		{"gzip {} >{#}", "a\nb", nil, []int{1, 2}},
		{"gzip {} >{#}", "a\nc\nb", nil, []int{2, 3}},
	} {
		if ran := resume(t, path, step.source, step.list, step.failing...); !slices.Equal(ran, step.want) {
			t.Errorf("%q of %q ran %v, want %v", step.source, step.list, ran, step.want)
		}
	}
}

func TestALogCutAtAnyByte(t *testing.T) {
	path, all := t.TempDir()+"/log", []int{1, 2}
	resume(t, path, "", "a\nb")
	whole, _ := os.ReadFile(path)
	for size := range len(whole) {
		// A power cut can also leave zeros where the rest was to be.
		for _, zeros := range []int{0, 5} {
			if err := os.WriteFile(path, append(whole[:size:size], make([]byte, zeros)...), 0o600); err != nil {
				t.Fatal(err)
			}
			want := all[max(bytes.Count(whole[:size], []byte("}"))-1, 0):]
			if ran, again := resume(t, path, "", "a\nb"), resume(t, path, "", "a\nb"); !slices.Equal(ran, want) || again != nil {
				t.Fatalf("cut at %d with %d zeros: ran %v and then %v, want %v", size, zeros, ran, again, want)
			}
		}
	}
}

func TestLogsThatAreRefused(t *testing.T) {
	path := t.TempDir() + "/log"
	refused := func(folder string, resume bool, want string) {
		t.Helper()
		before, _ := os.ReadFile(path)
		_, err := OpenLog(path, folder, resume)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || !bytes.Equal(before, after) {
			t.Errorf("got %v, want %q and the file as it was", err, want)
		}
	}
	resume(t, path, "", "a")
	refused("/folder", false, "give --resume")
	refused("/other", true, "ran in /folder, not /other")
	first, err := OpenLog(path, "/folder", true)
	if err != nil {
		t.Fatal(err)
	}
	refused("/folder", true, "another farm")
	first.Close()
	for text, want := range map[string]string{"notes": "not the log", "{}\n": "not the log", `{"huddle_farm_log":2}` + "\n": "format 2"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		refused("/folder", true, want)
	}
}

// FuzzLog puts anything between the entries of two farms.
func FuzzLog(f *testing.F) {
	f.Add("a\n\xff\na", `{"state":"ok","key":"00"}`+"\n{\x00")
	f.Fuzz(func(t *testing.T, list, damage string) {
		for _, err := range (List{Text: strings.NewReader(list)}).tasks(Template{}) {
			if err != nil {
				return
			}
		}
		path := t.TempDir() + "/log"
		resume(t, path, "", list, 1)
		before, _ := os.ReadFile(path)
		if err := os.WriteFile(path, append(before, damage...), 0o600); err != nil {
			t.Fatal(err)
		}
		if ran, again := resume(t, path, "", list), resume(t, path, "", list); len(ran) > 1 || again != nil {
			t.Errorf("ran %v, and then %v", ran, again)
		}
	})
}
