package batch

import (
	"net"
	"testing"
)

func TestAStaleSocketIsNoDaemon(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	daemon, err := net.ListenUnix("unix", &net.UnixAddr{Name: "munge"})
	if err != nil {
		t.Fatal(err)
	}
	daemon.SetUnlinkOnClose(false)
	if !listens("munge") {
		t.Error("a daemon that listens was not found")
	}
	if err := daemon.Close(); err != nil || listens("munge") || listens("absent") {
		t.Errorf("a daemon was found where there is none: %v", err)
	}
}
