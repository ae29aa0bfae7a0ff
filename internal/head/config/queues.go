package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/nodeset"
)

// A Queue is a partition of Slurm. A limit that is zero is none.
type Queue struct {
	Name              string
	Nodes             nodeset.Set
	Default           bool
	Time, DefaultTime time.Duration
	MaxNodes          int
	Priority          int
	// Groups may use it. If there are none, everybody may.
	Groups []string
}

// Slurm is what is said of it beside the queues.
type Slurm struct {
	// Config is the slurm.conf of a site's own Slurm, which has no queues here.
	Config string
	// Workers are the nodes of all queues, and Submit those that only send jobs.
	Workers, Submit nodeset.Set
	// Cgroups confine jobs to what they asked for.
	Cgroups bool
	Extra   []SlurmLine
}

// A SlurmLine is for slurm.conf.
type SlurmLine struct {
	Text   string
	origin string
}

func (l SlurmLine) String() string { return l.Text }

// Key is the line's first, in lower case.
func (l SlurmLine) Key() string {
	key, _, _ := strings.Cut(l.Text, "=")
	return strings.ToLower(strings.TrimSpace(key))
}

// Origin is the file and line that asked for it.
func (l SlurmLine) Origin() string { return l.origin }

// Has says whether a node takes part.
func (s Slurm) Has(node string) bool { return s.Workers.Contains(node) || s.Submit.Contains(node) }

var (
	queuesShape = named(queueName, `batch: {nodes: "n[1-4]"}`, record(fields{
		"nodes":        lines(oneLine),
		"roles":        words(label),
		"default":      one(boolean),
		"time":         one(timeLimit),
		"default_time": one(timeLimit),
		"max_nodes":    one(number(1, mostNodes)),
		"priority":     one(number(1, 65533)),
		"groups":       words(account),
	}))
	slurmShape = record(fields{
		"config":  one(plainPath),
		"submit":  lines(oneLine),
		"cgroups": one(boolean),
		"extra":   lines(slurmLine),
	})

	settingLine  = matching(`[A-Za-z]\w* *=[^\pC]*[^\pC\\]`, "is not one line of slurm.conf, such as KillWait=60; in [ ], one with a comma needs quotes")
	limitPattern = regexp.MustCompile(`^(?:(\d{1,3})d)? ?(?:(\d{1,4})h)? ?(?:(\d{1,6})m)?$`)
	memoryAmount = regexp.MustCompile(`^(\d{1,8}(?:\.\d{1,3})?) ?([mgt])(?:i?b)?$`)
	// ownSettings are those on which Huddle's daemons and files depend.
	ownSettings = strings.Fields(`authinfo authtype clustername nodename partitionname slurmctldhost slurmctldlogfile
		slurmctldpidfile slurmdpidfile slurmuser statesavelocation`)
)

func queueName(text string) (string, error) {
	if strings.EqualFold(text, "default") {
		return "", errors.New("is a word of Slurm's own; give the queue another name, and default: true")
	}
	return label(text)
}

func slurmLine(text string) (string, error) {
	if slices.Contains(ownSettings, SlurmLine{Text: text}.Key()) {
		return "", errors.New("sets what Huddle sets from the rest of this file")
	}
	return settingLine(text)
}

// timeLimit spells a time in minutes, which is all that Slurm keeps.
func timeLimit(text string) (string, error) {
	minutes := 0
	if parts := limitPattern.FindStringSubmatch(strings.ToLower(text)); parts != nil {
		for i, unit := range []int{24 * 60, 60, 1} {
			count, _ := strconv.Atoi(parts[i+1]) // one that is absent is zero
			minutes += count * unit
		}
	}
	if minutes == 0 || minutes > 365*24*60 {
		return "", errors.New("is not a time from 1m to 365d, such as 30m, 12h or 2d12h")
	}
	return strconv.Itoa(minutes), nil
}

// memorySize spells a size in MiB.
func memorySize(text string) (string, error) {
	if parts := memoryAmount.FindStringSubmatch(strings.ToLower(text)); parts != nil {
		amount, _ := strconv.ParseFloat(parts[1], 64) // the pattern has checked it
		if amount *= map[string]float64{"m": 1, "g": 1 << 10, "t": 1 << 20}[parts[2]]; amount >= 1 && amount <= 1<<30 {
			return fmt.Sprint(int64(amount)), nil
		}
	}
	return "", errors.New("is not an amount of memory, such as 512m, 192g or 1.5t")
}

func (l *loader) resources(n *Node) {
	n.Cores, n.MemoryMiB, n.GPUs = l.number(n.said, "cores"), int64(l.number(n.said, "memory")), l.number(n.said, "gpus")
}

func (n *Node) resourceValues(s section) {
	addValue(s, "cores", n.Cores)
	if n.MemoryMiB > 0 {
		addValue(s, "memory", fmt.Sprint(n.MemoryMiB, "m"))
	}
	addValue(s, "gpus", n.GPUs)
}

func (l *loader) queues() {
	c := l.cluster
	if l.top.get("queues") != nil {
		c.makeIndex()
	}
	var chosen *value
	for name, w := range l.each(l.get(l.top, "queues")) {
		q := l.queue(name, w)
		if said := w.get("default").last(); q.Default && chosen != nil {
			l.fail(said, "only one queue can be the default, and another is at %s", chosen.place)
		} else if q.Default {
			chosen = said
		}
		c.Queues, c.Slurm.Workers = append(c.Queues, q), c.Slurm.Workers.Union(q.Nodes)
	}
	if len(c.Queues) == 1 && l.top.get("queues").get(c.Queues[0].Name).get("default") == nil {
		c.Queues[0].Default = true
	}
	l.slurm(l.get(l.top, "slurm"))
}

func (l *loader) queue(name string, w view) Queue {
	minutes := func(key string) time.Duration { return time.Duration(l.number(w, key)) * time.Minute }
	q := Queue{Name: name, Nodes: l.slurmNodes(w, "nodes", "").Union(l.slurmNodes(w, "roles", "@")),
		Default: l.flag(w, "default"), Time: minutes("time"), DefaultTime: minutes("default_time"),
		MaxNodes: l.number(w, "max_nodes"), Priority: l.number(w, "priority"), Groups: l.list(l.get(w, "groups"))}
	if len(l.list(w.get("nodes")))+len(l.list(w.get("roles"))) == 0 {
		l.fail(w.last(), `the queue %s needs nodes or roles; nodes: "@all" is every node`, name)
	}
	if q.Time > 0 && q.DefaultTime > q.Time {
		l.fail(w.get("default_time").last(), "default_time is longer than the time at %s", w.get("time").last().place)
	}
	return q
}

// slurmNodes reads a list of node sets, or with the prefix @ one of roles.
func (l *loader) slurmNodes(w view, key, prefix string) (all nodeset.Set) {
	hasQueues := l.top.get("queues").last() != nil
	for _, item := range l.get(w, key).items(func(*value, bool) {}) {
		set, err := l.cluster.union([]string{prefix + item.text})
		if err != nil {
			l.fail(item, "%s: %v", key, err)
			continue
		}
		for name := range set.All() {
			if image := l.cluster.Images[l.cluster.Node(name).Image]; image != nil && image.Minimal {
				l.fail(item, "%s has the minimal image, which cannot run Slurm", name)
			} else if image != nil {
				image.Slurm = hasQueues
			}
		}
		all = all.Union(set)
	}
	return all
}

func (l *loader) slurm(w view) {
	c := l.cluster
	c.Slurm.Config = l.text(w, "config", "")
	if len(c.Queues) == 0 {
		if said := cmp.Or(w.get("submit").last(), w.get("extra").last()); said != nil {
			l.fail(said, "%s is for the Slurm that Huddle runs, which needs queues", said.key)
		}
		return
	}
	if c.Slurm.Config != "" {
		l.fail(w.get("config").last(), "config names a Slurm that the site runs by itself, and with queues Huddle runs one: keep one of the two")
	}
	c.Slurm.Submit, c.Slurm.Cgroups = l.slurmNodes(w, "submit", ""), l.text(w, "cgroups", "true") == "true"
	for _, item := range l.get(w, "extra").items(func(*value, bool) {}) {
		c.Slurm.Extra = append(c.Slurm.Extra, SlurmLine{item.text, fmt.Sprintf("%s:%d", l.source.Path(item.file.name), item.line)})
	}
}
