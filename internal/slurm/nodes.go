package slurm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Node is one that is in some queue.
type Node struct {
	Name string `json:"node"`
	// State is sinfo's, such as idle, mixed, draining or down*.
	State     string   `json:"state"`
	Reason    string   `json:"reason,omitempty"`
	Queues    []string `json:"queues"`
	CPUs      int      `json:"cpus"`
	UsedCPUs  int      `json:"used_cpus"`
	MemoryMiB int      `json:"memory_mib"`
}

// Drained says that it takes no new jobs until it is resumed. Some may still run.
func (n Node) Drained() bool {
	return strings.HasPrefix(n.State, "drain") || strings.HasPrefix(n.State, "inval") // which hides a drain
}

// Nodes lists those of a host list that Slurm has, or all if that is empty.
func (c Client) Nodes(ctx context.Context, hosts string) (nodes []Node, _ error) {
	var rows [][]string
	for _, filter := range nodeFilters(hosts) {
		some, err := c.table(ctx, "sinfo", "NTERcCm", append(filter, "--Node")...)
		if err != nil {
			return nil, err
		}
		rows = append(rows, some...)
	}
	places := map[string]int{}
	for _, row := range rows {
		if _, listed := places[row[0]]; !listed {
			used, _, _ := strings.Cut(row[5], "/")
			n := Node{Name: row[0], State: row[1], CPUs: whole(row[4]), UsedCPUs: whole(used), MemoryMiB: whole(row[6])}
			if row[2] != "none" || n.Drained() {
				n.Reason = row[2]
			}
			places[n.Name], nodes = len(nodes), append(nodes, n)
		}
		n := &nodes[places[row[0]]]
		n.Queues = append(n.Queues, row[3])
	}
	return nodes, nil
}

// nodeFilters returns the options for each call of sinfo, since Linux takes no argument over 128 KiB.
func nodeFilters(hosts string) (filters [][]string) {
	if hosts == "" {
		return [][]string{nil}
	}
	for some := range slices.Chunk(hostItems(hosts), namesAtOnce) {
		filters = append(filters, []string{"--nodes=" + strings.Join(some, ",")})
	}
	return filters
}

// whole is zero for what Slurm gives no number.
func whole(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// Busy says that jobs run on it, or are being cleared up.
func (n Node) Busy() bool {
	return n.UsedCPUs > 0 || strings.HasPrefix(n.State, "draining") || strings.HasPrefix(n.State, "completing")
}

// Suspended says that a node has suspended jobs, which do not make it Busy.
func (c Client) Suspended(ctx context.Context, node string) (bool, error) {
	out, err := c.run(ctx, "squeue", "--all", "--noheader", "--states=SUSPENDED", "--nodelist="+node, "--format=%i")
	return strings.TrimSpace(out) != "", err
}

// Address returns the name or address at which Slurm reaches a node.
func (c Client) Address(ctx context.Context, node string) (string, error) {
	rows, err := c.table(ctx, "sinfo", "No", "--Node", "--nodes="+node)
	if err == nil && rows == nil {
		err = fmt.Errorf("%.80q is not a node of Slurm's", node)
	}
	if err != nil {
		return "", err
	}
	return rows[0][1], nil
}

// Started returns when a node's slurmd last started, which is zero until that has called the controller.
func (c Client) Started(ctx context.Context, node string) (time.Time, error) {
	out, err := c.run(ctx, "scontrol", "show", "node", node)
	_, after, _ := strings.Cut(out, " SlurmdStartTime=")
	text, _, _ := strings.Cut(after, "\n")
	return moment(strings.TrimSpace(text)), err
}
