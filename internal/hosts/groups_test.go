package hosts

import (
	"os"
	"testing"
)

const siteConf = `[Main]
default: flat
confdir: $CFGDIR/groups.conf.d /absent
autodir: "$CFGDIR/my groups" $CFGDIR/groups.d ${CFGDIR}/groups.d/

; The flat file, read as stock installations read it.
[flat]
map: f=$CFGDIR/groups.d/local.cfg; sed -n 's/^$GROUP:\(.*\)/\1/p' $f
all: sed -n 's/^all:\(.*\)/\1/p' groups.d/local.cfg
LIST = sed -n 's/^\([0-9A-Za-z_-]*\):.*/\1/p' \
    groups.d/local.cfg
`

func TestYAMLGroups(t *testing.T) {
	setUp(t, map[string]string{"groups.yaml": "\ufeff" + `---
roles:
  login: &front head[1-2]   # a comment
  front: *front
  none:
  blank: ''
  007: bond
  cpu: '@rack:r[1-2]!@gpu'
  gpu:
    - n4
    - 'n[5-6],@none'
  text: |
    t1 t2
    t3
rack: &racks {r1: 'n[1-2]', r2: [n3, n4]}
more:
  <<: *racks
  r2: n9
  all: '@r2'
loops:
  self: n1,@self
  a: '@b'
  b: '@loops:a'
  typo: '@rack:r3'
`})
	expectEach(t, map[string]string{
		"@front,@007,@text":  "head1 head2 bond t1 t2 t3",
		"@cpu":               "n1 n2 n3",
		"n1,@none,@blank":    "n1",
		"@*!n*!t?":           "bond head1 head2",
		"@rack:*":            "n1 n2 n3 n4",
		"@more:*,@more:r1":   "n9 n1 n2",
		"@@rack":             "r1 r2",
		"@none":              `error: no nodes: "@none" is empty`,
		"n1,@gpus":           `error: no group "gpus" in source roles of groups.yaml`,
		"@racks:r1":          `error: no group source "racks"`,
		"@loops:self":        "error: a group contains itself: @loops:self -> @loops:self",
		"@loops:a":           "error: @loops:a -> @loops:b -> @loops:a",
		"@loops:typo":        `error: in group @loops:typo: "@rack:r3", column 1: no group "r3"`,
		"@r[1-999999999999]": "error: one by one",
	})
}

func TestBadGroupFiles(t *testing.T) {
	for _, c := range []struct{ path, text, want string }{
		{"groups.yaml", "s:\n  a: n1\n  b: @a\n", "groups.yaml:3: bad YAML"},
		{"groups.yaml", "s:\n  a: n1\n  a: n2\n", "groups.yaml:3: bad YAML"},
		{"groups.yaml", "a: n1\n", "groups.yaml:1: want a source's name"},
		{"groups.yaml", "- n1\n", "groups.yaml:1: want a source's name"},
		{"groups.yaml", "s:\n  a:\n    b: n1\n", "groups.yaml:3: want a node set"},
		{"groups.yaml", "s:\n  a: *ib\n", "groups.yaml:2: bad YAML: unknown anchor 'ib' referenced; text that starts with a sign"},
		{"groups.yaml", "s:\n  a: &x [n1, *x]\n", "groups.yaml:2: aliases make the file too large"},
		{"groups.yaml", "s: &x\n  <<: *x\n", "groups.yaml:2: aliases make the file too large"},
		{"groups.yaml", "s:\n  b: n1\n  a: [n[1-2], m]\n", `groups.yaml:3: bad YAML: did not find expected ',' or ']'; inside { } or [ ], a set needs quotes`},
		{"cs/groups.conf", "[Main]\nnonsense\n", "groups.conf:2: want [section]"},
		{"cs/groups.conf", "\n[s]\nall: true\n", "groups.conf:2: [s] has no map command"},
		{"cs/groups.conf", "[Main]\ndefault: gone\n", `default group source "gone" is not defined`},
		{"cs/groups.conf", "[s]\nmap: true\n[t,s]\nmap: true", `groups.conf:3: the group source "s" is also defined`},
	} {
		setUp(t, map[string]string{c.path: c.text})
		expect(t, w("@a"), "error: "+c.want)
		expect(t, w("n1"), "n1") // with no group named, the file is not read
	}
}

func TestClusterShellGroups(t *testing.T) {
	setUp(t, map[string]string{
		"cs/groups.conf":                 siteConf,
		"cs/groups.d/local.cfg":          "# flat\nio: n1 n2 # two\r\nnone:\nboth: @io,n3\nall: n[1-4]\n",
		"cs/groups.d/a.yaml":             "rack:\n  r1: n[1-2]\n",
		"cs/groups.d/b.yaml.example":     "not: [read",
		"cs/my groups/c.yaml":            "room:\n  west: '@rack:r1'\n",
		"cs/groups.conf.d/members":       "m1\nm2\n",
		"cs/groups.conf.d/commands.conf": "[echo,e]\nmap: GROUPS_=x; echo $SOURCE-${GROUP}-$GROUPS_-$$GROUPS_\n[file]\nmap: cat $GROUP\n[mute]\nmap: true\n",
	})
	expectEach(t, map[string]string{
		"@both":          "n1 n2 n3",
		"@*!@flat:io":    "n3 n4",
		"n1,@none":       "n1",
		"@room:west":     "n1 n2",
		"@e:a,@echo:b":   "e-a-x-x echo-b-x-x",
		"@file:members":  "m1 m2",
		"n1,@oi":         `error: no group "oi" in source flat`,
		"n1,@mute:typo":  `error: no group "typo"`,
		"@file:absent":   "error: commands.conf:3: the map command of [file] failed: exit status 1: cat: absent",
		"@file:*":        "error: [file] has no list command",
		"@file:--help":   "error: cannot begin with -",
		"@e:a;>made":     "error: holds ';'",
		"@e:$(>made)":    "error: holds '$'",
		"@e:`>made`":     "error: holds '`'",
		"@'>made'":       `error: holds '\''`,
		"@file:../other": "error: holds '/'",
	})
	for _, path := range []string{"cs/made", "cs/groups.conf.d/made"} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("a group's name ran as a command and made %s", path)
		}
	}
}

func TestStrongerFilesWin(t *testing.T) {
	setUp(t, map[string]string{
		".local/etc/clustershell/groups.conf": "[s]\nmap: echo weak\nall: echo every\n[t]\nmap: echo weak",
		".config/clustershell/groups.conf":    "[s]\nmap: echo user\n[t]\nmap: echo user",
		"cs/groups.conf":                      "[Main]\ndefault: s\n[t]\nmap: echo strong",
		".config/huddle/groups.yaml":          "mine:\n  a: own\ns:\n  b: over\n",
	})
	expect(t, w("@a,@t:a,@*"), "user strong every")
	t.Setenv("HUDDLE_GROUPS", "")
	expect(t, w("@a,@s:b,@s:c,@c"), "own over user")
	expect(t, w("@*"), "own")
	t.Setenv("HUDDLE_GROUPS", "absent.yaml")
	expect(t, w("@a"), "error: open absent.yaml")
}
