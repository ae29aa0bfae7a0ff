package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
)

func TestWhatIsSaidOfANode(t *testing.T) {
	n := &config.Node{Name: "n1", Image: "default", MAC: config.MAC{2}}
	latest := current{version: &image.Version{Image: "default", Number: 3}}
	soon, long := time.Now().Add(time.Hour), time.Now().Add(-time.Hour)
	ready := board.Record{Stage: board.Ready, Image: "default", Version: 2, Stale: "disk full", Reboot: []string{"mounts"}}
	for _, c := range []struct {
		record  board.Record
		serving bool
		want    string
	}{
		{board.Record{Stage: board.Address, Since: soon}, true, "dhcp 0 ."},
		{board.Record{Stage: board.Address, Since: long}, true, "dhcp 0 it was offered an address but never ran iPXE"},
		{board.Record{Stage: board.Address, Since: long}, false, "dhcp 0 ."},
		{board.Record{Stage: board.Kernel, Since: long, Image: "default", Version: 2}, true, "kernel 0 it has the kernel but"},
		{board.Record{Stage: board.Image, Since: long, Trouble: "corrupt", Image: "default", Version: 2}, true, "image 2 corrupt."},
		{board.Record{Stage: board.Loader, Since: soon, Stopped: board.Image, StoppedBy: "corrupt"}, true, "loader 0 its last try stopped at image: corrupt."},
		{board.Record{Stage: board.Ready, Since: long, Image: "default", Version: 3, Stopped: board.Kernel}, true, "ready 3 ."},
		{ready, true, "ready 2 not up to date: disk full; needs a reboot: the image is now at version 3, mounts."},
		{ready, false, "unknown 2 "},
	} {
		d := describe(n, c.record, latest, c.serving)
		if got := fmt.Sprintf("%s %d %s.", d.Stage, d.Version, d.Notes()); !strings.HasPrefix(got, c.want) {
			t.Errorf("%q, not %q", got, c.want)
		}
	}
}

func TestANodeThatWaitsForItsNextMachineSaysSo(t *testing.T) {
	d := describe(&config.Node{Name: "n1", Image: "default"}, board.Record{Stage: board.Lost, Trouble: "silent"}, current{}, true)
	if !strings.Contains(d.Trouble, "no MAC yet") {
		t.Errorf("%+v", d)
	}
}
