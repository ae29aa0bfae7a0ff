package config

import (
	"cmp"
	"fmt"
	"strings"
)

// A Value is one thing that the configuration says, for people to read. A list has one for each item.
type Value struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// From is defaults, a role, a node set, or default for what the file leaves unsaid.
	From string `json:"from"`
	// Origin is the file and line, if there is one.
	Origin string `json:"origin,omitempty"`
}

// A section is a place in the file whose values are being listed.
type section struct {
	values *[]Value
	prefix string
	said   view
}

func (s section) in(key string) section {
	return section{s.values, s.prefix + key + ".", s.said.get(key)}
}

func (s section) addFrom(key, text string, said view) {
	v := Value{Key: s.prefix + key, Value: text, From: "default"}
	if len(said) > 0 {
		v.From, v.Origin = said[len(said)-1].layer.name, said[len(said)-1].String()
	}
	*s.values = append(*s.values, v)
}

// addValue leaves out a zero value that the file does not mention.
func addValue[T comparable](s section, key string, value T) {
	var zero T
	said := s.said.get(key)
	switch _, isFlag := any(value).(bool); {
	case value != zero, isFlag && said != nil:
		s.addFrom(key, fmt.Sprint(value), said)
	case said != nil:
		s.addFrom(key, "none", said)
	}
}

func addList[T any](s section, key string, items []T) {
	said := map[string]view{}
	for _, v := range s.said.get(key).items(func(*value, bool) {}) {
		said[v.text] = view{v}
	}
	for _, item := range items {
		text := fmt.Sprint(item)
		s.addFrom(key, text, said[text])
	}
}

// Values returns all of a node's values. Of a file they give the size, and never the content.
func (n *Node) Values() (values []Value) {
	s := section{&values, "", n.said}
	addValue(s, "role", n.Role)
	addValue(s, "mac", n.MAC)
	addValue(s, "address", n.Address)
	addValue(s, "image", cmp.Or(n.Image, "none"))
	if n.Image != "" {
		addValue(s, "root", map[bool]string{false: "ram", true: "shared"}[n.Shared])
		addValue(s, "overlay", n.Overlay)
		addValue(s, "gateway", n.Gateway)
		addList(s, "kernel_args", n.KernelArgs)
		addList(s, "services", n.Services)
		n.storageValues(s)
	}
	n.resourceValues(s)
	n.checkValues(s.in("check"))
	for _, i := range n.Interfaces {
		i.values(s.in("interfaces").in(cmp.Or(i.Name, "(boot)")))
	}
	for _, f := range n.Files {
		f.values(s.in("files").in(f.Path))
	}
	for _, name := range names(n.Vars) {
		s.in("vars").addFrom(name, n.Vars[name], n.said.get("vars").get(name))
	}
	if s = s.in("bmc"); n.BMC != (BMC{}) {
		addValue(s, "protocol", n.BMC.Protocol)
		addValue(s, "address", n.BMC.Address)
		addValue(s, "user", n.BMC.User)
		addValue(s, "password_file", n.BMC.PasswordFile)
		addValue(s, "system", n.BMC.System)
	}
	return values
}

func (n *Node) storageValues(s section) {
	for _, m := range n.Mounts {
		s := s.in("mounts").in(m.Path)
		addValue(s, "source", m.Source)
		addValue(s, "type", m.Type)
		addValue(s, "options", m.Options)
	}
	for _, d := range n.Disks {
		s := s.in("disks").in(d.Device)
		addValue(s, "path", d.Path)
		addValue(s, "type", d.Type)
	}
}

func (i Interface) values(s section) {
	if i.Name != "" {
		addValue(s, "type", i.Kind)
		addValue(s, "boot", i.Boot)
	}
	if !i.Boot {
		addValue(s, "mac", i.MAC)
		addValue(s, "address", i.Address)
	}
	addValue(s, "network", i.Network)
	addValue(s, "peer", i.Peer)
	addValue(s, "mtu", i.MTU)
	addList(s, "members", i.Members)
	addValue(s, "mode", i.Mode)
	addValue(s, "parent", i.Parent)
	addValue(s, "id", i.ID)
}

func (f File) values(s section) {
	said := bodies(s.said)
	if body := said.last(); body != nil && body.key != "content" {
		s.addFrom(body.key, body.text, said)
	} else {
		s.addFrom("content", fmt.Sprintf("(%d bytes)", len(f.Data)), said)
	}
	if f.Link == "" {
		addValue(s, "mode", Octal(f.Mode))
	}
	addValue(s, "owner", f.Owner)
	addValue(s, "group", f.Group)
	addValue(s, "secret", f.Secret)
	addValue(s, "then", strings.TrimSpace(f.Then))
}
