package sshtest

import (
	"os"
	"os/exec"
	"testing"
)

// Secluded runs the calling test again in namespaces of its own, with only loopback and an
// empty /run, and all that it starts ends with it. It is true there, and the caller returns otherwise.
func Secluded(t *testing.T) bool {
	t.Helper()
	const variable = "HUDDLE_TEST_SECLUDED"
	if os.Getenv(variable) == t.Name() {
		return true
	}
	NeedRoot(t)
	cmd := exec.Command("unshare", "--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c",
		`ip link set lo up && mount -t tmpfs run /run && exec "$@"`, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.Name())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}
