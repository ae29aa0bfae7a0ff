package power

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestRedfishOfEveryMake(t *testing.T) {
	t.Parallel()
	makes := map[string]quirks{
		"plain": {}, "weak ETag": {takesETag: `W/"7"`}, "strong ETag": {takesETag: `"7"`}, "bare ETag": {takesETag: "7"},
		"any ETag": {takesETag: "*"}, "settings": {settings: true}, "forgets the mode": {forgetsMode: true},
		"fixed mode": {fixedMode: true}, "slash": {slash: true}, "slow": {slow: 2}, "busy": {busy: 2}, "unlisted": {unlisted: true},
		"ForceOn": {actionInfo: true, allowed: []string{"ForceOn", "ForceOff"}},
		"button":  {allowed: []string{"PushPowerButton", "ForceOff"}, dropsAnswer: true},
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
		"failed: its controller says: Found (HTTP 302)": {interception: func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://"+elsewhere.address+r.URL.Path, http.StatusFound)
		}},
		"failed: its controller says: *** in Basic *** (HTTP 500)": {interception: func(w http.ResponseWriter, r *http.Request) {
			refuse(w, http.StatusInternalServerError, secret+" in "+r.Header.Get("Authorization"))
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
