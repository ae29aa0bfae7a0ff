package site

import (
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func (c *console) checkUIDs() {
	c.ann.call("GET /api/my/projects", nil, nil)
	c.bob.call("GET /api/my/projects", nil, nil)
	c.until("ps -eo user:8,args | awk '$3 ~ /^console-/ {print $1, $3}' | sort | xargs", "65520 console-front ann console-desk bob console-desk")
	for _, user := range []string{"root", "0", "daemon", "nobody", "nosuchuser", "-h"} {
		c.admin.gets(http.StatusUnprocessableEntity, "POST /api/admin/accounts", map[string]string{"name": "eve", "user": user})
	}
	c.says("stat -c %a:%g $HUDDLE_DIR/state/console/sockets", "710:65520")
	c.admin.gets(http.StatusForbidden, "GET /api/my/projects", nil) // an admin works as nobody until one is named
}

// leastRole is the policy, said apart from the table that carries it out.
func leastRole(route string) int {
	_, path, _ := strings.Cut(route, " ")
	switch {
	case path == "/api/sign-in", strings.HasPrefix(path, "/api/link/"):
		return 0
	case strings.HasPrefix(path, "/api/admin/"):
		return 3
	case strings.HasPrefix(path, "/api/my/"), strings.HasPrefix(path, "/api/jobs/"), strings.HasSuffix(path, "/processes"):
		return 2
	}
	return 1
}

// checkRoles sends each route a body that is no JSON, so that one who is let in changes nothing.
func (c *console) checkRoles() {
	pages, _ := filepath.Glob("../../docs/console*.md")
	routes := []string{}
	for _, page := range pages {
		for _, found := range regexp.MustCompile("`([A-Z]+ /api/[^` ?]*)").FindAllStringSubmatch(sshtest.Read(c.t, page), -1) {
			routes = append(routes, regexp.MustCompile(`\{.*?\}`).ReplaceAllString(found[1], "999999"))
		}
	}
	if routes = slices.Compact(slices.Sorted(slices.Values(routes))); len(routes) < 50 {
		c.t.Fatalf("only %d routes were found", len(routes))
	}
	boss := c.addAccount("boss --role admin --user bob")
	for _, route := range routes {
		for role, who := range []*caller{c.stranger(), c.guest, c.ann, boss} {
			refusal := []int{http.StatusUnauthorized, http.StatusForbidden}[min(role, 1)]
			status, answer := who.try(route, "{")
			if refused := status == refusal && (role == 0 || strings.Contains(answer, "needs the role")); refused != (role < leastRole(route)) ||
				status == http.StatusBadGateway || strings.Contains(answer, "there is no route") {
				c.t.Errorf("%s, as role %d: %d %s", route, role, status, answer)
			}
		}
		for _, other := range [][]string{{"Origin", c.appsURL}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site"}} {
			boss.gets(http.StatusForbidden, route, "{", other...)
		}
	}
	c.stranger().gets(http.StatusUnauthorized, "GET "+c.appsURL+"/app/1/", nil)
	c.guest.gets(http.StatusForbidden, "GET "+c.appsURL+"/app/1/", nil)
	c.ann.gets(http.StatusForbidden, "POST "+c.appsURL+"/app/1/", nil, "Origin", "https://elsewhere.example")
	for _, path := range []string{"/api/me", "/app/../api/my/projects", "/app/%2e%2e/api/my/projects"} {
		if status, answer := c.ann.try("GET "+c.appsURL+path, nil); status < 300 {
			c.t.Errorf("the applications' origin gives %s: %s", path, answer)
		}
	}
	c.says("huddle-head account change boss --role member --json", `"role":"member","user":"bob"`)
	c.says("huddle-head account change boss --user ann --json", `"role":"member","user":"ann"`)
	c.admin.call("DELETE /api/admin/accounts/boss", nil, nil)
}

func (c *console) checkOthersFiles() {
	c.bob.call("POST /api/my/folder?path=private", nil, nil)
	c.bob.call("PUT /api/my/file?path=private/diary", "bob's secret", nil)
	c.says("stat -c %U ~bob/private/diary", "bob")
	c.on("head", `cd ~ann; runuser -u ann -- sh -c 'ln -s ~bob/private theirs; ln -s ~bob/private/diary diary; ln -s $HUDDLE_DIR/state state; ln -s /etc etc'`)
	refusal := regexp.MustCompile(`(?i)permission|may not|your home|another file system`)
	for _, path := range []string{"../bob/private/diary", "x/../../bob/private/diary", "/home/bob/private/diary", "theirs/diary", "diary",
		"theirs/../../bob/private/diary", "state/console/accounts/bob.json", "etc/shadow"} {
		query, folder := "?path="+url.QueryEscape(path), "?path="+url.QueryEscape(filepath.Dir(path))
		tries := map[string]any{"GET /api/my/file" + query: nil, "GET /api/my/text" + query: nil,
			"PUT /api/my/text" + query: map[string]string{"text": "x"}, "POST /api/my/jobs": map[string]string{"script": path}}
		if path != "diary" { // the link itself is hers
			tries["PUT /api/my/file"+query+".new"], tries["DELETE /api/my/file"+query] = "x", nil
			tries["POST /api/my/rename"+query+"&to=taken"], tries["POST /api/my/folder"+query+".d"] = nil, nil
		}
		if path != "diary" && path != "etc/shadow" {
			tries["GET /api/my/files"+folder], tries["GET /api/my/file"+folder] = nil, nil
		}
		for route, body := range tries {
			if status, answer := c.ann.try(route, body); status < 400 || !refusal.MatchString(answer) {
				c.t.Errorf("%s %v: %d %.200s", route, body, status, answer)
			}
		}
	}
	c.until("ls ~bob/private; cat ~bob/private/diary; cd ~ann; rm theirs diary state etc", "diary\nbob's secret")
}

func (c *console) checkAccounts() {
	signIn := func(want int, name, password string) *caller {
		who := c.stranger()
		who.gets(want, "POST /api/sign-in", map[string]string{"name": name, "password": password})
		return who
	}
	_, first, _ := strings.Cut(c.on("head", "grep 'first admin at' serve.log"), "#")
	c.stranger().gets(http.StatusForbidden, "POST /api/link/use", map[string]string{"secret": first, "name": "eve", "password": password})
	c.admin.gets(http.StatusConflict, "DELETE /api/admin/accounts/admin", nil)

	var made struct{ Link, Token, ID string }
	c.admin.call("POST /api/admin/accounts", map[string]string{"name": "Temp", "user": "ann"}, &made)
	temp := c.useLink(made.Link, "")
	c.stranger().gets(http.StatusForbidden, "POST /api/link/check", map[string]string{"secret": strings.SplitN(made.Link, "#", 2)[1]})
	other := signIn(http.StatusOK, "TEMP", password)
	temp.call("PUT /api/me/password", map[string]string{"old": password, "new": "another password"}, nil)
	other.gets(http.StatusUnauthorized, "GET /api/me", nil)
	for range 5 {
		signIn(http.StatusUnauthorized, "nosuchaccount", password)
	}
	for status := 0; status != http.StatusTooManyRequests; { // a slow machine earns another try
		if status, _ = c.stranger().try("POST /api/sign-in", map[string]string{"name": "nosuchaccount"}); status != http.StatusUnauthorized && status != http.StatusTooManyRequests {
			c.t.Fatalf("a guess got %d", status)
		}
	}

	temp.call("POST /api/me/tokens", map[string]string{"label": "script"}, &made)
	bearer := []string{"Authorization", "Bearer " + made.Token}
	c.stranger().gets(http.StatusOK, "GET /api/my/projects", nil, bearer...)
	c.stranger().gets(http.StatusForbidden, "POST /api/me/tokens", map[string]string{"label": "child"}, bearer...)

	// ann's own account keeps the desk, so only the front can end this socket.
	temp.call("POST /api/my/terminals", nil, &made)
	dial := func(origin string) (*websocket.Conn, error) {
		conn, _, err := websocket.Dial(c.t.Context(), c.url+"/api/my/terminals/"+made.ID+"/socket", &websocket.DialOptions{
			HTTPClient: &http.Client{Jar: temp.Jar}, HTTPHeader: http.Header{"Origin": {origin}}})
		return conn, err
	}
	if _, err := dial(c.appsURL); err == nil {
		c.t.Error("another origin has a terminal")
	}
	terminal, err := dial(c.url)
	c.must(err)
	c.admin.call("DELETE /api/admin/accounts/temp", nil, nil)
	temp.gets(http.StatusUnauthorized, "GET /api/my/projects", nil)
	c.stranger().gets(http.StatusUnauthorized, "GET /api/me", nil, bearer...)
	for err == nil {
		_, _, err = terminal.Read(c.t.Context())
	}
	c.ann.call("DELETE /api/my/terminals/"+made.ID, nil, nil)
	if log := c.admin.call("GET /api/admin/log", nil, nil); !strings.Contains(log, `"account":"admin","from":"127.0.0.1","action":"remove the account temp"`) ||
		!strings.Contains(log, "only admin") {
		c.t.Errorf("the log is %s", log)
	}
}

func (c *console) checkSignOn() {
	secret := strings.Repeat("s", 32)
	vouch := func(secret, user, groups string) []string {
		return []string{"X-Huddle-Secret", secret, "X-Forwarded-User", user, "X-Forwarded-Groups", groups}
	}
	anyone := c.stranger()
	anyone.gets(http.StatusUnauthorized, "GET /api/me", nil, vouch("", "cy", "wheel")...)
	c.on("head", "huddle-head user add cy; umask 77; echo "+secret+" >$HUDDLE_DIR/proxy")
	c.edit("console:\n", "console:\n  sign_on: {secret_file: proxy, admins: wheel, members: [physics, Domain Users]}\n")
	c.on("head", "huddle-head apply")
	c.until("curl -s -o /dev/null -w '%{http_code}' -H 'X-Huddle-Secret: "+secret+"' -H 'X-Forwarded-User: cy' -H 'X-Forwarded-Groups: physics' "+c.url+"/api/me", "200")

	anyone.gets(http.StatusOK, "GET /api/my/projects", nil, vouch(secret, "cy", "other, Domain Users")...)
	anyone.gets(http.StatusOK, "GET /api/jobs/mine", nil, vouch(secret, "cy", "physics")...) // which takes a uid
	anyone.gets(http.StatusForbidden, "GET /api/admin/accounts", nil, vouch(secret, "cy", "physics")...)
	anyone.gets(http.StatusOK, "GET /api/admin/accounts", nil, vouch(secret, "cy", "physics,wheel")...)
	anyone.gets(http.StatusUnauthorized, "GET /api/me", nil, vouch(secret+"x", "cy", "wheel")...)
	anyone.gets(http.StatusUnauthorized, "GET /api/me", nil, vouch(secret, "admin", "physics")...)
	anyone.gets(http.StatusForbidden, "GET /api/my/projects", nil, vouch(secret, "root", "wheel")...)
	var made struct{ Token, ID string }
	for status, next := range map[int][]string{http.StatusOK: vouch(secret, "Cy", "wheel"), http.StatusForbidden: vouch(secret, "cy", "alumni")} {
		anyone.call("POST /api/me/tokens", map[string]string{"label": "script"}, &made, vouch(secret, "cy", "physics")...)
		anyone.gets(http.StatusOK, "GET /api/me", nil, "Authorization", "Bearer "+made.Token)
		anyone.gets(status, "GET /api/me", nil, next...)
		anyone.gets(http.StatusUnauthorized, "GET /api/me", nil, "Authorization", "Bearer "+made.Token)
	}

	// An open socket has the headers of its start. The spare account keeps the desk.
	c.on("head", "huddle-head account add spare --user cy")
	anyone.call("POST /api/my/terminals", nil, &made, vouch(secret, "cy", "physics")...)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	terminal, _, err := websocket.Dial(ctx, c.url+"/api/my/terminals/"+made.ID+"/socket", &websocket.DialOptions{
		HTTPHeader: http.Header{"X-Huddle-Secret": {secret}, "X-Forwarded-User": {"cy"}, "X-Forwarded-Groups": {"physics"}}})
	c.must(err)
	c.on("head", "huddle-head account remove root cy")
	for err == nil {
		_, _, err = terminal.Read(ctx)
	}
	c.must(ctx.Err())
	c.says("exits 2 huddle-head account remove spare cy", `no account "cy"`)
}

func (c *console) killAndRestart() {
	c.on("head", "kill -KILL $(cat serve.pid)")
	c.until("pgrep -cf '^huddle-head console-'", "0")
	c.background("serve", "huddle-head serve")
	c.until("grep -c -e 'console is at' -e 'first admin' serve.log", "1")
}

// checkRestart also moves the console off loopback, and so comes last.
func (c *console) checkRestart() {
	var job struct{ ID string }
	c.ann.call("PUT /api/my/file?path=wait.sh", "#!/bin/sh\nuntil [ -e go ]; do sleep 0.2; done; echo outlived\n", nil)
	c.ann.call("POST /api/my/jobs", map[string]string{"script": "wait.sh"}, &job)
	c.killAndRestart()
	c.ann.call("PUT /api/my/file?path=go", "", nil)
	c.until("cat ~ann/*"+job.ID+"*.out", "outlived")
	if output := c.ann.call("GET /api/my/jobs/"+job.ID+"/output", nil, nil); !strings.Contains(output, "outlived") {
		c.t.Errorf("the output is %s", output)
	}

	c.edit("  listen: 127.0.0.1", "  listen: 0.0.0.0")
	c.on("head", "huddle-head apply")
	c.until("curl -s --cacert $HUDDLE_DIR/state/console/certificate.pem "+strings.Replace(c.url, "http", "https", 1)+"/api/me", `{"error":"you are not signed in"}`)
	c.ann.gets(http.StatusBadRequest, "GET /api/me", nil)
}
