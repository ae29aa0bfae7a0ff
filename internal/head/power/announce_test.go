package power

import (
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/config"
)

func TestOnlyNodesThatWereStoppedAreExcused(t *testing.T) {
	refusing := startRedfish(t, "On", quirks{}).bmc("")
	refusing.User = "nobody"
	r := newRack(t, startRedfish(t, "On", quirks{}).bmc(""), refusing, config.BMC{})
	for _, action := range []Action{Off, On} {
		r.expect(Request{Action: action}, "ok: "+string(action)+"\nfailed")
		reasons, err := quiet.Read(r.paths)
		if err != nil {
			t.Fatal(err)
		}
		if stop, excused := reasons.Stops["n1"]; !excused || len(reasons.Stops) != 1 || stop.StaysOff != (action == Off) {
			t.Errorf("after %s: %+v", action, reasons.Stops)
		}
	}
}
