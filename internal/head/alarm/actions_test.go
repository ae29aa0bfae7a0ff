package alarm

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/quotedprintable"
	"net/http"
	"net/http/httptest"
	netmail "net/mail"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/sshtest"
	"github.com/huddle-hpc/huddle/internal/words"
)

// awkward has a mount whose name is shell, a mail's header and its end.
func awkward(folder string) (Notice, string) {
	mount := words.Line(fmt.Sprintf("/é $(touch %s/ran)'\"\r\nBcc: other\n.\n\x00\x1b[2J", folder))
	faults := []*fault{{place: place{"n1", mount}, Alarm: 7, Gauge: "disk_used", When: "disk_used > 90", Value: 97.123}}
	return noticeOf(describe("disk-full", faults, Firing), "lab", time.Now()), mount
}

func TestANodesWordsStayData(t *testing.T) {
	folder := t.TempDir()
	n, mount := awkward(folder)
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	t.Setenv("OUT", folder)
	if err := os.WriteFile(folder+"/sendmail", []byte("#!/bin/sh\necho \"$@\" >$OUT/args; cat >$OUT/mail\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sshtest.WriteTo(t, filepath.Join(folder, r.Method, r.Header.Get("Content-Type")), string(body))
	}))
	defer server.Close()
	to := config.Notify{Timeout: time.Minute, WebhookFile: sshtest.Write(t, server.URL), Mail: []string{"root", "ops@example.org"},
		Command: `cat >$OUT/stdin; echo "$# $HUDDLE_ALARM $HUDDLE_RULE $HUDDLE_STATE $HUDDLE_NODES $HUDDLE_MESSAGE" >$OUT/env`}
	for _, action := range actionsOf(to) {
		if err := act(t.Context(), action, to, n); err != nil {
			t.Fatal(action, err)
		}
	}
	read := func(name string) string { return sshtest.Read(t, folder+"/"+name) }
	for _, name := range []string{"stdin", "POST/application/json"} {
		var got Notice
		if err := json.Unmarshal([]byte(read(name)), &got); err != nil || got.Details[0].Item != mount || got.Key != n.Key {
			t.Errorf("%s: %v: %s", name, err, read(name))
		}
	}
	if got := read("env") + "; " + read("args"); got != "0 7 disk-full firing n1 lab: disk-full (disk_used > 90) is firing on n1; -i -t" {
		t.Error(got)
	}
	message, err := netmail.ReadMessage(strings.NewReader(read("mail")))
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(quotedprintable.NewReader(message.Body))
	if h := message.Header; h.Get("To") != "root, ops@example.org" || h.Get("Subject") != "[lab] disk-full: firing on 1 node" || h.Get("Bcc") != "" ||
		!strings.Contains(string(body), "n1 "+mount+": 97.12%") {
		t.Error(read("mail"))
	}
	if _, err := os.Stat(folder + "/ran"); err == nil {
		t.Error("a mount's name was run")
	}
}

func TestAWebhooksFailuresKeepItsSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/?"+r.URL.RawQuery, http.StatusFound)
		case "/garbled":
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n\r\n", r.URL)
			conn.Close()
		default:
			http.Error(w, r.URL.String(), http.StatusForbidden)
		}
	}))
	defer server.Close()
	for address, want := range map[string]string{
		server.URL + "/moved": "302 Found", server.URL + "/garbled": "malformed", server.URL + "/": "403 Forbidden",
		strings.Replace(server.URL, "http:", "https:", 1): "HTTP", "ftp:": "not a URL",
	} {
		to := config.Notify{Timeout: time.Minute, WebhookFile: sshtest.Write(t, address+"?token=sesame")}
		if err := act(t.Context(), Webhook, to, Notice{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestACommandsFailures(t *testing.T) {
	try := func(ctx context.Context, limit time.Duration, command string) string {
		return fmt.Sprint(act(ctx, Command, config.Notify{Timeout: limit, Command: command}, Notice{}))
	}
	if got := try(t.Context(), time.Minute, "seq 100000; echo no route >&2; exit 7"); !strings.HasPrefix(got, "exit status 7: ") ||
		!strings.HasSuffix(got, "no route") || len(got) > 400 {
		t.Error(got)
	}
	if got := try(t.Context(), 10*time.Millisecond, "sleep 600"); got != "it did not finish in 10ms" {
		t.Error(got)
	}

	pipe := t.TempDir() + "/pipe"
	sshtest.Run(t, "mkfifo", pipe)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go try(ctx, time.Hour, "sleep 600 >"+pipe+" & wait")
	child, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	cancel()
	if _, err := io.ReadAll(child); err != nil { // which ends only if the command's child does
		t.Error(err)
	}
}
