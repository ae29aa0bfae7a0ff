package config

import (
	"maps"
	"strings"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

// Version is that of the file's format.
const Version = 1

// A shape says what may stand in a place: a map with fields, a map of named things, a list or a scalar.
type shape struct {
	fields fields
	// each is the shape of what a map of named things holds, and check is then for the names.
	each  *shape
	check check
	list  bool
	// words has a list's items split at white space, and lets -ITEM take one away.
	words bool
	// literal is for text in which "none" means only itself.
	literal bool
	// counted is for addresses, which count up through a node set.
	counted bool
	// example is for a map of named things.
	example string
}

type fields map[string]*shape

func one(c check) *shape     { return &shape{check: c} }
func literal(c check) *shape { return &shape{check: c, literal: true} }
func lines(c check) *shape   { return &shape{check: c, list: true} }
func words(c check) *shape   { return &shape{check: c, list: true, words: true} }
func record(f fields) *shape { return &shape{fields: f} }

func named(c check, example string, each *shape) *shape {
	return &shape{check: c, example: example, each: each}
}

func (f fields) and(key string, s *shape) fields {
	more := maps.Clone(f)
	more[key] = s
	return more
}

var (
	counted = &shape{check: oneLine, counted: true}

	nodeFields = fields{
		"mac":         one(macText),
		"address":     counted,
		"image":       one(label),
		"root":        one(choice("ram", "shared")),
		"overlay":     one(size),
		"kernel_args": words(kernelArg),
		"gateway":     one(addressText),
		"services":    words(unit),
		"cores":       one(number(1, 65533)),
		"memory":      one(memorySize),
		"gpus":        one(number(0, 256)),
		"check":       checkShape,
		"vars":        named(variable, "rack: 2", literal(anyText)),
		"interfaces": named(interfaceName, "ib0: {address: 10.1.1.1}", record(fields{
			"type":    one(choice(Ethernet, Bond, VLAN, InfiniBand)),
			"boot":    one(boolean),
			"mac":     one(macText),
			"address": counted,
			"peer":    counted,
			"network": one(hostLabel),
			"mtu":     one(mtu),
			"members": words(interfaceName),
			"mode":    one(choice("active-backup", "802.3ad", "balance-rr", "balance-xor", "balance-tlb", "balance-alb", "broadcast")),
			"parent":  one(interfaceName),
			"id":      one(number(1, 4094)),
		})),
		"mounts": named(mountPoint, "/data: {source: store:/data}", record(fields{
			"source":  literal(mountWord),
			"type":    literal(label),
			"options": one(mountWord),
		})),
		"disks": named(device, "/dev/sdb: {path: /scratch}", record(fields{
			"path": one(mountPoint),
			"type": one(choice("ext4", "xfs", "swap")),
		})),
		"files": named(filePath, "/etc/motd: {content: Hello}", record(fields{
			"content":  literal(anyText),
			"source":   literal(oneLine),
			"template": literal(oneLine),
			"link":     literal(oneLine),
			"mode":     one(mode),
			"owner":    one(account),
			"group":    one(account),
			"secret":   one(boolean),
			"then":     one(anyText),
		})),
		"bmc": record(fields{
			"protocol":      one(choice("redfish", "ipmi", "wol")),
			"address":       counted,
			"user":          literal(oneLine),
			"password_file": one(oneLine),
			"system":        one(label),
		}),
	}

	role = record(nodeFields)

	schema = record(fields{
		"users":       usersShape,
		"user_groups": userGroupsShape,

		"applications": applicationsShape,

		"version": one(number(1, Version)),
		"name":    one(label),
		"domain":  one(domain),
		"include": lines(oneLine),
		"queues":  queuesShape,
		"slurm":   slurmShape,
		"monitor": monitorShape,
		"console": consoleShape,
		"alarms":  alarmsShape,
		"notify":  record(notifyFields),
		"head": record(fields{
			"name":      one(hostLabel),
			"interface": one(interfaceName),
			"address":   one(addressOrPrefix),
			"gateway":   one(boolean),
			"homes":     one(mountPoint),
			"off":       words(choice(DHCP, TFTP, HTTP, DNS, Time, Log, Monitor, NFS, WebConsole)),
			"resolvers": words(resolver),
			"deny":      words(macPrefix),
			"root_keys": lines(publicKey),
			"accounts":  one(boolean),
		}),
		"networks": named(hostLabel, "boot: {range: 10.0.0.0/16}", record(fields{
			"range":   one(networkRange),
			"gateway": one(addressText),
			"mtu":     one(mtu),
		})),
		"images": named(label, "default: {debian: bookworm}", record(fields{
			"arch":     one(architecture),
			"debian":   one(label),
			"from":     one(argument),
			"minimal":  one(boolean),
			"mirrors":  lines(argument),
			"kernel":   one(packageName),
			"packages": words(packageName),
			"run":      one(anyText),
		})),
		"defaults": record(nodeFields.and("role", one(label))),
		"roles":    named(roleName, "compute: {services: [slurmd]}", role),
		"nodes":    named(oneLine, "n[1-4]: {address: 10.0.1.1}", record(nodeFields.and("role", one(label)))),
	})
)

// conform checks a value against its shape, and spells each scalar in one way.
func (l *loader) conform(v *value, s *shape, name string) {
	switch isMap := s.fields != nil || s.each != nil; {
	case v.kind == empty:
	case v.kind == scalar && v.text == "none" && !s.literal:
		v.kind = none
	case isMap && yamlfile.HasGluedColon(v.text):
		l.fail(v, "under %s, %s", name, yamlfile.NeedsSpace)
	case s.each != nil && v.kind != mapping:
		l.fail(v, "%s must hold names with their values, one a line, as in %s", name, s.example)
	case isMap && v.kind != mapping:
		l.fail(v, "%s must hold keys with values, as in {key: value}; its keys are %s", name, strings.Join(names(s.fields), ", "))
	case isMap:
		for _, member := range v.inner {
			l.conformMember(member, s, name)
		}
	case s.list && v.kind != mapping:
		l.conformList(v, s, name)
	case s.list:
		l.fail(v, "%s must be a list, as in [a, b]", name)
	case v.kind != scalar && s.literal:
		l.fail(v, "%s takes one value; text that starts with { or [ needs quotes", name)
	case v.kind != scalar:
		l.fail(v, "%s takes one value, and not a list or map", name)
	default:
		v.text = l.checked(v, s.check, name, v.text)
		if s.counted {
			v.count = &count{}
		}
	}
}

func (l *loader) checked(v *value, check check, name, text string) string {
	spelled, err := check(text)
	if err != nil {
		l.fail(v, "%s: %.80q %v", name, text, err)
		return text
	}
	return spelled
}

func (l *loader) conformMember(v *value, s *shape, parent string) {
	key := v.key
	switch inner := s.fields[key]; {
	case s.each != nil && s.each.fields[key] != nil && v.kind == scalar && v.text != "none":
		l.fail(v, "%s stands directly under %s: indent it under the name that it belongs to", key, parent)
	case s == alarmsShape && v.kind == scalar && v.text != "none":
		l.fail(v, "a rule holds keys, as in %.64s: {when: load > 8}; %.64[1]s: none switches a usual one off", key)
	case s.each != nil:
		v.key = l.checked(v, s.check, parent, key)
		l.conform(v, s.each, v.key)
	case inner != nil:
		l.conform(v, inner, key)
	case s == schema && strings.HasPrefix(key, "x-"): // a place for anchors
	case s == role && key == "role":
		l.fail(v, "a role inherits from the defaults, and not from another role")
	case parent == "bmc" && strings.HasPrefix(key, "pass") && !strings.Contains(key, "fil"):
		l.fail(v, "a password does not belong in this file: put it in one that only root can read, and name that with password_file")
	case v.kind == empty && strings.Contains(key, ":"):
		before, _, _ := strings.Cut(key, ":") // the rest may be a password
		l.fail(v, "the colon after %.40q needs a space after it", before)
	case v.kind == empty && parent == "bmc":
		l.fail(v, "bmc has a key with no value; inside { }, text with a comma needs quotes")
	case v.kind == empty:
		l.fail(v, "%s has no key %.40q (inside { }, text with a comma needs quotes)%s", parent, key, nearest(key, names(s.fields)))
	default:
		l.fail(v, "%s has no key %.40q%s", parent, key, nearest(key, names(s.fields)))
	}
}

func (l *loader) conformList(v *value, s *shape, name string) {
	var items []*value
	for _, item := range v.items() {
		texts := []string{item.text}
		if s.words {
			texts = strings.Fields(item.text)
		}
		if item.kind != scalar {
			l.fail(item, "each item of %s must be text; one with a colon needs quotes", name)
		} else if last := len(items) - 1; name == "kernel_args" && item.glued && last >= 0 && strings.Contains(items[last].text, "=") {
			l.fail(item, "YAML takes %s,%s for two items: put it in quotes if it is one, and a space after the comma only if it is two", items[last].text, item.text)
		} else {
			for _, text := range texts {
				sign := ""
				if s.words && strings.HasPrefix(text, "-") {
					sign, text = "-", text[1:]
				}
				items = append(items, &value{place: item.place, kind: scalar, text: sign + l.checked(item, s.check, name, text)})
			}
		}
	}
	v.kind, v.inner = list, items
}
