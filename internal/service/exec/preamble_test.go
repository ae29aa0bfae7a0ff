package exec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzPrelude(f *testing.F) {
	f.Add("Welcome\nno newline", uint32(4711), "output\nhuddle-ready 1\n")
	f.Add(strings.Repeat("x", 2*maxNoise-7), uint32(1), "")
	f.Add("huddle-ready -1\n", uint32(0), "")
	f.Fuzz(func(t *testing.T, noise string, number uint32, output string) {
		var p prelude
		if p.readPid(strings.NewReader(noise)); p.pid < 0 || p.pid == 1 || len(p.stdout) > 2*maxNoise {
			t.Errorf("noise alone gave pid %d and kept %d bytes", p.pid, len(p.stdout))
		}
		if strings.Contains(noise, ready) {
			return
		}
		p, pid := prelude{}, 2+int(number>>10)
		if p.readPid(iotest.OneByteReader(strings.NewReader(fmt.Sprint(noise, ready, pid, "\n")))); p.pid != pid || !strings.HasSuffix(noise, string(p.stdout)) {
			t.Errorf("got pid %d after %q; want %d", p.pid, p.stdout, pid)
		}
		var copied bytes.Buffer
		if err := p.copyStderr(&copied, strings.NewReader(noise+ready+"0\n"+output)); !errors.Is(err, io.EOF) || copied.String() != output {
			t.Errorf("got %q, %v; want %q", &copied, err, output)
		}
	})
}
