package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadQueues(t *testing.T, text string) (*Cluster, error) {
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	const nodes = "roles: {gpu: {gpus: 4, memory: 1.5T}, spare: {}}\nnodes: {\"n[1-4]\": {cores: 8}, n4: {role: gpu}}\n"
	if err := os.WriteFile(path, []byte(nodes+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestQueues(t *testing.T) {
	c, err := loadQueues(t, "queues:\n  a: {nodes: [n1, n2], roles: [gpu, spare], time: 1d12h, groups: staff, max_nodes: 2}\nslurm: {submit: n3}")
	if err != nil {
		t.Fatal(err)
	}
	n := c.Node("n4")
	if got := fmt.Sprint(c.Queues, c.Slurm.Has("n3"), n.Cores, n.MemoryMiB, n.GPUs); got != "[{a n[1-2,4] true 36h0m0s 0s 2 0 [staff]}] true 8 1572864 4" {
		t.Error(got)
	}
}

func TestABadQueueIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"queues:\n  a: {nodes: n9}":                                               ":4: nodes: there is no node n9",
		"queues:\n  a: {roles: gpus}":                                             `did you mean "gpu"`,
		"queues:\n  a: {nodes: \"n[3-1]\"}":                                       ":4: nodes: ",
		"queues:\n  a: {time: 1h}":                                                ":4: the queue a needs nodes",
		"queues:\n  a:":                                                           ":4: the queue a needs nodes",
		"queues:\n  a: {nodes: n1, time: 60}":                                     `:4: time: "60" is not a time`,
		"queues:\n  a: {nodes: n1, time: 1h, default_time: 2h}":                   ":4: default_time is longer",
		"queues:\n  DEFAULT: {nodes: n1}":                                         `:4: queues: "DEFAULT" is a word`,
		"queues:\n  a b: {nodes: n1}":                                             `:4: queues: "a b" must be`,
		"queues:\n  a: {nodes: n1, default: yes}\n  b: {nodes: n1, default: yes}": ":5: only one queue",
		"queues: {a: {nodes: n1}}\nslurm: {config: /etc/slurm/slurm.conf}":        ":4: config names",
		"queues: {a: {nodes: n1}}\nslurm: {extra: SlurmUser=slurm}":               ":4: extra: \"SlurmUser=slurm\" sets what",
		"queues: {a: {nodes: n1}}\nslurm: {extra: \"A=1\\nB=2\"}":                 "is not one line",
		"slurm: {extra: KillWait=1}":                                              ":3: extra is for",
		"defaults: {memory: 64}":                                                  `:3: memory: "64" is not an amount`,
	} {
		if _, err := loadQueues(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}
