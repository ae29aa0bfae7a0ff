package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const someNodes = "roles: {gpu: {}, spare: {}}\nnodes: {\"n[1-4]\": {}, n1: {role: gpu}}\n"

func ruleText(c *Cluster, name string) string {
	r, err := c.Rule(name)
	if err != nil {
		return "none"
	}
	return fmt.Sprint(r.When, ", ", r.Clear, " ", r.For, " ", r.ClearFor, " ", r.Drain, " ", r.Nodes, r.Notify.Mail)
}

func TestRules(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "disk_used > 90, 85.5 10s 30s true []",
		"alarms: none":                           "none",
		"alarms: {disk-full: none}":              "none",
		"alarms: {node-down: none, disk-full: }": "disk_used > 90, 85.5 10s 30s true []",
		"alarms: {disk-full: {when: disk_used>=80 %, drain: no, for: 1d}}":                     "disk_used >= 80, 76 24h0m0s 30s false []",
		"alarms: {disk-full: {clear: 70%, nodes: [\"@gpu\", n2]}}\nnotify: {mail: \"a, b@c\"}": "disk_used > 90, 70 10s 30s true n[1-2][a b@c]",
		"alarms: {disk-full: {clear: none, nodes: \"@spare\", mail: none}}\nnotify: {mail: a}": "disk_used > 90, 90 10s 30s true (none)[]",
		"alarms: {disk-full: {when: net_sent > 1.5 GB/s, clear: 1Ki}}":                         "net_sent > 1500000000, 1024 10s 30s true []",
		"alarms: {disk-full: {when: uptime < 10m}}":                                            "uptime < 600, 630 10s 30s true []",
		"alarms: {disk-full: {when: cpu_used < 98}}":                                           "cpu_used < 98, 99 10s 30s true []",
	} {
		if got := ruleText(mustLoad(t, someNodes+"queues: {all: {nodes: n1}}\n"+text), "disk-full"); got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestOnlyASlurmThatIsNamedIsDrainedUnasked(t *testing.T) {
	for text, want := range map[string]bool{"": false, "slurm: {config: /opt/slurm.conf}": true, "alarms: {disk-full: {drain: true}}": true} {
		if r, err := mustLoad(t, someNodes+text).Rule("disk-full"); err != nil || r.Drain != want {
			t.Errorf("%q: %+v, %v", text, r, err)
		}
	}
}

func TestABadRuleGetsItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"when: disk_use > 90":                             `5: .*did you mean "disk_used"`,
		"when: disk_used = 90":                            `5: .*one gauge compared`,
		"when: load > 1 and load < 5":                     `5: .*one gauge compared`,
		"when: disk_used > NaN":                           `5: .*not a number`,
		"when: load > 90%":                                `5: .*not a number`,
		"when: disk_used > 100":                           `5: .*every value`,
		"when: disk_used > 90G":                           `5: .*every value`,
		"when: load >= 0":                                 `5: .*every value`,
		"off":                                             `4: .*mine: none`,
		"for: 5m":                                         `4: the rule mine needs a condition`,
		"when: down\n    for: 5":                          `6: .*with its unit`,
		"when: down\n    clear: 5":                        `6: .*clear_for`,
		"when: load > 5\n    clear: 6":                    `6: .*still holds`,
		"when: load > 5\n    only: n1":                    `6: .*use nodes`,
		"when: disk_used > 5\n    only: []":               `6: only is empty`,
		"when: disk_used > 5\n    except: /a[":            `6: .*pattern`,
		"when: down\n    nodes: n[4-5]":                   `6: nodes: there is no node n5`,
		"when: down\n    nodes: gpu":                      `6: nodes: there is no node gpu; a role is written "@gpu"`,
		"when: down\n    nodes: \"@gpus\"":                `6: nodes: .*did you mean "gpu"`,
		"when: down\n    nodes: []":                       `6: nodes is empty`,
		"when: down\n    mail: \"a@b\\nBcc: c\"":          `6: .*not a mail address`,
		"when: down\n    mail: -oQ":                       `6: .*none with a dash`,
		"when: down\n    webhook: hooks.example/sesame":   `6: the webhook is not a URL`,
		"when: down\n    webhook: \"http://a/\\0sesame\"": `6: the webhook is not a URL`,
		"when: down\n    webhook_file: http://a/sesame":   `6: webhook_file names a file`,
		"when: down\n  disk_full: none":                   `6: .*did you mean "disk-full"`,
	} {
		path := t.TempDir() + "/cluster.yaml"
		if err := os.WriteFile(path, []byte(someNodes+"alarms:\n  mine:\n    "+text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !regexp.MustCompile("yaml:"+want).MatchString(err.Error()) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestTheManualsRulesLoad(t *testing.T) {
	page, err := os.ReadFile("../../../docs/alarms.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if got := ruleText(mustLoad(t, someNodes+example), "hot"); got != "gpu_temperature > 85, 75 2m0s 30s true n1[ops@example.org]" {
		t.Error(got)
	}
}
