package users

import (
	"os"
	"testing"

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
