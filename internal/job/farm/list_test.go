package farm

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestListsAsPeopleSaveThem(t *testing.T) {
	echo, _ := ParseTemplate("echo")
	for _, c := range []struct {
		text     string
		null     bool
		template Template
		want     string
	}{
		{text: "\ufeffa\r\n\r\n \t\r\n # b\r\n\ufeffc", want: `1"a" 5"c" `},
		{text: "# a\n b \nc\rd\n", template: echo, want: `1"# a" 2" b " 3"c\rd" `},
		{text: "a\r\n\x00\x00 \x00", null: true, want: `1"a\r\n" 3" " `},
		{text: "a\rb\r", want: "list:1: the lines end in carriage returns"},
		{text: "\xff\xfea\x00\n\x00", want: "list:1: a NUL byte"},
		{text: "a\n" + strings.Repeat("b", 1<<20) + "\nc\n", want: `1"a" list:2: the command would be longer`},
	} {
		got := ""
		for task, err := range (List{Name: "list", Text: strings.NewReader(c.text), Null: c.null}).tasks(c.template) {
			if err != nil {
				got += err.Error()[:min(len(err.Error()), len(c.want)-len(got))]
			} else {
				got += fmt.Sprintf("%d%q ", task.Number, task.Text)
			}
		}
		if got != c.want {
			t.Errorf("%.40q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestAMillionTasksComeOutInOrder(t *testing.T) {
	const count = 1_000_000
	finished := false
	q := newQueue(func() { finished = true })
	for i := range count {
		q.add(t.Context(), Task{Number: i, repeat: i % 3, Text: fmt.Sprint("task ", i)})
	}
	q.endList()
	for i := range count {
		task, _ := q.take(t.Context())
		if task != (Task{Number: i, repeat: i % 3, Text: fmt.Sprint("task ", i)}) || finished {
			t.Fatalf("task %d is %+v; finished: %v", i, task, finished)
		}
		q.end()
	}
	if !finished || len(q.pages) > 1 {
		t.Errorf("finished: %v, with %d pages", finished, len(q.pages))
	}
}

func TestTheTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter
		m.addSlots(2)
		first, second := m.begin(), m.begin()
		time.Sleep(time.Minute)
		m.end(first, true)
		m.end(second, true)
		m.begin()
		m.begin()
		time.Sleep(20 * time.Second)
		// The running pair has 40 s to go, and two more pairs wait.
		known, open := Progress{Waiting: 4, Listed: true}, Progress{Waiting: 4}
		m.describe(&known)
		if m.describe(&open); known.Left != 160*time.Second || open.Left != 0 {
			t.Errorf("%v left, and %v of a list that has not ended", known.Left, open.Left)
		}
	})
}

func FuzzList(f *testing.F) {
	f.Add("\ufeffa\r\n\n# b\nc", "", false)
	f.Add("1\x00-2\x00", `sh -c 'echo "{.}" $(({} + 1))' \{}`, true)
	f.Fuzz(func(t *testing.T, text, source string, null bool) {
		template, err := ParseTemplate(source)
		if err != nil {
			template = Template{}
		}
		lines, last := strings.Split(text, map[bool]string{false: "\n", true: "\x00"}[null]), 0
		for task, err := range (List{Text: strings.NewReader(text), Null: null}).tasks(template) {
			if err != nil {
				return
			}
			if task.Number <= last || task.Text == "" || strings.Contains(task.Text, "\x00") || !strings.Contains(lines[task.Number-1], task.Text) {
				t.Fatalf("task %d is %q", task.Number, task.Text)
			}
			last = task.Number
			if line := template.command(task).Line; template.source != "" && line != template.script && !isPlain(strings.ReplaceAll(line, " ", "")) {
				t.Fatalf("the shell would read %q in %q", task.Text, line)
			}
		}
	})
}
