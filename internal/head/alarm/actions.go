package alarm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/quotedprintable"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// An Action is what is done about an alarm.
type Action string

// The actions.
const (
	Command Action = "command"
	Webhook Action = "webhook"
	Mail    Action = "mail"
	Drain   Action = "drain"
)

func actionsOf(to config.Notify) (actions []Action) {
	if to.Command != "" {
		actions = append(actions, Command)
	}
	if to.Webhook != "" || to.WebhookFile != "" {
		actions = append(actions, Webhook)
	}
	if len(to.Mail) > 0 {
		actions = append(actions, Mail)
	}
	return actions
}

// act makes one try.
func act(ctx context.Context, action Action, to config.Notify, n Notice) error {
	ctx, cancel := context.WithTimeoutCause(ctx, to.Timeout, fmt.Errorf("it did not finish in %v", to.Timeout))
	defer cancel()
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(n)
	switch {
	case err != nil:
	case action == Command:
		err = run(ctx, &body, environment(n), "/bin/sh", "-c", to.Command)
	case action == Webhook:
		err = post(ctx, to, &body)
	default:
		err = mail(ctx, to.Mail, n)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func environment(n Notice) []string {
	if len(n.Nodes) > 100_000 { // the kernel would refuse it, and a part of a set is another set
		n.Nodes = ""
	}
	return []string{"HUDDLE_CLUSTER=" + n.Cluster, fmt.Sprint("HUDDLE_ALARM=", n.ID), "HUDDLE_RULE=" + n.Rule,
		"HUDDLE_STATE=" + string(n.State), "HUDDLE_NODES=" + n.Nodes, "HUDDLE_MESSAGE=" + n.Text}
}

// A tail keeps the end of what is written.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = keepLast(append(*t, p...), 300)
	return len(p), nil
}

func run(ctx context.Context, input io.Reader, env []string, program string, args ...string) error {
	// The kernel sends Pdeathsig when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var said tail
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", append(os.Environ(), env...), input, &said, &said
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, time.Second
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) { // it has left something running on purpose
		return nil
	} else if text := strings.TrimSpace(string(said)); text != "" {
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
}

// A redirect would turn the POST into a GET, and so lose the notice.
var client = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post keeps the URL out of its errors, and so also what the server says, which may repeat it.
func post(ctx context.Context, to config.Notify, body io.Reader) error {
	address := string(to.Webhook)
	if to.WebhookFile != "" {
		if info, err := os.Stat(to.WebhookFile); err == nil && (!info.Mode().IsRegular() || info.Size() > 8<<10) {
			return fmt.Errorf("%s is not a file with one URL", to.WebhookFile)
		}
		text, err := os.ReadFile(to.WebhookFile)
		if err != nil {
			return err
		}
		address = strings.TrimSpace(string(text))
		if err := config.CheckWebhook(address); err != nil {
			return fmt.Errorf("%s: %w", to.WebhookFile, err)
		}
	}
	response, err := send(ctx, address, body)
	if withURL, is := errors.AsType[*url.Error](err); is {
		cause, _, _ := strings.Cut(withURL.Err.Error(), `"`) // before what it quotes
		return errors.New(strings.TrimRight(cause, ": "))
	} else if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode/100 != 2 {
		return fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

func send(ctx context.Context, address string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	return client.Do(request)
}

// mail has only the file's own checked words in its headers.
func mail(ctx context.Context, to []string, n Notice) error {
	subject := fmt.Sprintf("[%s] %s: %s", n.Cluster, n.Rule, n.State)
	if n.Count == 1 {
		subject += " on 1 node"
	} else if n.Count > 1 {
		subject += fmt.Sprintf(" on %d nodes", n.Count)
	}
	var message bytes.Buffer
	fmt.Fprintf(&message, "To: %s\nSubject: %s\nDate: %s\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"+
		"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n",
		strings.Join(to, ",\n "), subject, n.Time.Format(time.RFC1123Z))
	body := quotedprintable.NewWriter(&message)
	fmt.Fprintf(body, "%s\n\nSince: %s\n", n.Text, n.Since.Format(time.RFC1123Z))
	if n.Firing != "" {
		fmt.Fprintf(body, "Alarm %d now fires on: %s\n", n.ID, n.Firing)
	}
	for _, d := range n.Details {
		fmt.Fprintf(body, "\n  %s", d)
	}
	fmt.Fprintln(body)
	body.Close()
	for _, name := range []string{"sendmail", "/usr/sbin/sendmail", "/usr/lib/sendmail"} {
		if program, err := exec.LookPath(name); err == nil {
			return run(ctx, strings.NewReader(strings.ReplaceAll(message.String(), "\r\n", "\n")), nil, program, "-i", "-t")
		}
	}
	return errors.New("the head has no sendmail; msmtp-mta or postfix gives one")
}
