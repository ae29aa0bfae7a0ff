package users

import (
	"fmt"
	"os"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

func TestCtrlCCutsNoToolShort(t *testing.T) {
	bin := t.TempDir()
	const leadsItsGroup = "#!/bin/sh\nread -r pid _ _ _ group _ </proc/$$/stat\n[ $pid = $group ]\n"
	if err := os.WriteFile(bin+"/groupadd", []byte(leadsItsGroup), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	unfit := accounts.Group{Name: "no:name", GID: -1} // which the real groupadd would refuse
	if failures := change(t.Context(), accounts.Changes{AddGroups: []accounts.Group{unfit}}); failures != nil {
		t.Error(failures)
	}
}

func TestAGroupTooLongForOneArgumentChangesByName(t *testing.T) {
	var many []string
	for i := range config.MostUsers {
		many = append(many, fmt.Sprint("student", i))
	}
	if got := fmt.Sprint(membership(many[:len(many)-1], many[1:]), membership(many, many[:2])); got != "[[--delete student0] [--add student19999]] [[--members student0,student1]]" {
		t.Errorf("%.200s", got)
	}
}
