package config

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	mostNodes      = 100_000
	mostMentions   = 1_000_000
	mostInterfaces = 64
	mostNetworks   = 1000
	// The kernel takes 2,048 bytes, of which Huddle needs some.
	longestKernelArgs = 1500
)

// A mention is a node's place in an entry.
type mention struct {
	entry    *value
	position int
}

func (l *loader) layered(v *value, layer *layer) {
	v.belongTo(layer)
	for _, inner := range v.inner {
		l.readCounts(inner, "")
	}
	// Files that no node has yet are copied too, since an import may add one that does.
	for _, files := range (view{v}).get("files") {
		for _, file := range files.inner {
			for _, body := range bodies(view{file}) {
				if body.key == "source" || body.key == "template" {
					l.named(body)
				}
			}
		}
	}
}

func (l *loader) nodes() {
	c := l.cluster
	defaults := l.get(l.top, "defaults").kept()
	for _, v := range defaults {
		l.layered(v, &layer{name: "defaults", rank: 1})
	}
	roles := map[string]view{}
	for name, w := range l.each(l.get(l.top, "roles")) {
		c.Roles, roles[name] = append(c.Roles, name), w.kept()
		for _, v := range w {
			l.layered(v, &layer{name: "role " + name, rank: 2})
		}
	}
	var mentions map[string][]mention
	l.all, mentions = l.entries()
	if len(l.found) > 0 {
		return
	}
	for name := range l.all.All() {
		l.node = name
		var entries view
		for _, m := range mentions[name] {
			m.entry.layer.position = m.position
			entries = append(entries, m.entry)
		}
		slices.SortStableFunc(entries, func(a, b *value) int { return cmp.Compare(a.layer.rank, b.layer.rank) })
		n := &Node{Cluster: c, Name: name, said: slices.Concat(defaults, entries)}
		if n.Role = l.text(n.said, "role", ""); n.Role != "" && roles[n.Role] == nil {
			l.unknown(n.said, "role", c.Roles)
			continue
		}
		n.said = slices.Concat(defaults, roles[n.Role], entries)
		l.fill(n)
		c.Nodes = append(c.Nodes, n)
	}
	sound := len(l.found) == 0
	for item, took := range l.removals {
		if !took && sound {
			l.fail(item, "%s takes nothing away: no such item is inherited", item.text)
		}
	}
}

// unknown reports a name that refers to nothing.
func (l *loader) unknown(w view, key string, known []string) {
	if v := w.get(key).last(); !l.seen[blame{v, unknownName}] {
		l.fail(v, unknownName, key, v.text, nearest(v.text, known))
	}
}

var padding = regexp.MustCompile(`(\D)0+(\d)`)

// twin returns another node whose name differs only in leading zeros, as n01 does from n1.
func (l *loader) twin(name string) string {
	unpadded := func(name string) string { return padding.ReplaceAllString(name, "$1$2") }
	if l.spellings == nil {
		l.spellings = map[string][]string{}
		for other := range l.all.All() {
			key := unpadded(other)
			l.spellings[key] = append(l.spellings[key], other)
		}
	}
	return cmp.Or(without(l.spellings[unpadded(name)], name)...)
}

const unknownName = "there is no %s %q%s"

func (l *loader) entries() (nodeset.Set, map[string][]mention) {
	var all nodeset.Builder
	mentions, total := map[string][]mention{}, 0
	for _, section := range l.get(l.top, "nodes").kept() {
		for _, entry := range section.inner {
			set, err := nodeset.Parse(entry.key)
			switch size := set.Len(); {
			case err != nil:
				l.fail(entry, "%v", err)
			case entry.kind == none || size == 0:
				l.fail(entry, "this entry has no nodes; to leave one out of a set, write n[1-9]!n5")
			case size > mostNodes || total+size > mostMentions:
				l.fail(entry, "too many nodes: the limit is %d, and %d in the sum of all entries", mostNodes, mostMentions)
			default:
				total += size
				l.layered(entry, &layer{name: entry.key, rank: math.MaxInt - size, set: set})
				all.AddSet(set)
				position := 0
				for name := range set.All() {
					mentions[name] = append(mentions[name], mention{entry, position})
					position++
				}
			}
			if len(mentions) > mostNodes {
				l.fail(entry, "too many nodes: the limit is %d", mostNodes)
				return nodeset.Set{}, nil
			}
		}
	}
	return all.Set(), mentions
}

// A nameClaim is a host's name as DNS compares it.
type nameClaim string

// A controller is what switches one node's power.
type controller struct{ address, system string }

func (c controller) String() string { return strings.TrimSpace(c.address + " " + c.system) }

func (l *loader) fill(n *Node) {
	w, entry := n.said, n.said.last()
	if _, err := hostName(n.Name); err != nil {
		l.fail(entry, "%.80q %v", n.Name, err)
	}
	l.claim(entry, nameClaim(strings.ToLower(n.Name)), n.Name, "name")
	if n.MAC = l.mac(w, n.Name); l.pickImage(n) {
		l.network(n)
	}
	n.Shared = n.Image != "" && l.text(w, "root", "") == "shared"
	n.Overlay = cmp.Or(l.text(w, "overlay", ""), "50%")
	n.KernelArgs = shared(l, w, "kernel_args", func(w view) []string {
		args := l.list(w)
		if len(strings.Join(args, " ")) > longestKernelArgs {
			l.fail(w.last(), "kernel_args are longer than %d bytes in all", longestKernelArgs)
		}
		return args
	})
	n.Services = shared(l, w, "services", l.list)
	n.Vars = shared(l, w, "vars", l.vars)
	n.Mounts = shared(l, w, "mounts", l.mounts)
	n.Disks = shared(l, w, "disks", l.disks)
	n.Files = shared(l, w, "files", l.nodeFiles)
	n.Check = shared(l, w, "check", l.expectations)
	n.BMC = l.bmc(n.Name, l.get(w, "bmc"))
	l.resources(n)
	l.checkNode(n)
}

func (l *loader) mac(w view, owner string) MAC {
	said := l.get(w, "mac").last()
	if said == nil {
		return MAC{}
	}
	mac := MAC(macBytes(said.text))
	l.claim(said, mac, owner, "MAC")
	return mac
}

func (l *loader) pickImage(n *Node) bool {
	images := l.cluster.Images
	usual := "default"
	if len(images) < 2 {
		usual = strings.Join(names(images), "")
	}
	switch n.Image = l.text(n.said, "image", usual); {
	case n.Image == "" || images[n.Image] != nil:
		return true
	case n.said.get("image") == nil:
		l.fail(n.said.last(), "%s needs an image, since none is called default: choose from %s, or none", n.Name, strings.Join(names(images), ", "))
	default:
		l.unknown(n.said, "image", names(images))
	}
	return false
}

// checkNode looks for values that are right alone and wrong together.
func (l *loader) checkNode(n *Node) {
	w := n.said
	if n.Image != "" && strings.EqualFold(n.Name, l.cluster.Head.Name) {
		l.fail(w.last(), "%s is the head's name; the head can be a node only with image: none", n.Name)
	} else if n.Image != "" && strings.Contains(n.Name, ".") {
		l.fail(w.last(), "%s has a dot; a node that is booted gets the domain %s by itself", n.Name, l.cluster.Domain)
	}
	for _, i := range n.Interfaces {
		if n.Shared && i.Boot && i.Kind == Bond {
			l.fail(w.get("root").last(), "root: shared cannot be used with the bond %s at %s: making it would cut %s off from its image",
				i.Name, w.get("interfaces").get(i.Name).last().place, n.Name)
		}
	}
	for _, disk := range n.Disks {
		if slices.ContainsFunc(n.Mounts, func(m Mount) bool { return m.Path == disk.Path }) {
			l.fail(w.get("disks").get(disk.Device).last(), "%s is also mounted at %s", disk.Path, w.get("mounts").get(disk.Path)[0].place)
		}
	}
}

func (l *loader) bmc(node string, w view) BMC {
	b := BMC{Address: l.text(w, "address", ""), User: l.text(w, "user", ""), System: l.text(w, "system", ""),
		PasswordFile: l.pathOnHead(w, "password_file")}
	// A role may hold the login for nodes of which only some have a controller.
	if b.Protocol = l.text(w, "protocol", "redfish"); b.Protocol == "wol" {
		return BMC{Protocol: b.Protocol}
	} else if b.Address == "" || b.Protocol == "" {
		return BMC{}
	}
	said := w.get("address").last()
	l.claim(said, controller{strings.ToLower(b.Address), b.System}, node, "BMC")
	if address, _ := splitAddress(b.Address); address.IsValid() && b.System == "" && !l.seen[blame{said, taken}] {
		l.claim(said, address, node+"'s BMC", "address")
	}
	return b
}
