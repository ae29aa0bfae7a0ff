package power

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const ipmiSecret = "-s3cr:et;x"

func init() { answerSeconds = "10" }

// chassis is what ipmi_sim calls to read and switch its machine.
const chassis = `#!/bin/sh
cd "${0%/*}"
case "$1 $2" in
"get power") echo "power:$(cat power)" ;;
"set power") echo "$3" >power ;;
esac
[ "$1" = get ] || echo "$2=$3" >>story`

// startIPMI runs OpenIPMI's simulator of a machine that is off. It has two sessions, so a leak soon shows.
func startIPMI(t *testing.T, lines ...string) (_ *rack, story func() string) {
	sshtest.Need(t, "ipmitool")
	dir := sshtest.Dir(t)
	sshtest.WriteTo(t, dir+"/power", "0")
	sshtest.WriteTo(t, dir+"/story")
	if err := os.WriteFile(dir+"/chassis", []byte(chassis), 0o700); err != nil {
		t.Fatal(err)
	}
	port := freeUDPPort(t)
	settings := sshtest.Write(t, append([]string{`name "n"`, "set_working_mc 0x20",
		"startlan 1", fmt.Sprint("addr 127.0.0.1 ", port), "priv_limit admin", "guid 000102030405060708090a0b0c0d0e0f", "endlan",
		fmt.Sprintf("chassis_control %q", dir+"/chassis"),
		fmt.Sprintf(`user 2 true "admin" %q admin 2`, ipmiSecret),
		fmt.Sprintf(`user 3 true "operator" %q operator 2`, ipmiSecret)}, lines...)...)
	commands := sshtest.Write(t, "mc_setbmc 0x20", "mc_add 0x20 0 no-device-sdrs 1 1 1 0x80 0 0", "mc_enable 0x20")
	sshtest.Background(t, "ipmi_sim", "-n", "-c", settings, "-f", commands, "-s", dir)
	r := newRack(t, config.BMC{Protocol: "ipmi", Address: fmt.Sprint("127.0.0.1:", port)})
	sshtest.WriteTo(t, r.passwords, ipmiSecret+"\r")
	sshtest.Eventually(t, "ipmi_sim", func() bool { return r.do(Request{Action: Status}) == "ok: off" })
	return r, func() string { return strings.Join(strings.Fields(sshtest.Read(t, dir+"/story")), " ") }
}

func freeUDPPort(t *testing.T) int {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).Port
}

func TestIPMI(t *testing.T) {
	t.Parallel()
	r, story := startIPMI(t)
	r.expect(Request{Action: Cycle}, "ok: on")
	r.expect(Request{Action: On}, "ok: on already")
	r.expect(Request{Action: Cycle, Netboot: Usual}, "ok: on")
	r.cluster.Nodes[0].BMC.User = "operator"
	r.expect(Request{Action: Off}, "ok: off")
	if story() != "power=1 boot=pxe power=0 power=1 power=0" {
		t.Error(story())
	}
	r.cluster.Nodes[0].BMC.User = "nobody"
	r.expect(Request{Action: On}, "failed: "+errLogin.Error())
	r.cluster.Nodes[0].BMC.User = "admin"
	sshtest.WriteTo(t, r.passwords, "s3cr")
	r.expect(Request{Action: On}, "failed: "+errLogin.Error())
	sshtest.WriteTo(t, r.passwords, strings.Repeat("s3cr", 6))
	r.expect(Request{Action: On}, "error: "+r.passwords+": the password of n1 has a tab or more than 20 bytes")
}

func TestASilentIPMIController(t *testing.T) {
	t.Parallel()
	sshtest.Need(t, "ipmitool")
	deaf, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer deaf.Close()
	newRack(t, config.BMC{Protocol: "ipmi", Address: deaf.LocalAddr().String()}).
		expect(Request{Action: Status, Timeout: 100 * time.Millisecond}, "unreachable: its controller does not answer")
}

// standIn is an ipmitool that notes its calls and is as strict with the password's file as Red Hat's.
// If its arguments fit a pattern, it fails with a complaint.
func standIn(t *testing.T, pattern, complaint string) (_ *ipmi, home string) {
	home = t.TempDir()
	sshtest.WriteTo(t, home+"/complaint", complaint)
	sshtest.WriteTo(t, home+"/ipmitool", `#!/bin/sh
case "$*" in `+pattern+`) cat "$HOME/complaint"; exit 1 ;; esac
until [ "$1" = -f ]; do shift; done
[ "$(stat -c '%F %h %a' "$2")" = "regular file 1 600" ] && echo "$2" >"$HOME/file" && shift 2 &&
	echo "$*" >>"$HOME/calls" && echo Chassis Power is on`)
	if err := os.Chmod(home+"/ipmitool", 0o700); err != nil {
		t.Fatal(err)
	}
	return &ipmi{ipmitool: ipmitool{home + "/ipmitool", home}, suites: []string{"17", "3"}, role: "ADMINISTRATOR"}, home
}

// The complaints are those of ipmitool 1.8.19 that ipmi_sim cannot cause.
func TestWhatIpmitoolsComplaintsMean(t *testing.T) {
	const noSession = "\nError: Unable to establish IPMI v2 / RMCP+ session"
	for _, c := range [][3]string{
		{`*"-C 17"*`, "Authentication algorithm 0x01 is not what we requested 0x03" + noSession, "-C 3 -L ADMINISTRATOR"},
		{`*"-C 17"*`, "Unsupported cipher suite ID : 17" + noSession, "-C 3 -L ADMINISTRATOR"},
		{"*ADMINISTRATOR*", "Set Session Privilege Level to ADMINISTRATOR failed: Unknown (0x81)" + noSession, "-C 17 -L OPERATOR"},
		{"*", "Set Session Privilege Level to ADMINISTRATOR failed" + noSession, "power.unsent its controller does not answer"},
		{"*", "Unable to set Chassis Power Control to Up/On", "power.silence its controller does not answer"},
		{"*", "This BMC does not support IPMI v2 / RMCP+" + noSession, "does not speak IPMI 2.0"},
		{"*", "RAKP 2 message indicates an error : illegal parameter" + noSession, errLogin.Error()},
	} {
		controller, home := standIn(t, c[0], c[1])
		err := controller.set(t.Context(), on)
		calls, _ := os.ReadFile(home + "/calls")
		if got := fmt.Sprintf("%s%T %[2]v", calls, err); !strings.Contains(got, c[2]) {
			t.Errorf("%q gives %q, want %q", c[1], got, c[2])
		}
	}
}

func TestTheBootOptionsOfIPMI(t *testing.T) {
	controller, home := standIn(t, "never", "")
	if err := controller.netboot(t.Context(), UEFI); err != nil {
		t.Fatal(err)
	}
	got := strings.ReplaceAll(strings.TrimSpace(sshtest.Read(t, home+"/calls")), "-C 17 -L ADMINISTRATOR -v -N 10 -R 2 raw 0 8 ", "")
	if got != "3 0x1f\n4 1 1\n5 0xa0 0x04 0 0 0" {
		t.Error(got)
	}
	if _, err := os.Stat(strings.TrimSpace(sshtest.Read(t, home+"/file"))); err == nil {
		t.Error("the password's file is left")
	}
}

// A screen is what a terminal has shown.
type screen struct {
	mu   sync.Mutex
	text string
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text += string(p)
	return len(p), nil
}

func (s *screen) await(t *testing.T, text string) {
	t.Helper()
	sshtest.Eventually(t, text, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Contains(s.text, text)
	})
}

func TestTheConsole(t *testing.T) {
	t.Parallel()
	serial, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer serial.Close()
	go func() { // a machine that repeats what it is told
		for conn, err := serial.Accept(); err == nil; conn, err = serial.Accept() {
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	r, _ := startIPMI(t, fmt.Sprintf(`sol "tcp:%s" 115200`, serial.Addr()))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	attach := func(take bool) (keys *os.File, shown *screen, ended chan cluster.State) {
		console, err := NewConsole(r.paths, r.cluster.Nodes[0])
		keys, terminal, ptyErr := pty.Open()
		if err != nil || ptyErr != nil {
			t.Fatal(err, ptyErr)
		}
		t.Cleanup(func() { keys.Close(); terminal.Close() })
		shown, ended = &screen{}, make(chan cluster.State, 1)
		go func() { _, _ = io.Copy(shown, keys) }()
		go func() {
			state, _ := console.Attach(ctx, terminal, terminal, terminal, take)
			ended <- state
		}()
		return keys, shown, ended
	}
	keys, shown, ended := attach(false)
	shown.await(t, "SOL Session operational")
	sshtest.Eventually(t, "an echo from the machine", func() bool {
		_, _ = keys.WriteString("\x01") // which the terminal itself would echo as ^A
		shown.mu.Lock()
		defer shown.mu.Unlock()
		return strings.Contains(shown.text, "\x01")
	})

	threads, _ := filepath.Glob("/proc/self/task/*/children")
	var listed string
	for _, thread := range threads {
		children, _ := os.ReadFile(thread)
		for child := range strings.FieldsSeq(string(children)) {
			line, _ := os.ReadFile("/proc/" + child + "/cmdline")
			environment, _ := os.ReadFile("/proc/" + child + "/environ")
			if strings.Contains(string(line), "ipmitool") {
				listed += string(line) + string(environment)
			}
		}
	}
	if !strings.Contains(listed, "activate") || strings.Contains(listed, "s3cr") {
		t.Errorf("the list of processes has %q", listed)
	}

	_, second, refused := attach(false)
	if second.await(t, "already active"); <-refused != cluster.Failed {
		t.Error("two had the console")
	}
	if _, _ = keys.WriteString("\r~."); <-ended != cluster.OK {
		t.Error("leaving failed")
	}
	_, shown, _ = attach(false)
	shown.await(t, "SOL Session operational")
	keys, shown, ended = attach(true)
	shown.await(t, "SOL Session operational")

	raw := func() bool {
		modes, err := unix.IoctlGetTermios(int(keys.Fd()), unix.TCGETS)
		return err != nil || modes.Lflag&unix.ECHO == 0
	}
	sshtest.Eventually(t, "a raw terminal", raw)
	interrupt()
	if <-ended; raw() {
		t.Error("a signal left the terminal raw")
	}
}
