package ranks

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestOnlyMPICHIsHalted(t *testing.T) {
	for name, want := range map[string]bool{"libmpi.so.12.4.0": true, "libmpich.so.12": true, "libmpi.so.40": false, "wrapper": false} {
		program := filepath.Join(t.TempDir(), name)
		if err := exec.Command("cp", "/bin/bash", program).Run(); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(program, "-c", "echo; read")
		input, _ := cmd.StdinPipe()
		output, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		_, _ = output.Read(make([]byte, 1))
		haltMPICH(cmd.Process.Pid)
		input.Close()
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || status.Stopped() != want {
			t.Errorf("%s: stopped is %v (%v)", name, status.Stopped(), err)
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}
