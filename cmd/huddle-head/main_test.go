package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/huddle-hpc/huddle/internal/lab"
)

func TestScripts(t *testing.T) {
	bin := t.TempDir()
	if err := lab.ScriptTools(bin, "./cmd/..."); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		// A script that needs root skips without it, but fails in CI.
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return os.Geteuid() == 0 || os.Getenv("CI") != "", nil
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("CLUSTERSHELL_CFGDIR", env.WorkDir)
			env.Setenv("HUDDLE_GROUPS", env.WorkDir+"/groups.yaml")
			env.Setenv("HUDDLE_DIR", env.WorkDir)
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			return nil
		},
	})
}
