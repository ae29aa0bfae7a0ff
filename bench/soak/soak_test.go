package main

import (
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// With this seed, even six seconds hold each kind of harm.
func TestAShortSoak(t *testing.T) {
	sshtest.NeedRoot(t)
	if faults := run(settings{seed: 51, length: 6 * time.Second, lostAfter: 3 * time.Second, count: 8, clients: 3, gateways: 1}); faults > 0 {
		t.Errorf("faults: %d", faults)
	}
}

func TestTheJudgeCanFail(t *testing.T) {
	old, current, torn := picture{"f": {modified: 1}}, picture{"f": {modified: 2}}, picture{"f": {modified: 3}}
	for lie, verdict := range map[string]error{
		"ok, and never run":              judgeStarts("ok", 0),
		"lost, and run twice":            judgeStarts("lost", 2),
		"unreachable, and run":           judgeStarts("unreachable", 1),
		"lost without harm":              judgeState("lost", true, false),
		"left out":                       judgeState("", false, true),
		"ok with part of the output":     script{stdout: "a\n"}.judge("n1", record{State: "ok", Stdout: "n1\n"}),
		"lost with another's output":     script{}.judge("n1", record{State: "lost", Stdout: "n2\n"}),
		"failed with another code":       script{exit: 1}.judge("n1", record{State: "failed", Exit: 2, Stdout: "n1\n"}),
		"ok with an old file":            judgeCopy("ok", old, []picture{old, current}),
		"lost with a file that is torn":  judgeCopy("lost", torn, []picture{old, current}),
		"unreachable, and yet copied to": judgeCopy("unreachable", old, []picture{old}),
	} {
		if verdict == nil {
			t.Errorf("it passes a node that is %s", lie)
		}
	}
}
