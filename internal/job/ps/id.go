package ps

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

// An ID names a process in the cluster.
type ID struct {
	Node string
	PID  int
}

func (id ID) String() string { return id.Node + ":" + strconv.Itoa(id.PID) }

// ParseID reads NODE:PID. It takes no node set, since a pid means something else on
// each node.
func ParseID(text string) (ID, error) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 1 {
		return ID{}, fmt.Errorf("%.80q is not NODE:PID, such as n1:4242", text)
	}
	node, number := text[:colon], text[colon+1:]
	pid, err := strconv.Atoi(number)
	if err != nil || pid < 1 || pid > proc.MaxPID || strconv.Itoa(pid) != number {
		return ID{}, fmt.Errorf("%.80q: the pid must be a number from 1 to %d", text, proc.MaxPID)
	}
	if _, ok := hostOf(node); !ok {
		return ID{}, fmt.Errorf("%.80q: the part before the pid must be the name of one node", text)
	}
	return ID{node, pid}, nil
}

// Select returns the nodes to open a cluster with, and the ids as that cluster names
// them: it drops a port unless the host has several.
func Select(ids []ID) (nodes []string, renamed []ID) {
	hostOfNode, spellings := map[string]string{}, map[string]int{}
	for _, id := range ids {
		if _, seen := hostOfNode[id.Node]; !seen {
			host, _ := hostOf(id.Node)
			nodes, hostOfNode[id.Node] = append(nodes, id.Node), host
			spellings[host]++
		}
	}
	for _, id := range ids {
		if host := hostOfNode[id.Node]; spellings[host] == 1 {
			id.Node = host
		}
		renamed = append(renamed, id)
	}
	return nodes, renamed
}

// hostOf takes the port off a node's name.
func hostOf(name string) (string, bool) {
	if strings.ContainsAny(name, "@^*?") { // parsing those reads files and runs commands
		return "", false
	}
	nodes, err := hosts.Parse(name)
	if err != nil || name != nodes[0].Host && name != net.JoinHostPort(nodes[0].Host, strconv.Itoa(nodes[0].Port)) {
		return "", false
	}
	return nodes[0].Host, true
}
