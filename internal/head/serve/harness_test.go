package serve_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/rack"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
	"github.com/huddle-hpc/huddle/nodeset"
)

var programs string

func TestMain(m *testing.M) {
	if _, err := os.Stat("/usr/lib/ipxe"); (err != nil || os.Geteuid() != 0) && os.Getenv("CI") == "" {
		fmt.Println("skipping serve's tests: they need root and the package ipxe")
		return
	}
	var err error
	if programs, err = os.MkdirTemp("", "huddle-serve-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(programs)
	if err := lab.BuildProgram("./cmd/...", programs); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// A site is a rack for one test.
type site struct {
	*rack.Rack
	t     *testing.T
	serve *rack.Process
}

// must ends the test by a panic, since a test cannot be passed beside a call's two results.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(t *testing.T, nodes, known int, head string) *site {
	t.Parallel()
	s := &site{Rack: must(rack.New(filepath.Join(programs, "huddle-head"), sshtest.Dir(t))), t: t}
	t.Cleanup(s.Close)
	s.check(s.Describe(nodes, known, head))
	return s
}

// serving returns a site whose image is built and whose serve runs.
func serving(t *testing.T, nodes, known int, head string, flags ...string) *site {
	s := newSite(t, nodes, known, head)
	s.check(s.AddImage("first"))
	s.start(flags...)
	return s
}

func (s *site) start(flags ...string) {
	s.t.Helper()
	s.serve = s.begin("serving rack", append([]string{"serve"}, flags...)...)
}

// begin starts a command, and waits until it has said something.
func (s *site) begin(said string, args ...string) *rack.Process {
	s.t.Helper()
	p := must(s.Start(args...))
	s.t.Cleanup(func() {
		_ = p.Kill()
		if p.Exit(); s.t.Failed() {
			s.t.Logf("%s said:\n%.4000s", args, p.Output())
		}
	})
	s.check(p.Await(said))
	return p
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// run returns the output of a command, which must end with this code.
func (s *site) run(code int, args ...string) string {
	s.t.Helper()
	p := must(s.Start(args...))
	if got := p.Exit(); got != code {
		s.t.Fatalf("%q ended with %d, not %d:\n%s", args, got, code, p.Output())
	}
	return p.Output()
}

func (s *site) contains(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// expect checks what node list says of a node. An empty trouble means none.
func (s *site) expect(node string, stage board.Stage, trouble string) {
	s.t.Helper()
	var n status.Node
	s.check(json.Unmarshal([]byte(s.run(0, "node", "list", "--json", node)), &n))
	if n.Stage != stage || !strings.Contains(n.Trouble, trouble) || trouble == "" && n.Trouble != "" {
		s.t.Errorf("%s is at %s (%q), not at %s (%q)", node, n.Stage, n.Trouble, stage, trouble)
	}
}

// edit changes cluster.yaml, applies it, and has serve take it up.
func (s *site) edit(from, to string) error {
	sshtest.WriteTo(s.t, s.Paths.Config, strings.Replace(sshtest.Read(s.t, s.Paths.Config), from, to, 1))
	s.check(must(applied.Store{Paths: s.Paths}.Propose(nodeset.Set{})).Commit())
	return control.Call[struct{}](s.t.Context(), s.Paths, control.Reload, nil, nil)
}

// settle returns once serve has dealt with the DHCP messages so far. It needs n1 to be known.
func (s *site) settle() {
	must(s.Exchange(s.Machine(1).Message(dhcpv4.MessageTypeDiscover), rack.Nameless))
}

// node returns a machine that has its node's address without having asked.
func (s *site) node(number int) *rack.Machine {
	m := s.Machine(number)
	m.Address = rack.Address(number)
	return m
}

func (s *site) served() *config.Cluster { return must(applied.Store{Paths: s.Paths}.Current()) }
