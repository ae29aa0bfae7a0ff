package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/nodeset"
)

const mostRules = 100

// A Rule says when to raise an alarm, and what to do then.
type Rule struct {
	Name string
	When Condition
	// Clear is the limit that a value must pass on its way back.
	Clear float64
	// For and ClearFor are how long a node must be bad, and well again.
	For, ClearFor time.Duration
	// Nodes is a folded set, or empty for all.
	Nodes string
	// Only and Except are patterns for a gauge's items.
	Only, Except []string
	Drain        bool
	Notify       Notify

	nodes nodeset.Set
}

// Notify says who hears of an alarm.
type Notify struct {
	// Command is for /bin/sh on the head.
	Command string
	// At most one of Webhook and WebhookFile, an absolute path, is set.
	Webhook     Secret
	WebhookFile string
	Mail        []string
	// Timeout limits each try of each action.
	Timeout time.Duration
}

// A Secret prints as just enough to show that it has changed.
type Secret string

func (s Secret) String() string {
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("(hidden %x)", sum[:2])
}

// Rule returns the rule of a name.
func (c *Cluster) Rule(name string) (*Rule, error) {
	var known []string
	for i := range c.Alarms {
		if c.Alarms[i].Name == name {
			return &c.Alarms[i], nil
		}
		known = append(known, c.Alarms[i].Name)
	}
	return nil, fmt.Errorf(unknownName, "rule", name, nearest(name, known))
}

// NamesSlurm says that there are queues, or that the site's own Slurm is named.
func (c *Cluster) NamesSlurm() bool { return len(c.Queues) > 0 || c.Slurm.Config != "" }

// CoversNode says whether the rule is for a node of its cluster.
func (r *Rule) CoversNode(name string) bool { return r.Nodes == "" || r.nodes.Contains(name) }

// CoversItem says whether the rule is for a mount, interface or other item.
func (r *Rule) CoversItem(item string) bool {
	matches := func(pattern string) bool { is, _ := path.Match(pattern, item); return is }
	return (r.Only == nil || slices.ContainsFunc(r.Only, matches)) && !slices.ContainsFunc(r.Except, matches)
}

// usualRules hold unless the file says otherwise, key by key.
var usualRules = map[string]map[string]string{
	"node-down":     {"when": Down},
	"disk-full":     {"when": "disk_used > 90", "for": "10s", "drain": "true"},
	"inodes-full":   {"when": "inodes_used > 90", "for": "10s", "drain": "true"},
	"memory-errors": {"when": "memory_errors > 0", "for": "0s"},
	"mount-hung":    {"when": "mount_hung > 0"},
	"disk-failed":   {"when": Unwritable},
	"no-samples":    {"when": Unsampled, "for": "1m"},
}

// IsUsualRule says whether a rule holds even where the file does not name it.
func IsUsualRule(name string) bool { return usualRules[name] != nil }

var (
	notifyFields = fields{
		"command":      one(anyText),
		"webhook":      one(func(text string) (string, error) { return text, nil }), // a check's error would quote it
		"webhook_file": one(oneLine),
		"mail":         words(mailAddress),
		"timeout":      one(span(time.Second, 10*time.Minute)),
	}
	alarmsShape = named(label, "hot: {when: temperature > 85}", record(joined(notifyFields, fields{
		"when":      one(conditionText),
		"clear":     one(oneLine),
		"for":       one(span(0, 7*day)),
		"clear_for": one(span(0, 7*day)),
		"nodes":     lines(oneLine),
		"only":      lines(itemPattern),
		"except":    lines(itemPattern),
		"drain":     one(boolean),
	})))

	plainAddress = matching(`\w[\w.+=%-]{0,63}(@[A-Za-z0-9][A-Za-z0-9.-]{0,252})?`, "is not a mail address, such as root or ops@example.org")
)

// mailAddress takes "a, b" as it takes "a b".
func mailAddress(text string) (string, error) { return plainAddress(strings.TrimSuffix(text, ",")) }

func itemPattern(text string) (string, error) {
	if _, err := path.Match(text, ""); err != nil {
		return "", errors.New("is not a name or a pattern, such as /scratch or /data/*")
	} else if len(text) > 1 {
		text = strings.TrimSuffix(text, "/")
	}
	return oneLine(text)
}

const day = 24 * time.Hour

// ParseSpan reads a length of time such as 90s, 1h30m or 2d.
func ParseSpan(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	if count, isDays := strings.CutSuffix(text, "d"); isDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return time.Duration(days) * day, nil
		}
	}
	return time.ParseDuration(text)
}

func span(least, most time.Duration) check {
	return func(text string) (string, error) {
		d, err := ParseSpan(text)
		if err != nil {
			return "", errors.New("is not a time with its unit, such as 30s, 5m, 2h or 1d")
		} else if d < least || d > most {
			return "", fmt.Errorf("is not from %v to %v", least, most)
		}
		return d.String(), nil
	}
}

// CheckWebhook returns an error that does not quote the URL.
func CheckWebhook(text string) error {
	if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(text, " ") {
		return errors.New("the webhook is not a URL that starts with https:// or http://")
	}
	return nil
}

func (l *loader) alarms() {
	c, w := l.cluster, l.get(l.top, "alarms")
	c.Notify = l.notify(l.get(l.top, "notify"), Notify{Timeout: 30 * time.Second})
	rules := map[string]view{}
	if len(w.kept()) == len(w) { // or else all are taken away
		for name := range usualRules {
			rules[name] = nil
		}
	}
	for _, section := range w.kept() {
		for _, v := range section.inner {
			if rules[v.key] = append(rules[v.key], v); len(rules) > mostRules {
				l.fail(v, "there can be at most %d rules", mostRules)
				return
			}
		}
	}
	for _, name := range names(rules) {
		if said := l.agreed(rules[name]); said == nil || said.last() != nil {
			c.Alarms = append(c.Alarms, l.rule(name, said))
		} else if usualRules[name] == nil {
			l.fail(said[0], "there is no usual rule %q to switch off%s", name, nearest(name, names(usualRules)))
		}
	}
}

func (l *loader) rule(name string, w view) Rule {
	usual := map[string]string{"for": "30s", "clear_for": "30s"}
	r := Rule{Name: name, Only: l.list(l.get(w, "only")), Except: l.list(l.get(w, "except")), Notify: l.notify(w, l.cluster.Notify)}
	var err error
	if r.When, err = parseCondition(l.text(w, "when", usualRules[name]["when"])); err != nil {
		l.fail(w.last(), "the rule %s needs a condition, as in when: temperature > 85; the usual rules are %s", name, strings.Join(names(usualRules), ", "))
		return r
	} else if r.When.Gauge == Down {
		usual["for"] = "2s" // it has been silent for long by then
	}
	if maps.Copy(usual, usualRules[name]); !l.cluster.NamesSlurm() { // one that the head happens to reach is not ours to drain unasked
		delete(usual, "drain")
	}
	r.For, _ = time.ParseDuration(l.text(w, "for", usual["for"]))
	r.ClearFor, _ = time.ParseDuration(l.text(w, "clear_for", usual["clear_for"]))
	r.Drain = l.text(w, "drain", usual["drain"]) == "true"

	r.Clear = r.When.usualClear()
	if said := l.get(w, "clear"); said.last() != nil {
		if r.Clear, err = r.When.parseClear(said.last().text); err != nil {
			l.fail(said.last(), "clear: %.80q %v", said.last().text, err)
		}
	} else if said != nil {
		r.Clear = r.When.Limit
	}
	if said := cmp.Or(w.get("only").last(), w.get("except").last()); said != nil && r.When.Kind().Item == "" {
		l.fail(said, "%s picks among mounts, interfaces and the like, and %s has none; to pick nodes, use nodes", said.key, r.When.Gauge)
	}
	if said := l.get(w, "only"); said.last() != nil && r.Only == nil {
		l.fail(said.last(), "only is empty; to switch a usual rule off, write %s: none", name)
	}
	l.ruleNodes(&r, l.get(w, "nodes"))
	return r
}

func (l *loader) ruleNodes(r *Rule, said view) {
	if said == nil {
		return
	} else if l.cluster.index == nil {
		l.cluster.makeIndex()
	}
	sets := l.list(said)
	var err error
	if r.nodes, err = l.cluster.union(sets); err != nil {
		if at := slices.IndexFunc(sets, func(set string) bool { return slices.Contains(l.cluster.Roles, set) }); at >= 0 {
			err = fmt.Errorf(`%w; a role is written "@%s"`, err, sets[at])
		}
		l.fail(said.last(), "nodes: %v", err)
	} else if sets == nil {
		l.fail(said[len(said)-1], "nodes is empty; leave it out for all nodes")
	}
	r.Nodes = cmp.Or(r.nodes.String(), "(none)") // a role may have no nodes yet
}

// notify returns what is inherited, with each action that is said in its place.
func (l *loader) notify(w view, n Notify) Notify {
	n.Command = strings.TrimSpace(l.text(w, "command", n.Command))
	if limit := l.text(w, "timeout", ""); limit != "" {
		n.Timeout, _ = time.ParseDuration(limit)
	}
	if said := l.get(w, "mail"); said != nil {
		n.Mail = l.list(said)
		for _, item := range said[len(said)-1].inner {
			if strings.HasPrefix(item.text, "-") {
				l.fail(item, "mail replaces what is inherited, so name all who get it, and none with a dash")
			}
		}
	}
	inline, file := l.get(w, "webhook"), l.get(w, "webhook_file")
	if inline != nil || file != nil {
		n.Webhook, n.WebhookFile = "", ""
	}
	switch inline, file := inline.last(), file.last(); {
	case inline != nil && file != nil:
		l.fail(file, "give webhook or webhook_file, and not both")
	case file != nil && strings.Contains(file.text, "://"): // a path is printed, which a URL must not be
		l.fail(file, "webhook_file names a file that holds the URL; the URL itself goes under webhook")
	case file != nil:
		n.WebhookFile = l.source.Path(file.file.beside(file.text))
	case inline != nil:
		if err := CheckWebhook(inline.text); err != nil {
			l.fail(inline, "%v", err)
		}
		n.Webhook = Secret(inline.text)
	}
	return n
}
