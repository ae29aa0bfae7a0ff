package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestApplications(t *testing.T) {
	c, err := loadQueues(t, strings.ReplaceAll(`applications:
  jupyter: {interactive: jupyter, time: 4h}
  solve:
    script: |
      solve "$steps"
    parameters:
      steps: {type: number, whole: yes, min: 1, default: 010}
      level: {type: Choice, choices: [none, -O2], default: none}
`, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	jupyter, solve := c.Applications[0], c.Applications[1]
	steps, level := solve.Parameters[0], solve.Parameters[1]
	if got := fmt.Sprintf("%s %s %q %s %s %s", jupyter.Title, jupyter.Defaults.Time, solve.Script, steps.Default, level.Choices, level.Default); got != `Jupyter 4h "solve \"$steps\"\n" 10 [none -O2] none` {
		t.Error(got)
	}
	for _, bad := range []string{"0", "1.5", "NaN", "0x10", "a[$(id)]", "1 2"} {
		if _, err := steps.Spell(bad); err == nil {
			t.Errorf("%q passed for steps", bad)
		}
	}
}

func TestABadApplicationIsRefusedWithItsLine(t *testing.T) {
	const parameter = "script: x\n    parameters:\n      "
	for text, want := range map[string]string{
		"title: A":                                                ":4: the application a needs a script",
		`script: "#!/usr/bin/python3\n"`:                          ":5: script: ",
		"interactive: true":                                       ":5: interactive: ",
		"script: x\n    memory: 4":                                ":6: memory: ",
		"script: x\n    queue: bach":                              `:6: there is no queue "bach"; did you mean "batch"`,
		parameter + "PATH: {type: text}":                          ":7: parameters: \"PATH\" must be small",
		parameter + "p: {type: numbr}":                            `did you mean "number"`,
		parameter + "p: {label: P}":                               ":7: the parameter p needs a type",
		parameter + "p: {type: choice}":                           ":7: the parameter p needs choices",
		parameter + "p: {type: text, min: 1}":                     ":7: min is for a number",
		parameter + "p: {type: number, min: 2, max: 1}":           ":7: max is less",
		parameter + "p: {type: number, max: 1, default: 2}":       `:7: default: "2" is more than 1`,
		parameter + "p: {type: choice, choices: [a], default: b}": `:7: default: "b" is not one of`,
	} {
		if _, err := loadQueues(t, "applications:\n  a:\n    "+text+"\nqueues: {batch: {nodes: n1}}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestATitleTakesAnyEmoji(t *testing.T) {
	const title = "\U0001f469\u200d\U0001f52c \U0001f3f4\U000e0067\U000e007f \U0001fadc"
	if got := mustLoad(t, "applications: {a: {script: x, title: "+title+"}}").Applications[0].Title; got != title {
		t.Errorf("got %q", got)
	}
}
