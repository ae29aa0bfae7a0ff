package power

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

type object = map[string]any

// quirks are ways in which controllers differ, each seen in some vendor's.
type quirks struct {
	systems      []string // the default is one
	allowed      []string // reset types
	actionInfo   bool     // the types are in a resource of their own
	unlisted     bool     // or nowhere
	takesETag    string   // the only If-Match that it takes; it shows W/"7"
	settings     bool     // Boot is written in a Settings resource
	forgetsMode  bool     // an override without a mode resets the mode
	fixedMode    bool     // the mode is read-only
	keepsMode    bool     // and a PATCH of it succeeds in part
	ignoresBoot  bool
	slash        int  // the status with which paths are redirected to end in a slash
	slow         int  // reads until a change is done
	busy         int  // resets that it puts off
	dropsAnswer  bool // it hangs up after a reset
	refusesETags bool // it shows one, and takes none
	forgets      bool // it hangs up on a connection that is used again
	task         int  // looks at its task until a PATCH is done
	failsTask    bool
	hiccups      []hiccup
	interception http.HandlerFunc
}

// A hiccup is the answer to one request of a method, after the first reset if late.
type hiccup struct {
	method  string
	late    bool
	status  int
	message string
}

type simulated struct {
	power, next string
	reads       int
	boot        map[string]string
	resets      []string
}

// A simulator is a Redfish service, after DMTF's ComputerSystem schema.
type simulator struct {
	quirks
	address string

	mu          sync.Mutex
	certificate *tls.Certificate
	state       map[string]*simulated
	requests    int
	used        map[string]bool // connections
	pending     func(http.ResponseWriter)
}

func startRedfish(t *testing.T, power string, q quirks) *simulator {
	s := &simulator{quirks: q, state: map[string]*simulated{}, used: map[string]bool{}}
	if s.systems == nil {
		s.systems = []string{"1"}
	}
	if s.allowed == nil {
		s.allowed = []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart"}
	}
	for _, name := range s.systems {
		s.state[name] = &simulated{power: power, boot: map[string]string{
			"BootSourceOverrideTarget": "None", "BootSourceOverrideEnabled": "Disabled", "BootSourceOverrideMode": "UEFI"}}
	}
	s.renew(t)
	server := httptest.NewUnstartedServer(s)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return &tls.Config{Certificates: []tls.Certificate{*s.certificate}}, nil
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	s.address = server.Listener.Addr().String()
	return s
}

// renew makes a self-signed certificate that has expired and names nobody.
func (s *simulator) renew(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.certificate = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

// story gives a system's resets, and the boot override that each start had.
func (s *simulator) story(system string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.state[system].resets, " ")
}

func (s *simulator) served() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{"code": "Base.1.8.GeneralError", "message": "See ExtendedInfo.",
		"@Message.ExtendedInfo": []object{{"MessageId": "Base.1.8.GeneralError", "Message": message}}}})
}

func (s *simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.interception != nil {
		s.interception(w, r)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if s.forgets && s.used[r.RemoteAddr] {
		panic(http.ErrAbortHandler)
	}
	s.used[r.RemoteAddr] = true
	for i, h := range s.hiccups {
		if h.method == r.Method && (!h.late || s.state["1"].resets != nil) {
			s.hiccups = slices.Delete(s.hiccups, i, i+1)
			refuse(w, h.status, h.message)
			return
		}
	}
	const systems = "/redfish/v1/Systems"
	rest, known := strings.CutPrefix(strings.TrimSuffix(r.URL.Path, "/"), systems)
	name, part, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/")
	system, here := s.state[name], systems+"/"+name
	var body struct {
		ResetType string
		Boot      map[string]string
	}
	_ = json.NewDecoder(r.Body).Decode(&body)
	reply := func(o object) { _ = json.NewEncoder(w).Encode(o) }
	switch user, password, _ := r.BasicAuth(); {
	case user != "admin" || password != secret:
		refuse(w, http.StatusUnauthorized, "No valid session.")
	case s.slash != 0 && !strings.HasSuffix(r.URL.Path, "/"):
		http.Redirect(w, r, r.URL.Path+"/", s.slash)
	case known && name == "":
		skip, _ := strconv.Atoi(r.URL.Query().Get("$skip"))
		page := object{"Members": []object{{"@odata.id": systems + "/" + s.systems[skip]}}, "Members@odata.count": len(s.systems)}
		if skip+1 < len(s.systems) {
			page["Members@odata.nextLink"] = fmt.Sprint(systems, "?$skip=", skip+1)
		}
		reply(page)
	case r.URL.Path == "/task":
		if s.task--; s.failsTask {
			refuse(w, http.StatusBadRequest, "Too late.")
		} else if s.task > 0 {
			w.WriteHeader(http.StatusAccepted)
		} else {
			s.pending(w)
		}
	case !known || system == nil:
		refuse(w, http.StatusNotFound, "No such resource.")
	case r.Method != http.MethodGet && r.Header.Get("Content-Type") != "application/json":
		refuse(w, http.StatusUnsupportedMediaType, "Not JSON.")
	case r.Method == http.MethodPost && part == "Actions/ComputerSystem.Reset":
		s.reset(w, system, body.ResetType)
	case r.Method == http.MethodPatch && s.task > 0:
		s.pending = func(w http.ResponseWriter) { s.patch(w, system, part, "", body.Boot) }
		w.Header().Set("Location", "/task")
		w.WriteHeader(http.StatusAccepted)
	case r.Method == http.MethodPatch:
		s.patch(w, system, part, r.Header.Get("If-Match"), body.Boot)
	case part == "ResetActionInfo":
		reply(object{"Parameters": []object{{"Name": "ResetType", "AllowableValues": s.allowed}}})
	default:
		if system.reads--; system.reads < 0 && system.next != "" {
			system.power, system.next = system.next, ""
		}
		action := object{"target": here + "/Actions/ComputerSystem.Reset"}
		if s.actionInfo {
			action["@Redfish.ActionInfo"] = here + "/ResetActionInfo"
		} else if !s.unlisted {
			action["ResetType@Redfish.AllowableValues"] = s.allowed
		}
		resource := object{"PowerState": system.power, "Boot": system.boot, "Actions": object{"#ComputerSystem.Reset": action}}
		if s.settings {
			resource["@Redfish.Settings"] = object{"SettingsObject": object{"@odata.id": here + "/Settings"}}
		}
		if s.takesETag != "" || s.refusesETags {
			w.Header().Set("ETag", `W/"7"`)
		}
		reply(resource)
	}
}

func (s *simulator) reset(w http.ResponseWriter, system *simulated, kind string) {
	next := "On"
	if kind == "ForceOff" || kind == "PushPowerButton" && system.power == "On" {
		next = "Off"
	}
	switch s.busy--; {
	case !slices.Contains(s.allowed, kind):
		refuse(w, http.StatusBadRequest, "The value "+kind+" is not in the list.")
		return
	case s.busy >= 0 || next == system.power:
		refuse(w, http.StatusConflict, "Not now.")
		return
	case next == "On" && system.boot["BootSourceOverrideEnabled"] == "Once":
		kind += fmt.Sprintf("(%s,%s)", system.boot["BootSourceOverrideTarget"], system.boot["BootSourceOverrideMode"])
		system.boot["BootSourceOverrideEnabled"] = "Disabled"
	}
	system.resets = append(system.resets, kind)
	system.power, system.next, system.reads = "Powering"+next, next, s.slow
	if s.dropsAnswer {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *simulator) patch(w http.ResponseWriter, system *simulated, part, etag string, boot map[string]string) {
	switch mode := boot["BootSourceOverrideMode"]; {
	case s.takesETag != "" && etag == "":
		refuse(w, http.StatusPreconditionRequired, "If-Match is required.")
	case etag != s.takesETag:
		refuse(w, http.StatusPreconditionFailed, "The ETag does not match.")
	case s.settings != (part == "Settings"), s.fixedMode && mode != "":
		refuse(w, http.StatusBadRequest, "The property is read-only.")
	case !s.ignoresBoot:
		if s.forgetsMode {
			system.boot["BootSourceOverrideMode"] = "Legacy"
		}
		if s.keepsMode {
			delete(boot, "BootSourceOverrideMode")
		}
		for key, value := range boot {
			system.boot[key] = value
		}
	}
}
