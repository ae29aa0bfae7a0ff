package users

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestTheManualsFilesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(sshtest.Read(t, "../../../docs/users.md"), -1)
	if len(examples) != 2 {
		t.Fatalf("there are %d examples", len(examples))
	}
	for _, example := range examples {
		dir := t.TempDir()
		sshtest.WriteTo(t, dir+"/sssd.conf", "[sssd]")
		sshtest.WriteTo(t, dir+"/cluster.yaml", example[1], "nodes: {n1: {address: 10.0.1.1}}")
		if _, err := config.Load(dir + "/cluster.yaml"); err != nil {
			t.Error(err)
		}
	}
}

func TestClassesAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"ann\nbo\n":                   "ann  [];bo  [];",
		"ann\nuser\nbo\n":             "ann  [];user  [];bo  [];",
		"Class of 2027\nlogin\nann\n": "ann  [];",
		"\ufeffName,Login\r\n\"Lee, Ann\",ann\r\n,\r\n": "ann Lee, Ann [];",
		"name,groups\nann,\"a, b;c\"\n":                 "ann  [a b c];",
		"user\tfull name\nbo\tBo M\xfcller\n":           "bo Bo Müller [];",
		"sep=;\nlogin;student\n# gone;X\nann;Ann\n":     "ann Ann [];",
		"login,name\nann,Ann\nLogin,Name\nbo,Bo\n":      "ann Ann [];bo Bo [];",
		"\xff\xfea\x00n\x00n\x00\n\x00":                 "ann  [];",
		"ann,Ann Lee\n":                                 "f:1: cannot tell which cell is the login",
		"login,name\nann,Lee, Ann\n":                    `f:2: "Ann" has no heading`,
		"login,name\n,Ann\n":                            "f:2: this row has no login",
		"login,user\nann,bo\n":                          "f:1: two columns hold the login",
		"no.,login\n#1,ann\n2,bo\n":                     `f:2: "#1" could start a comment`,
		"login\n":                                       "f lists nobody",
	} {
		requests, _, err := ReadClass("f", strings.NewReader(text))
		got := ""
		for _, r := range requests {
			got += fmt.Sprintf("%s %s %v;", r.Name, r.FullName, r.Groups)
		}
		if err != nil && !strings.HasPrefix(err.Error(), want) || err == nil && got != want {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}
