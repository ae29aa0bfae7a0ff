package render

import (
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"text/template"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

const maxFilled = 16 << 20

// The types up to view are what docs/node-files.md promises to templates. All values are plain text or numbers.
type (
	facts struct {
		Cluster, Domain string
		Head            struct{ Name, Address string }
		Nodes           []*nodeFacts
		Roles           map[string][]*nodeFacts
		Groups          map[string]string
	}
	nodeFacts struct {
		Name, Role, Address, MAC string
		Interfaces               []interfaceFacts
		Addresses, Vars          map[string]string
	}
	interfaceFacts struct {
		Name, Kind, Network, Address string
		Prefix, MTU                  int
	}
)

// A view notes whether the template has looked at the node.
type view struct {
	*facts
	personal func() *nodeFacts
}

func (v view) Node() string                 { return v.personal().Name }
func (v view) Role() string                 { return v.personal().Role }
func (v view) Address() string              { return v.personal().Address }
func (v view) MAC() string                  { return v.personal().MAC }
func (v view) Interfaces() []interfaceFacts { return v.personal().Interfaces }
func (v view) Addresses() map[string]string { return v.personal().Addresses }
func (v view) Vars() map[string]string      { return v.personal().Vars }

// String keeps {{.}} from printing addresses in memory.
func (v view) String() string { return v.Node() }

func (n *nodeFacts) String() string { return n.Name }

func (s *site) gatherFacts() *facts {
	f := &facts{Cluster: s.Name, Domain: s.Domain, Roles: map[string][]*nodeFacts{}, Groups: s.foldedGroups()}
	f.Head.Name, f.Head.Address = s.Head.Name, addressText(s.Head.Address.Addr())
	for _, role := range s.Roles {
		f.Roles[role] = nil
	}
	for _, n := range s.Nodes {
		about := factsOf(n)
		f.Nodes, f.Roles[n.Role] = append(f.Nodes, about), append(f.Roles[n.Role], about)
	}
	return f
}

func factsOf(n *config.Node) *nodeFacts {
	f := &nodeFacts{Name: n.Name, Role: n.Role, Address: addressText(n.Address), Vars: n.Vars, Addresses: map[string]string{}}
	if n.MAC != (config.MAC{}) {
		f.MAC = n.MAC.String()
	}
	for _, i := range n.Interfaces {
		address := addressText(i.Address.Addr())
		f.Interfaces = append(f.Interfaces, interfaceFacts{i.Name, string(i.Kind), i.Network, address, max(i.Address.Bits(), 0), i.MTU})
		if i.Network != "" && address != "" {
			f.Addresses[i.Network] = address
		}
	}
	return f
}

func addressText(address netip.Addr) string {
	text, _ := address.MarshalText() // which is empty for none, and never fails
	return string(text)
}

var functions = template.FuncMap{
	"has":   func(values map[string]string, key string) bool { _, found := values[key]; return found },
	"split": strings.Split,
	"index": strictIndex,
}

// strictIndex stands in for the built-in index, which gives nothing for a missing key.
func strictIndex(from, key reflect.Value) (found reflect.Value, _ error) {
	switch {
	case from.Kind() == reflect.Map && key.Kind() == reflect.String:
		found = from.MapIndex(key)
	case from.Kind() == reflect.Slice && key.CanInt() && key.Int() >= 0 && key.Int() < int64(from.Len()):
		found = from.Index(int(key.Int()))
	}
	if !found.IsValid() {
		return found, fmt.Errorf("there is no entry %#v", key)
	}
	return found, nil
}

// A templateKey stands for a template's bytes, which the nodes of a role share.
type templateKey struct {
	start *byte
	size  int
}

type parsedTemplate struct {
	*template.Template
	err error

	first sync.Once
	same  []byte // the output, if it is the same for every node
}

func (s *site) fill(f config.File, n *config.Node) ([]byte, error) {
	if len(f.Data) == 0 {
		return nil, nil
	}
	t := s.templates.get(templateKey{&f.Data[0], len(f.Data)}, func() *parsedTemplate {
		parsed, err := template.New("line").Option("missingkey=error").Funcs(functions).Parse(string(f.Data))
		return &parsedTemplate{Template: parsed, err: err}
	})
	if t.err != nil {
		return nil, fmt.Errorf("%s: the template for %s: %s", f.Origin, f.Path, explain(t.err))
	}
	t.first.Do(func() {
		if out, personal, err := t.run(s, n); err == nil && !personal {
			t.same = out
		}
	})
	if t.same != nil {
		return t.same, nil
	}
	out, _, err := t.run(s, n)
	if err != nil {
		return nil, fmt.Errorf("%s: the template for %s on %s: %s", f.Origin, f.Path, n.Name, explain(err))
	}
	return out, nil
}

func (t *parsedTemplate) run(s *site, n *config.Node) (_ []byte, personal bool, _ error) {
	var out boundedBuffer
	var own *nodeFacts
	err := t.Execute(&out, view{s.facts(), func() *nodeFacts {
		if own == nil {
			own = factsOf(n)
		}
		return own
	}})
	return out, own != nil, err
}

var (
	plainer  = strings.NewReplacer("template: line:", "line ", `executing "line" `, "", "can't evaluate field", "there is no", "map has no entry for key", "there is no")
	typeName = regexp.MustCompile(` in type \S+$`)
)

func explain(err error) string { return typeName.ReplaceAllString(plainer.Replace(err.Error()), "") }

type boundedBuffer []byte

func (b *boundedBuffer) Write(more []byte) (int, error) {
	if len(*b)+len(more) > maxFilled {
		return 0, fmt.Errorf("it makes more than %d MiB", maxFilled>>20)
	}
	*b = append(*b, more...)
	return len(more), nil
}
