package ps

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The real-time signals, as glibc numbers them.
const firstRealTime, lastSignal = 34, 64

// ParseSignal reads a name such as TERM, sigterm or RTMIN+1, or a number. Signal 0
// only tests that a process could be signalled.
func ParseSignal(text string) (syscall.Signal, error) {
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	name = cmp.Or(map[string]string{"IOT": "ABRT", "CLD": "CHLD", "POLL": "IO"}[name], name)
	for signal := syscall.Signal(0); signal <= lastSignal; signal++ {
		fromTop := signal >= firstRealTime && name == fmt.Sprint("RTMAX-", int(lastSignal-signal))
		if text == strconv.Itoa(int(signal)) || name == SignalName(signal) || fromTop {
			return signal, nil
		}
	}
	return 0, fmt.Errorf("%.40q is no signal; expected a name such as TERM, or a number up to %d", text, lastSignal)
}

// SignalName is the number for a signal that has no name.
func SignalName(signal syscall.Signal) string {
	switch {
	case signal == firstRealTime:
		return "RTMIN"
	case signal == lastSignal:
		return "RTMAX"
	case signal > firstRealTime:
		return fmt.Sprint("RTMIN+", int(signal-firstRealTime))
	}
	return cmp.Or(strings.TrimPrefix(unix.SignalName(signal), "SIG"), strconv.Itoa(int(signal)))
}
