package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func TestEachMistakeGetsItsLineAndCause(t *testing.T) {
	// The text of a case starts on line 5, and that for n1 on line 7.
	const nodes, n1 = base + "nodes:\n  ", base + "nodes:\n  n1:\n    address: 10.0.1.1\n    "
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	for _, c := range [][2]string{
		{nodes + "n1: {address: 10.0.1.1, mac: 52:54:00:00:00:0A}\n  n2: {address: 10.0.1.2, mac: 5254.0000.000a}", `6: n2 has the MAC .*n1 has at cluster.yaml:5`},
		{nodes + "n[1-9]: {address: 10.0.1.1}\n  m[1-9]: {address: 10.0.1.3}", `5: n3 has the address 10.0.1.3, which m1 has at cluster.yaml:6`},
		{nodes + "n[1-2]: {address: 10.0.1.1, mac: 525400000001}", `5: n2 has the MAC`},
		{nodes + "n1: {address: 10.0.0.1}", `5: .*which the head has at cluster.yaml:1`},
		{nodes + "n[1-500]: {address: 10.9.0.1}", `5: n1's address 10.9.0.1 is outside the network boot, .* at cluster.yaml:2`},
		{nodes + "n[1-3]: {address: 10.0.255.253}", `5: n3's address 10.0.255.255 is kept back`},
		{nodes + "n1: {address: 10.0.1.1/24}", `5: .*another length`},
		{nodes + "n[1-3]: {address: 10.0.1.1-10.0.1.9}", `5: .*has 9 addresses, for 3 nodes`},
		{nodes + "n1: {address: 010.0.1.1}", `5: .*not a machine's IPv4 address`},
		{nodes + "n1: {mac: 525400000001}", `5: n1 needs an address`},
		{nodes + "n[1-2]: {address: 10.0.1.1}\n  n[2-3]: {address: 10.0.1.1}", `(?s)6: address of n2 is set differently here and at cluster.yaml:5.*`},
		{nodes + "n1: {address: 10.0.1.1}\n  N1: {address: 10.0.1.2}", `\d: .*has the name n1, which .* at cluster.yaml:\d`},
		{nodes + "n1: {}\n  n1: {}", `6: "n1" stands here and at cluster.yaml:5`},
		{nodes + "n[5-3]: {}", `5: .*n\[5-3\]`},
		{nodes + "n[1-1000000000]: {}", `5: too many nodes`},
		{nodes + "n_1: {address: 10.0.1.1}", `5: "n_1" is not a host name`},
		{nodes + "head: {address: 10.0.1.1}", `5: head is the head's name`},
		{nodes + "- name: n1", `4: nodes must hold names .* as in n\[1-4\]: {address`},
		{nodes + "n1: 10.0.1.1", `5: n1 must hold keys .* its keys are address, `},
		{nodes + "n1:\n  address: 10.0.1.1", `6: address stands directly under nodes: indent`},
		{nodes + "n1:\n    address:10.0.1.1", `5: under n1, the colon .* space`},
		{nodes + "n1:\n    address:10.0.1.1\n    root: ram", `6: the colon .* space`},
		{nodes + "n1:\n    address:\u00a010.0.1.1\n    root: ram", `6: the colon .* plain space`},
		{nodes + "n[01-10]: {address: 10.0.1.1}\n  n1: {mac: 525400000001}", `6: n1 needs an address .*did you mean n01`},
		{nodes + "n1: {interfaces: {eth0: {address: 10.0.1.1}}}", `5: n1 needs an address .*not under it`},
		{base + "roles: {all: {}}", `4: .*"all" is the group of every node`},
		{base + "roles: {a: {role: b}}", `4: a role inherits from the defaults`},
		{base + "roles: {unused: {files: {/a: {source: missing}}}}", `4: .*no such file`},
		{"head: {address: 10.0.0.1/16}\nnetworks: {ib: {range: 10.0.5.0/24}}", `1: the network boot overlaps ib at cluster.yaml:2`},
		{"include: [typo/*.yaml]", `1: cannot include .*no such file`},
		{n1 + "interfaces: {bond0: {address: 10.1.0.1}}", `7: bond0: a bond needs members`},
		{n1 + "interfaces: {eno1.20: {address: 10.1.0.1}}", `7: eno1.20: a VLAN needs an id`},
		{n1 + "interfaces: {eno2: {}, eno2.20: {id: 20}}", `7: .*not on eno2: give it a parent`},
		{n1 + "interfaces: {v: {id: 20, parent: bond0}}", `7: v names bond0, which needs an entry`},
		{n1 + "mounts: {/a: {source: x, options: [ro, noatime]}}", `7: options takes one value, and not a list`},
		{n1 + "vars: {a: \"x}\n    root: ram", `7: a quote .* never closed`},
		{n1 + "services: [-a, -b]", `7: -. takes nothing away.*\n.*:7: -. takes nothing away`},
		{base + "nodes: {n[1-4]: {}}", `4: .*a set needs quotes`},
		{base + "defaults: {address: 10.0.1.1}", `4: .*give addresses under nodes`},
		{n1 + "kernelargs: x", `7: n1 has no key "kernelargs"; did you mean "kernel_args"`},
		{n1 + "image: defualt", `7: there is no image "defualt"; did you mean "default"`},
		{n1 + "role: x", `7: there is no role "x"`},
		{n1 + "overlay: 512", `7: .*not a size`},
		{n1 + "overlay: 101%", `7: .*not a size`},
		{n1 + "mac: 01:00:5e:00:00:01", `7: .*multicast`},
		{n1 + "gateway: 10.1.0.1", `7: .*none of n1's networks`},
		{n1 + "services: [-chrony]", `7: -chrony takes nothing away`},
		{n1 + "kernel_args: [console=ttyS0,115200]", `7: .*put it in quotes`},
		{n1 + "kernel_args: [huddle.head=x]", `7: .*set by Huddle`},
		{n1 + "kernel_args: [" + strings.Repeat("a", 1501) + "]", `7: kernel_args are longer`},
		{n1 + "bmc: {password: hunter2}", `7: a password does not belong`},
		{n1 + "bmc: {password:hunter2}", `7: a password does not belong`},
		{n1 + `bmc: {address: "https://admin:hunter2@b/"}`, `7: .*not a host's name`},
		{n1 + "bmc: {address: 10.0.1.1}", `7: n1's BMC has the address .*cluster.yaml:6`},
		{n1 + "root: shared\n    interfaces: {b: {members: [e0, e1], boot: true}}", `7: root: shared .* bond b at cluster.yaml:8`},
		{n1 + "mac: 525400000001\n    interfaces: {b: {members: [e0]}, e0: {mac: 525400000001}}", `8: b holds the card`},
		{n1 + "interfaces: {a: {members: [e0]}, b: {members: [e0]}}", `7: e0 is in both`},
		{n1 + "interfaces: {a: {members: [a]}}", `7: .*plain card`},
		{n1 + "interfaces: {a: {id: 2, parent: a}}", `7: the parent of a`},
		{n1 + "interfaces: {a: {id: 2, mtu: 9000}}", `7: a has the mtu 9000, so the boot network needs`},
		{n1 + "interfaces: {a: {id: 2, mtu: 9000, parent: e}, e: {mtu: 4000}}", `7: a has the mtu 9000, so e needs`},
		{n1 + "bmc: {user: \"a\u200bb\"}", `7: .*U\+200B, which does not print`},
		{n1 + "interfaces: {a: {type: vlan}}", `7: .*needs an id`},
		{n1 + "interfaces: {a: {boot: yes}, b: {boot: on}}", `7: a and b both`},
		{n1 + "interfaces: {a: {address: 192.168.0.1}}", `7: .*in no network: boot is .*:2, ib is`},
		{n1 + "interfaces: {a: {address: 10.0.1.1}}", `7: n1's a has the address .*cluster.yaml:6`},
		{n1 + "mounts: {/a: {source: x, options: ro,noatime}}", `7: .*comma needs quotes`},
		{n1 + "disks: {/dev/sda: {}}", `7: .*either a path or type: swap`},
		{n1 + "files: {/a/../b: {content: x}}", `7: .*no \.\.`},
		{n1 + "files: {/a: {content: x, mode: 0999}}", `7: .*octal`},
		{n1 + "files: {/a: {content: x, link: y}}", `7: .*it takes one`},
		{n1 + "files: {/a: {link: /}, /a/b: {content: x}}", `7: /a/b lies in /a`},
		{n1 + "files: {/a: {source: missing}}", `7: .*no such file`},
		{n1 + "files: {/a: {source: pipe}}", `7: .*not a regular file`},
		{n1 + "files: {/a: {template: bad.tmpl}}", `7: template: bad.tmpl:2`},
		{n1 + "vars: {a: !secret x}", `7: .*a tag`},
		{n1 + "root: ram\n\toverlay: 1g", `8: .*a tab`},
		{n1 + "root: ram\n   overlay: 1g\n  n2: {}", `8: .*indentation`},
		{n1 + "services: [a\n    root: ram\n", `7: .*']'`},
		{n1 + "services: *nothing\n    root: ram\n", `7: unknown anchor`},
		{n1 + "vars: {a: caf\xe9}\n    root: ram\n", `7: .*not UTF-8`},
		{"name: a\n---\nname: b\n", `3: .*second document`},
		{"\xff\xfen\x00", `1: .*UTF-16`},
		{"# nothing\n", `1: the file is empty`},
		{"version: 2\nqueues: {}", `1: .*version 2.*upgrade`},
		{"x-a: &a [*a]", `1: .*levels`},
		{bomb, `\d+: .*aliases`},
		{"include: loop.yaml", `1: .*loop: cluster.yaml -> loop.yaml -> cluster.yaml`},
		{"include: [missing.yaml]", `1: cannot include`},
		{"include: [name.yaml]\nname: a", `1: name is set differently here and at cluster.yaml:2`},
		{"head: {interface: eth1}", `1: head needs the address`},
		{"networks:\n  a: {range: 10.0.0.0/8}\n  b: {range: 10.1.0.0/16}", `3: .*overlaps a at cluster.yaml:2`},
		{"images: {a: {debian: x, minimal: yes}}", `1: .*exactly one`},
		{"images: {a: {debian: x}}\nnodes: {n1: {}}", `2: n1 boots the image a, so head needs`},
	} {
		path := write(t, c[0], "bad.tmpl", "\n{{if}}", "loop.yaml", "include: cluster.yaml", "name.yaml", "name: b")
		if err := syscall.Mkfifo(filepath.Join(filepath.Dir(path), "pipe"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(path)
		if want := regexp.MustCompile(`^/[^:\n]*\.yaml:` + c[1] + `.*$`); err == nil || !want.MatchString(err.Error()) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.400s\ngot  %v\nwant %s", strings.TrimPrefix(c[0], base), err, c[1])
		}
	}
}

func TestSeveralMistakesComeAtOnce(t *testing.T) {
	text := "nodes:\n"
	for i := range 30 {
		text += fmt.Sprintf("  n%d: {mac: x}\n", i)
	}
	var m Mistakes
	if _, err := inMemory(text).Load(); !errors.As(err, &m) || len(m) != 21 || !strings.HasPrefix(m[19], "/cluster.yaml:21:") || m[20] != "and 10 more" {
		t.Error(err)
	}
}

func TestTextCannotLeaveItsPlace(t *testing.T) {
	const node = base + "nodes: {n1: {address: 10.0.1.1, "
	for _, place := range []string{
		"name: TEXT", "domain: TEXT", "head: {name: TEXT}", "head: {interface: TEXT, address: 10.0.0.1/8}", "head: {homes: PATH}",
		"nodes: {TEXT: {}}", "roles: {TEXT: {}}", "networks: {TEXT: {range: 10.0.0.0/8}}", "images: {TEXT: {minimal: true}}",
		"images: {a: {debian: TEXT}}", "images: {a: {debian: x, kernel: TEXT}}", node + "kernel_args: [TEXT]}}", node + "services: [TEXT]}}",
		node + "interfaces: {TEXT: {}}}}", node + "mounts: {PATH: {source: x}}}}", node + "mounts: {/a: {source: TEXT}}}}",
		node + "mounts: {/a: {source: x, options: TEXT}}}}", node + "disks: {PATH: {type: swap}}}}", node + "bmc: {address: TEXT}}}",
	} {
		for _, text := range []string{"ab", "a\n#b", "a${b}", "a;b", "a'b", `a"b`, "a`b", `a\b`, "a||b", "a\x1bb", "a ..", "#b", "a>b"} {
			_, err := inMemory(strings.NewReplacer("TEXT", strconv.Quote(text), "PATH", strconv.Quote("/dev/"+text)).Replace(place)).Load()
			if (err == nil) != (text == "ab") {
				t.Errorf("%q in %s: %v", text, strings.TrimPrefix(place, base), err)
			}
		}
	}
}

func TestNoFileCrashesTheLoader(t *testing.T) {
	scalars := rapid.SampledFrom([]string{"none", "~", "a", "b", "-a", "true", "2", "10.0.1.1", "10.1.0.9/16", "10.0.0.1", "525400000001", "/dev/a", "shared", "bond", "default", "[]", "{}", "ib"})
	var draw func(*rapid.T, *shape) string
	draw = func(t *rapid.T, s *shape) string {
		fits := func(c check) string {
			for range 40 {
				if text := scalars.Draw(t, ""); text == "none" || c == nil {
					return text
				} else if _, err := c(text); err == nil && (!s.counted || strings.HasPrefix(text, "10.")) {
					return text
				}
			}
			return "~"
		}
		if s.fields == nil && s.each == nil || rapid.IntRange(0, 9).Draw(t, "") == 9 {
			return fits(s.check)
		}
		members := map[string]string{}
		for range rapid.IntRange(0, 3).Draw(t, "") {
			if s.each != nil {
				members[fits(s.check)] = draw(t, s.each)
			} else {
				key := rapid.SampledFrom(names(s.fields)).Draw(t, "")
				members[key] = draw(t, s.fields[key])
			}
		}
		text := "{"
		for _, key := range names(members) {
			text += key + ": " + members[key] + ", "
		}
		return text + "}"
	}
	rapid.Check(t, func(t *rapid.T) {
		node := func() string { return draw(t, record(nodeFields)) }
		text := fmt.Sprintf("%sdefaults: %s\nroles: {a: %s}\nnodes:\n  n[1-3]: {role: a, address: 10.0.1.1}\n  n[1-2]: %s\n  n[2-3]: %s\n  n2: %s\n", base, node(), node(), node(), node(), node())
		for _, text := range []string{text, draw(t, schema)} {
			c, err := inMemory(text).Load()
			if err != nil && !errors.As(err, new(Mistakes)) {
				t.Fatal(err)
			} else if err == nil && len(c.Nodes) > 0 && c.Nodes[len(c.Nodes)/2].Values() == nil {
				t.Fatal("no values")
			}
		}
	})
}
