package site

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/vishvananda/netns"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const password = "correct horse battery"

// A console is a site with Slurm whose console is reached as through ssh -L.
type console struct {
	*site
	url, appsURL string
	// The members ann and bob work as users of those names.
	admin, guest, ann, bob *caller
}

// newConsole adds some lines to cluster.yaml.
func newConsole(t *testing.T, more string) *console {
	c := &console{site: newSite(t, "n1", "n2")}
	listen, apps := c.tunnel(), c.tunnel()
	c.url, c.appsURL = "http://"+listen, "http://"+apps
	text := sshtest.Read(t, c.shared+"/cluster.yaml") + fmt.Sprintf("\nconsole:\n  listen: %s\n  apps_listen: %s\n", listen, apps) + more
	c.must(os.WriteFile(c.shared+"/cluster.yaml", []byte(text), 0o644))
	c.on("head", "mkdir -m 755 $HUDDLE_DIR; cp cluster.yaml $HUDDLE_DIR")
	c.background("serve", "huddle-head serve")
	c.until("grep -c 'first admin at' serve.log", "1")
	c.admin = c.useLink(c.on("head", "grep 'first admin at' serve.log"), "admin")
	c.until(states, "n1 idle n2 idle")
	c.on("head", "huddle-head user add ann bob")
	c.guest, c.ann, c.bob = c.addAccount("visitor --role guest"), c.addAccount("ann"), c.addAccount("bob")
	return c
}

// with returns the same for a subtest.
func (c *console) with(t *testing.T) *console {
	inner, site := *c, *c.site
	inner.site, site.t = &site, t
	for _, each := range []**caller{&inner.admin, &inner.guest, &inner.ann, &inner.bob} {
		*each = &caller{&inner, (*each).Client}
	}
	return &inner
}

// tunnel returns an address on this machine's loopback that leads to the same one on the head's.
func (c *console) tunnel() string {
	pid := strings.Fields(sshtest.Read(c.t, filepath.Join(c.shared, "../head/pid")))[0]
	head, err := netns.GetFromPath("/proc/" + pid + "/ns/net")
	c.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	c.t.Cleanup(func() { listener.Close(); head.Close() })
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			go passInto(head, outer)
		}
	}()
	return listener.Addr().String()
}

func passInto(network netns.NsHandle, outer net.Conn) {
	defer outer.Close()
	runtime.LockOSThread() // for good, so that the thread ends with this
	if netns.Set(network) != nil {
		return
	}
	if inner, err := net.Dial("tcp", outer.LocalAddr().String()); err == nil {
		go func() { _, _ = io.Copy(inner, outer); inner.Close() }()
		_, _ = io.Copy(outer, inner)
	}
}

func (c *console) addAccount(words string) *caller {
	return c.useLink(c.on("head", "huddle-head account add "+words), "")
}

func (c *console) useLink(line, name string) *caller {
	_, secret, _ := strings.Cut(line, "#")
	who := c.stranger()
	who.call("POST /api/link/use", map[string]string{"secret": secret, "name": name, "password": password}, nil)
	return who
}

// A caller has cookies of its own.
type caller struct {
	console *console
	*http.Client
}

func (c *console) stranger() *caller {
	jar, _ := cookiejar.New(nil) // it never fails
	return &caller{c, &http.Client{Jar: jar, Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}}
}

// try takes a route such as "GET /api/me" or "GET http://...", a body that is sent as JSON
// unless it is a string, and headers as names and values.
func (who *caller) try(route string, body any, headers ...string) (status int, answer string) {
	c := who.console
	c.t.Helper()
	method, address, _ := strings.Cut(route, " ")
	if strings.HasPrefix(address, "/") {
		address = c.url + address
	}
	var sent bytes.Buffer
	if text, isText := body.(string); isText {
		sent.WriteString(text)
	} else if body != nil {
		c.must(json.NewEncoder(&sent).Encode(body))
	}
	request, err := http.NewRequest(method, address, &sent)
	c.must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := who.Do(request)
	c.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	c.must(err)
	return response.StatusCode, string(text)
}

// call must succeed. It decodes the answer if there is something to put it into.
func (who *caller) call(route string, body, into any, headers ...string) string {
	who.console.t.Helper()
	status, answer := who.try(route, body, headers...)
	if status >= 300 {
		who.console.t.Fatalf("%s: %d %s", route, status, answer)
	} else if into != nil {
		who.console.must(json.Unmarshal([]byte(answer), into))
	}
	return answer
}

// gets wants a status.
func (who *caller) gets(want int, route string, body any, headers ...string) string {
	who.console.t.Helper()
	status, answer := who.try(route, body, headers...)
	if status != want {
		who.console.t.Errorf("%s %q: got %d, want %d: %.300s", route, headers, status, want, answer)
	}
	return answer
}
