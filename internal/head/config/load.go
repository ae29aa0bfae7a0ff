package config

import (
	"cmp"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/nodeset"
)

// A loader makes one Cluster.
type loader struct {
	reader
	mistakes
	files    []*file
	included map[string]bool
	top      view
	values   int
	overrun  bool

	cluster  *Cluster
	boot     *Network
	node     string // the one being made
	memo     memo
	removals map[*value]bool
	claims   map[any]claim
	parsed   map[string]bool
	// spellings holds the nodes' names under their unpadded form, once a mistake needs them.
	spellings map[string][]string
	all       nodeset.Set
}

func newLoader(s Source) *loader {
	return &loader{reader: reader{source: s.clone()}, removals: map[*value]bool{}, claims: map[any]claim{},
		included: map[string]bool{}, parsed: map[string]bool{}}
}

// Load reads cluster.yaml and all that it names. What is wrong in them comes back as Mistakes.
func Load(path string) (*Cluster, error) { return OnDisk(path).Load() }

// Load goes on to a stage only if the last found nothing, so that no mistake is an echo of another.
func (s Source) Load() (*Cluster, error) {
	l := newLoader(s)
	l.cluster = &Cluster{Source: l.source}
	l.cluster.Source.disk = false
	if err := l.documents(); err != nil {
		return nil, err
	}
	for _, stage := range []func(){l.version, l.shapes, l.whole, l.nodes, l.queues, l.alarms, l.applications} {
		if stage(); len(l.found) > 0 {
			return nil, l.err(l.source)
		}
	}
	l.cluster.makeIndex()
	return l.cluster, nil
}

// Reload is Load, but returns any of known that was read from the same bytes. Those may be nil.
func (s Source) Reload(known ...*Cluster) (*Cluster, error) {
	for _, c := range known {
		if c != nil && c.base == nil && s.holds(c.Source) {
			return c, nil
		}
	}
	return s.Load()
}

func (l *loader) version() {
	for _, v := range l.top.get("version") {
		if n, _ := strconv.Atoi(v.text); n > Version {
			l.fail(v, "this is version %d of the format, and this huddle-head reads version %d: upgrade it", n, Version)
		}
	}
	if l.top[0].kind == empty {
		l.fail(l.top[0], "the file is empty") // as while an editor saves it
	}
}

func (l *loader) shapes() {
	for _, root := range l.top {
		l.conform(root, schema, "the file")
		root.belongTo(outside)
	}
}

// whole reads what is said of the whole cluster.
func (l *loader) whole() {
	c := l.cluster
	c.Name = cmp.Or(l.text(l.top, "name", ""), "cluster")
	c.Domain = cmp.Or(l.text(l.top, "domain", ""), "cluster.internal")
	c.Networks, c.Images = map[string]*Network{}, map[string]*Image{}
	l.networks()
	l.head(l.get(l.top, "head"))
	l.users()
	l.monitoring(l.get(l.top, "monitor"))
	l.console(l.get(l.top, "console"))
	for name, w := range l.each(l.get(l.top, "images")) {
		c.Images[name] = l.image(name, w)
	}
}

func (l *loader) networks() {
	for name, w := range l.each(l.get(l.top, "networks")) {
		if len(l.cluster.Networks) == mostNetworks {
			l.fail(w.last(), "there can be at most %d networks", mostNetworks)
			return
		}
		n := &Network{Name: name, MTU: l.number(w, "mtu")}
		if _, n.Range = splitAddress(l.text(w, "range", "")); !n.Range.IsValid() {
			l.fail(w.last(), "the network %s needs a range, such as 10.0.0.0/16", name)
			continue
		}
		said := w.get("range").last()
		if n.Gateway, _ = splitAddress(l.text(w, "gateway", "")); n.Gateway.IsValid() && !n.Range.Contains(n.Gateway) {
			l.fail(w.get("gateway").last(), "the gateway %s is outside the range %s at %s", n.Gateway, n.Range, said.place)
		}
		l.addNetwork(said, n)
	}
}

func (l *loader) addNetwork(said *value, n *Network) {
	for _, name := range names(l.cluster.Networks) {
		if other := l.cluster.Networks[name]; other.Range.Overlaps(n.Range) {
			l.fail(said, "the network %s overlaps %s at %s", n.Name, name, l.rangeLine(other))
			break
		}
	}
	l.cluster.Networks[n.Name] = n
}

func (l *loader) head(w view) {
	h := &l.cluster.Head
	h.Name = cmp.Or(l.text(w, "name", ""), "head")
	h.Interface, h.Gateway, h.RootKeys = l.text(w, "interface", ""), l.flag(w, "gateway"), l.list(l.get(w, "root_keys"))
	h.Off = map[Part]bool{}
	for _, part := range l.list(l.get(w, "off")) {
		h.Off[Part(part)] = true
	}
	for _, text := range l.list(l.get(w, "resolvers")) {
		h.Resolvers = append(h.Resolvers, netip.MustParseAddrPort(text))
	}
	for _, text := range l.list(l.get(w, "deny")) {
		h.Deny = append(h.Deny, macBytes(text))
	}
	if h.Interface != "" {
		h.Homes = l.text(w, "homes", "/home")
	}

	address, prefix := splitAddress(l.text(w, "address", ""))
	said := w.get("address").last()
	if said == nil {
		if h.Interface != "" {
			l.fail(w.get("interface").last(), "head needs the address that it has on %s", h.Interface)
		}
		return
	}
	l.boot = l.cluster.networkOf(address)
	if l.boot == nil && prefix.IsValid() && l.cluster.Networks["boot"] == nil {
		l.boot = &Network{Name: "boot", Range: prefix.Masked()}
		l.addNetwork(said, l.boot)
	}
	if l.boot == nil {
		l.fail(said, "the head's address %s is in no network%s", address, l.ranges())
		return
	}
	h.Address = l.within(said, "the head", address, prefix, l.boot)
	l.claim(said, address, "the head", "address")
}

func (l *loader) image(name string, w view) *Image {
	image := &Image{
		Name: name, Arch: cmp.Or(l.text(w, "arch", ""), runtime.GOARCH),
		Debian: l.text(w, "debian", ""), From: l.text(w, "from", ""), Minimal: l.flag(w, "minimal"),
		Mirrors: l.list(l.get(w, "mirrors")), Kernel: l.text(w, "kernel", ""),
		Packages: l.list(l.get(w, "packages")), Run: l.text(w, "run", ""),
	}
	kinds := 0
	for _, is := range []bool{image.Debian != "", image.From != "", image.Minimal} {
		if is {
			kinds++
		}
	}
	if kinds != 1 {
		l.fail(w.last(), "the image %s needs exactly one of debian: RELEASE, from: PATH or REFERENCE, and minimal: true", name)
	}
	if said := w.get("from").last(); said != nil {
		path := l.source.Path(said.file.beside(image.From))
		if _, err := os.Stat(path); err == nil || strings.HasPrefix(image.From, ".") {
			image.From = path
		}
	}
	return image
}
