package power

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestRedfishOfEveryMake(t *testing.T) {
	t.Parallel()
	makes := map[string]quirks{
		"plain": {}, "weak ETag": {takesETag: `W/"7"`}, "strong ETag": {takesETag: `"7"`}, "bare ETag": {takesETag: "7"},
		"any ETag": {takesETag: "*"}, "settings": {settings: true}, "forgets the mode": {forgetsMode: true},
		"fixed mode": {fixedMode: true}, "slow": {slow: 2}, "busy": {busy: 2}, "unlisted": {unlisted: true},
		"ForceOn": {actionInfo: true, allowed: []string{"ForceOn", "ForceOff"}},
		"button":  {allowed: []string{"PushPowerButton", "ForceOff"}, dropsAnswer: true},

		"slash": {slash: http.StatusPermanentRedirect}, "moved": {slash: http.StatusMovedPermanently}, "found": {slash: http.StatusFound},

		"no ETag": {refusesETags: true}, "forgets connections": {forgets: true}, "task": {task: 2},
		"iDRAC": {hiccups: []hiccup{{"PATCH", false, 500, "IDRAC.2.8.SYS518"}, {"GET", true, 500, "Internal error."}}},
		"iLO":   {hiccups: []hiccup{{"POST", true, 400, "iLO.2.15.InvalidOperationForSystemState"}, {"PATCH", false, 503, "Later."}}},
	}
	var simulators []*simulator
	var controllers []config.BMC
	var names []string
	for name, q := range makes {
		s := startRedfish(t, "Off", q)
		simulators, controllers, names = append(simulators, s), append(controllers, s.bmc("")), append(names, name)
	}
	r := newRack(t, controllers...)
	all := func(line string) string { return strings.TrimSpace(strings.Repeat(line+"\n", len(makes))) }
	r.expect(Request{Action: Status}, all("ok: off"))
	r.expect(Request{Action: Off}, all("ok: off already"))
	r.expect(Request{Action: Cycle}, all("ok: on"))
	r.expect(Request{Action: On}, all("ok: on already"))
	r.expect(Request{Action: Cycle, Netboot: Usual}, all("ok: on"))
	r.expect(Request{Action: Off}, all("ok: off"))
	for i, s := range simulators {
		if got, want := s.story("1"), fmt.Sprintf("%[1]s ForceOff %[1]s(Pxe,UEFI) ForceOff", s.allowed[0]); got != want {
			t.Errorf("%s: got %s, want %s", names[i], got, want)
		}
	}
}

func TestSeveralSystemsOfOneController(t *testing.T) {
	s := startRedfish(t, "Off", quirks{systems: []string{"a", "b", "c"}})
	newRack(t, s.bmc("")).expect(Request{Action: On}, "failed: its controller has several systems, so its bmc must name one as system: a, b, c")
	newRack(t, s.bmc("b"), s.bmc("d"), config.BMC{}).expect(Request{Action: On, Netboot: BIOS}, `ok: on
failed: its controller has no system "d", only a, b, c
failed: cluster.yaml gives it no bmc`)
	if got := s.story("a") + "/" + s.story("b") + "/" + s.story("c"); got != "/On(Pxe,Legacy)/" {
		t.Error(got)
	}
}

func TestABootModeThatIsNotKeptIsNoSuccess(t *testing.T) {
	t.Parallel()
	newRack(t, startRedfish(t, "Off", quirks{keepsMode: true}).bmc("")).
		expect(Request{Action: On, Netboot: BIOS}, "failed: a network boot could not be set: "+errIgnored.Error())
}

func TestRedfishFaults(t *testing.T) {
	t.Parallel()
	elsewhere := startRedfish(t, "On", quirks{})
	answer := func(text string) quirks {
		return quirks{interception: func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }}
	}
	for want, q := range map[string]quirks{
		"failed: a network boot could not be set: its controller accepts the setting, but does not keep it": {ignoresBoot: true},
		"failed: its controller cannot switch off; it offers On, Nmi":                                       {allowed: []string{"On", "Nmi"}},
		"failed: its controller says: The value ForceOff is not in the list. (HTTP 400)":                    {allowed: []string{"On"}, unlisted: true},
		"failed: its controller's answer is not Redfish":                                                    answer("<html>"),
		"failed: its controller's answer is longer than 4 MiB":                                              answer(strings.Repeat(" ", maxReply+1)),
		"failed: its controller's list of systems does not end":                                             answer(`{"Members": [` + strings.Repeat("{},", 600) + `{}], "Members@odata.nextLink": "/more"}`),
		"failed: its controller has no system":                                                              answer(`{"Members": 3}`),
		`failed: its controller gives the power as ""`:                                                      answer(`{"Members": [{"@odata.id": "https://` + elsewhere.address + `/redfish/v1/Systems/1"}]}`),
		"failed: a network boot could not be set: its controller says: Too late. (HTTP 400)":                {task: 9, failsTask: true},
		"failed: its controller says: Found (HTTP 302)": {interception: func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://"+elsewhere.address+r.URL.Path, http.StatusFound)
		}},
		"failed: its controller says: *** in Basic *** (HTTP 403)": {interception: func(w http.ResponseWriter, r *http.Request) {
			refuse(w, http.StatusForbidden, secret+" in "+r.Header.Get("Authorization"))
		}},
	} {
		s := startRedfish(t, "On", q)
		if newRack(t, s.bmc("")).expect(Request{Action: Cycle, Netboot: Usual}, want); s.story("1") != "" {
			t.Errorf("%s, but it got %s", want, s.story("1"))
		}
	}
	if elsewhere.served() > 0 {
		t.Error("the password went to another host")
	}
}

func TestRetryAfterIsHeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, all := lamps(t, On, off)
		all[0].faults = []error{service{password: secret}.judge(http.MethodPost, reply{503, http.Header{"Retry-After": {"7"}}, nil})}
		began := time.Now()
		if j.Run(t.Context()); all[0].lit.Sub(began) != 7*time.Second {
			t.Errorf("it was switched after %v", all[0].lit.Sub(began))
		}
	})
}

func TestACauseThatIsNoList(t *testing.T) {
	if got := causeIn([]byte(`{"error": {"message": "See below.", "@Message.ExtendedInfo": {"Message": "No licence."}}}`)); got != "No licence." {
		t.Error(got)
	}
}

type transport func(*http.Request) *http.Response

func (answer transport) RoundTrip(r *http.Request) (*http.Response, error) { return answer(r), nil }

// FuzzRedfish has a controller give the same answer to everything.
func FuzzRedfish(f *testing.F) {
	f.Add(200, "", `{"Members": [{"@odata.id": "//far/1?a#b"}], "PowerState": "Off", "@odata.etag": "W/\"1\"", "Actions": {"#ComputerSystem.Reset": {"target": "/r", "@Redfish.ActionInfo": "/i"}}}`)
	f.Add(202, "https://far/task", `{"Members": [{"@odata.id": "/1"}], "PowerState": "On", "@Redfish.Settings": {"SettingsObject": {"@odata.id": "/s"}}}`)
	f.Add(307, "https://far/", "")
	f.Add(400, "", `{"error": {"@Message.ExtendedInfo": [{"Message": "s3cret\u001b[2J"}]}}`)
	f.Fuzz(func(t *testing.T, status int, location, body string) {
		synctest.Test(t, func(t *testing.T) {
			r := newRedfish(config.BMC{Address: "bmc", User: "admin"}, "s3cret", pins{})
			r.client.Transport = transport(func(request *http.Request) *http.Response {
				if strings.TrimSuffix(request.URL.Host, ":443") != "bmc" || request.URL.Scheme != "https" {
					t.Errorf("the password went to %s", request.URL)
				}
				return &http.Response{StatusCode: status, Header: http.Header{"Location": {location}}, Body: io.NopCloser(strings.NewReader(body))}
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := r.read(ctx)
			for _, err := range []error{err, r.netboot(ctx, UEFI), r.set(ctx, on)} {
				if text := fmt.Sprint(err); len(text) > 2000 || strings.Contains(text, "s3cret") || strings.ContainsFunc(text, unicode.IsControl) {
					t.Errorf("the error is %q", text)
				}
			}
		})
	})
}

func TestASilentControllerIsGivenUp(t *testing.T) {
	s := startRedfish(t, "On", quirks{interception: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }})
	newRack(t, s.bmc("")).expect(Request{Action: Status, Timeout: 100 * time.Millisecond}, "unreachable: its controller does not answer")
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	s := startRedfish(t, "On", quirks{})
	r := newRack(t, s.bmc(""))
	sshtest.WriteTo(t, r.passwords, "s3cr")
	if r.expect(Request{Action: Off}, "failed: "+errLogin.Error()); s.served() != 1 {
		t.Errorf("%d tries might lock the account", s.served())
	}
}

func TestCertificatesArePinned(t *testing.T) {
	s := startRedfish(t, "On", quirks{})
	r := newRack(t, s.bmc(""))
	r.expect(Request{Action: Status}, "ok: on")
	s.renew(t)
	before := s.served()
	if r.expect(Request{Action: Off}, "failed: "+errChanged.Error()); s.served() != before {
		t.Error("a request was sent")
	}
	r.expect(Request{Action: Trust}, "ok: on")
	r.expect(Request{Action: Status}, "ok: on")

	files, _ := filepath.Glob(r.paths.InState("power/certificates/*"))
	sshtest.WriteTo(t, files[0], "{")
	r.expect(Request{Action: Status}, "failed: "+files[0]+" is damaged")
	sshtest.WriteTo(t, files[0], `{"format": 2}`)
	r.expect(Request{Action: Trust}, "failed: "+files[0]+" is from a newer Huddle")
}
