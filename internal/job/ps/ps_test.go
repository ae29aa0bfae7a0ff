package ps

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/huddle-hpc/huddle/internal/service/proc"
)

func TestSignalNames(t *testing.T) {
	for text, want := range map[string]syscall.Signal{"0": 0, "9": 9, "sigHup": 1, "IOT": 6, "RTMIN": 34, "SIGRTMIN+2": 36, "RTMAX-1": 63} {
		if got, err := ParseSignal(text); got != want || err != nil {
			t.Errorf("%s gives %d, %v; want %d", text, got, err, want)
		}
	}
	for signal := syscall.Signal(0); signal <= lastSignal; signal++ {
		if got, err := ParseSignal(SignalName(signal)); got != signal || err != nil {
			t.Errorf("%d is named %s, which gives %d, %v", signal, SignalName(signal), got, err)
		}
	}
}

func TestIDsKeepAPortOnlyWhereItTellsNodesApart(t *testing.T) {
	var ids []ID
	for _, text := range []string{"a:2222:1", "a:2222:2", "b:3", "b:2222:4", "fe80::1:5", "[::1]:22:6"} {
		id, err := ParseID(text)
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, id)
	}
	if got, want := fmt.Sprint(Select(ids)), "[a:2222 b b:2222 fe80::1 [::1]:22] [a:1 a:2 b:3 b:2222:4 fe80::1:5 ::1:6]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCPUOverALifeAndOverAWindow(t *testing.T) {
	before := proc.Listing{Space: "a", Uptime: 98, Processes: []proc.Process{{PID: 1, CPUTicks: 700}, {PID: 2, CPUTicks: 9000}}}
	now := proc.Listing{Space: "a", Uptime: 100, Processes: []proc.Process{
		{PID: 1, CPUTicks: 1000},
		{PID: 2, CPUTicks: 50, Start: 9900}, // it took over the pid
		{PID: 3, Start: 10001},
	}}
	rebooted := before
	rebooted.Space = "b"
	for want, earlier := range map[string]proc.Listing{"150 25 0": before, "10 50 0": rebooted} {
		rows := Rows("n1", 0, now, earlier)
		if got := fmt.Sprint(rows[0].CPU, rows[1].CPU, rows[2].CPU); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
