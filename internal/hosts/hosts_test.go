package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// setUp moves the test to a folder with the given files, where neither the
// machine's groups nor its allocation can be seen.
func setUp(t *testing.T, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	for _, variable := range strings.Fields(`SLURM_JOB_NODELIST SLURM_TASKS_PER_NODE SLURM_JOB_CPUS_PER_NODE
		PBS_NODEFILE OAR_NODEFILE OAR_NODE_FILE WCOLL XDG_CONFIG_HOME`) {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", dir)
	t.Setenv("HUDDLE_GROUPS", "groups.yaml")
	t.Setenv("CLUSTERSHELL_CFGDIR", filepath.Join(dir, "cs"))
	write(t, "groups.yaml", "")
	write(t, "cs/groups.conf", "[Main]\ndefault: unset\nconfdir:\nautodir:\n[unset]\nmap: true\n")
	for path, text := range files {
		write(t, path, text)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// expect checks the nodes of s, each written [name=][user@]host[#port][*slots].
// A want that starts with "error: " is part of a one-line error instead.
func expect(t *testing.T, s Selection, want string) {
	t.Helper()
	nodes, err := s.Nodes()
	if cause, ok := strings.CutPrefix(want, "error: "); ok {
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%+v: got %.5v, %v; want one line with %q", s, nodes, err, cause)
		}
		return
	}
	var got []string
	for _, n := range nodes {
		text := n.Host
		if n.User != "" {
			text = n.User + "@" + text
		}
		if n.Name != n.Host {
			text = n.Name + "=" + text
		}
		if n.Port != 0 {
			text += fmt.Sprint("#", n.Port)
		}
		if n.Turns[0].Slots != 0 {
			text += fmt.Sprint("*", max(n.Slots(), 1))
		}
		got = append(got, text)
	}
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("%+v: got %v, %v; want %s", s, got, err, want)
	}
}

func w(values ...string) Selection { return Selection{Include: values} }

func expectEach(t *testing.T, cases map[string]string) {
	t.Helper()
	for value, want := range cases {
		expect(t, w(value), want)
	}
}

func TestValues(t *testing.T) {
	setUp(t, map[string]string{"some [odd]&name": "f2\nf1", "empty": "# nobody", "groups.yaml": "s:\n g: g[1-2]"})
	expectEach(t, map[string]string{
		"n9,b,n[1-2],a,n9":             "n9 b n1 n2 a",
		"n[7,1-3,2] m1":                "n7 n1 n2 n3 m1",
		"n[1-4]!n2!n3,n2":              "n1 n4 n2",
		"n[4,1-3]&n[3-9]^n[1,3]":       "n4 n1",
		"a@n[1-2],n7:2222":             "a@n1 a@n2 n7#2222",
		"n1,a@n1,a@n1":                 "a@n1",
		"a@n[1-2]!n2,b@n2":             "a@n1 b@n2",
		"me@corp.example@n1,a@@g":      "me@corp.example@n1 a@g1 a@g2",
		"10.0.0.[9-10]":                "10.0.0.9 10.0.0.10",
		"h:[21-22],h,i:22":             "h:21=h#21 h:22=h#22 h i#22",
		"::1,[::2]:22,a@[fe80::1%e0]":  "::1 ::2#22 a@fe80::1%e0",
		"[::1]:[1-2]":                  "[::1]:1=::1#1 [::1]:2=::1#2",
		"n[1-2]:[1-2]!n1!n2:1":         "n2#2",
		"[::1]:22,n1!::1":              "n1",
		"n[1-1000000000]!n[3-1000000]": "error: is 999000002 nodes; the limit is 200000",
		"n[1-1000000000]&n[5-6]":       "n5 n6",
		"n1,^some [odd]&name,n2":       "n1 f2*1 f1*1 n2",
		"f[1-3]!^some [odd]&name":      "f3",

		"":           "error: -w: the value is empty",
		"n1,":        "error: a name is missing",
		"a@":         "error: a name is missing",
		"n1!n1":      `error: no nodes: "n1!n1" is empty`,
		"^empty":     `error: no nodes: "^empty" is empty`,
		"^absent":    "error: -w: open absent: no such file",
		"^":          "error: the file name is empty",
		"^cs":        "error: cs: is a directory",
		"a,n[5-3]":   `error: -w: "n[5-3]", column 3: the range "5-3" runs backwards`,
		"n[1-":       `error: -w: "n[1-", column 2`,
		"n[]":        `error: -w: "n[]", column 3`,
		"a@n1,b@n1":  "error: n1 is given two users, a and b",
		"n1:0":       "error: the port must be",
		"n1:65536":   "error: the port must be",
		"n1:ssh":     "error: the port must be",
		":22":        "error: not a host name",
		"n1:22:4":    "error: neither host:port nor an IPv6 address",
		"n1,-oProxy": "error: cannot begin with -",
		"n1;id":      "error: holds ';'",
		"$USER@n1":   "error: holds '$'",
	})
}

func TestSelections(t *testing.T) {
	setUp(t, map[string]string{"hosts": "n3\nn9"})
	x := func(s Selection, values ...string) Selection {
		s.Exclude = values
		return s
	}
	expect(t, w("n[1-3]", "n[3-4]!n3!n1"), "n1 n2 n3 n4")
	expect(t, x(w("a@n[1-5]:22"), "n1", "b@n2:22", "^hosts", "n4:23"), "a@n4#22 a@n5#22")
	expect(t, x(w("n[1-1000000000]"), "n[2-1000000000]"), "n1")
	expect(t, x(w("n1"), "n[1-2]"), `error: -x "n[1-2]" excludes them all`)
	expect(t, x(w("n1"), ""), "error: -x: the value is empty")
	expect(t, x(w("n1"), "n1;n2"), "error: -x: host")
	expect(t, Selection{Include: []string{"n9"}, Hostfiles: []string{"hosts", "hosts"}}, "n9*2 n3*2")
	expect(t, x(Selection{Local: 3}, "n2"), "n1 n3")
	expect(t, Selection{Local: 3, Include: []string{"n[3,2,9]"}}, "n3 n2")
	expect(t, Selection{Local: 3, Include: []string{"m1"}}, "error: among the --local nodes n[1-3] is empty")
	expect(t, Selection{Local: -1}, "error: --local -1")
	expect(t, Selection{Local: MaxNodes + 1}, "error: --local 200001")
	if nodes, err := (Selection{Local: MaxNodes}).Nodes(); len(nodes) != MaxNodes {
		t.Errorf("got %d nodes at the limit: %v", len(nodes), err)
	}
}

func TestStdin(t *testing.T) {
	for _, c := range []struct {
		Selection
		want string
	}{
		{w("a,-,b"), "a n2*1 n1*1 b"},
		{w("^-"), "n2*1 n1*1"},
		{Selection{Hostfiles: []string{"-"}}, "n2*1 n1*1"},
		{Selection{Local: 3, Exclude: []string{"-"}}, "n3"},
		{w("-", "-"), "error: only once"},
		{w("a-,n[1-2]"), "a- n1 n2"},
	} {
		c.Stdin = strings.NewReader("n2 n1\n")
		expect(t, c.Selection, c.want)
	}
}

func TestHostfiles(t *testing.T) {
	setUp(t, nil)
	const clean = "n1*1 n2*1 n3*1"
	for text, want := range map[string]string{
		"n1\nn2\nn3":                             clean,
		"# caf\xe9\n\n  n1 # a\n\tn2#b\n \nn3\n": clean,
		"\ufeffn1\r\nn2\r\nn3\r\n":               clean,
		"# old\rn1\rn2\rn3\r":                    clean,
		"n1 n2\tn3":                              clean,
		"n1, n2,\nn3,":                           clean,
		"n[1-4]!n4":                              clean,
		"n1 slots=4\nn2:4\nn3 slots = 2 max_slots=8": "n1*4 n2*4 n3*2",
		"n2\nn1\nn2\nn2:2\nn1 slots=3":               "n2*4 n1*4",
		"n[1-2] n3 slots=2 n4 cpu=3 n5:4,n6:5":       "n1*2 n2*2 n3*2 n4*3 n5*4 n6*5",
		"a@n1:2\nn2 user=b port=2222":                "a@n1*2 b@n2#2222*1",
		"::1\n[::2]:4\n::3 port=22":                  "::1*1 ::2*4 ::3#22*1",

		"n1\n\nn[3-2]":       `error: --hostfile: hosts:3: "n[3-2]", column 3`,
		"n1\r\nn2 slots=x":   "error: hosts:2: slots must be a number",
		"n1 slots=0":         "error: hosts:1: slots must be a number",
		"n1:2 slots=3":       "error: hosts:1: slots are given twice",
		"n1:2222":            "error: write port=N for a port",
		"n1 4":               "error: hosts:1: 4 is not a host; for slots, write slots=4",
		"n1 slot=4":          `error: hosts:1: unknown option "slot"`,
		"slots=4":            "error: must follow a host",
		"n1\n^hosts":         "error: hosts:2:",
		"n1\n`id`":           "error: hosts:2: host",
		"n1 user=-o":         "error: hosts:1: user",
		"a@n1\nb@n1":         "error: hosts:2: n1 is given two users",
		"\xff\xfen\x001\x00": "error: hosts: not UTF-8",
	} {
		write(t, "hosts", text)
		expect(t, Selection{Hostfiles: []string{"hosts"}}, want)
	}
}

func TestAllocations(t *testing.T) {
	for variables, want := range map[string]string{
		"SLURM_JOB_NODELIST=n[9,1-2],a SLURM_TASKS_PER_NODE=4,2(x2),1 PBS_NODEFILE=pbs":  "n9*4 n1*2 n2*2 a*1",
		"SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=1 SLURM_JOB_CPUS_PER_NODE=8(x2)": "n1*8 n2*8",
		"SLURM_JOB_NODELIST=n[1-2]":                             "n1*1 n2*1",
		"SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=1(x99)": "error: $SLURM_TASKS_PER_NODE",
		"SLURM_JOB_NODELIST=n[1-":                               "error: $SLURM_JOB_NODELIST",
		"PBS_NODEFILE=pbs WCOLL=wcoll":                          "p1*2 p2*1",
		"OAR_NODEFILE=pbs":                                      "p1*2 p2*1",
		"OAR_NODE_FILE=pbs":                                     "p1*2 p2*1",
		"WCOLL=wcoll":                                           "w1*1",
		"PBS_NODEFILE=absent WCOLL=wcoll":                       "error: $PBS_NODEFILE: open absent",
		"WCOLL=empty":                                           "error: $WCOLL names empty, which is empty",
		"":                                                      "error: name them with -w",
	} {
		t.Run(variables, func(t *testing.T) {
			setUp(t, map[string]string{"pbs": "p1\np1\np2\n", "wcoll": "w1", "empty": ""})
			for assignment := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(assignment, "=")
				t.Setenv(name, value)
			}
			expect(t, Selection{}, want)
			expect(t, w("named"), "named")
		})
	}
}

func TestParse(t *testing.T) {
	nodes, err := Parse("a@gw:22")
	if err != nil || len(nodes) != 1 || !reflect.DeepEqual(nodes[0], Node{Name: "gw", Host: "gw", User: "a", Port: 22, Turns: []Turn{{}}}) {
		t.Errorf("got %v, %v", nodes, err)
	}
	for _, text := range []string{"", "-", "n1!n1"} {
		if nodes, err := Parse(text); err == nil {
			t.Errorf("%q gives %v, want an error", text, nodes)
		}
	}
}

func TestRead(t *testing.T) {
	setUp(t, map[string]string{"groups.yaml": "s:\n g: g[1-2]"})
	for _, c := range []struct{ args, stdin, want string }{
		{"n1 n[2-1000000000] @g", "unread", "g[1-2],n[1-1000000000]"},
		{"", "\ufeffn1 n2 # n9\r\n\nn[3-4]!n1, h:22 @g", "g[1-2],h:22,n[1-4]"},
		{"", "", ""},
		{"", "n1\nn]", `stdin:2: "n]", column 2: this ] closes nothing`},
		{"n1 n]", "", `"n]", column 2: this ] closes nothing`},
	} {
		set, err := Read(strings.Fields(c.args), strings.NewReader(c.stdin))
		got := set.String()
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestCheck(t *testing.T) {
	if err := checkNode(Node{Host: "a-Z_0.9:+%", User: "first.last@corp"}); err != nil {
		t.Error(err)
	}
	bad := []Node{{}, {Host: "."}, {Host: ".."}, {Host: "-n"}, {Host: "a@b"}, {Host: "n", User: "-o"}}
	for _, r := range " \t\n\x00'\"`$\\;&|<>(){}[]*?!~#/=é" {
		bad = append(bad, Node{Host: "a" + string(r)}, Node{Host: "n", User: "a" + string(r)})
	}
	for _, n := range bad {
		if checkNode(n) == nil {
			t.Errorf("%q as %q passed", n.Host, n.User)
		}
	}
}
