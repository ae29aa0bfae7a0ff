package main

import (
	"errors"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/huddle-hpc/huddle/internal/lab"
)

func TestScripts(t *testing.T) {
	bin := t.TempDir()
	// "exits CODE COMMAND..." succeeds if the command exits with that code.
	const exits = "#!/bin/sh\nwant=$1; shift; \"$@\"; [ $? = $want ]\n"
	if err := errors.Join(lab.Build(bin+"/huddle"), os.WriteFile(bin+"/exits", []byte(exits), 0o755)); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("CLUSTERSHELL_CFGDIR", env.WorkDir)
			env.Setenv("HUDDLE_GROUPS", env.WorkDir+"/groups.yaml")
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			return nil
		},
	})
}
