package wire

import (
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyBBRIsReplaced(t *testing.T) {
	usual, _ := os.ReadFile("/proc/sys/net/ipv4/tcp_congestion_control")
	want := strings.TrimSpace(string(usual))
	if strings.HasPrefix(want, "bbr") {
		want = "reno"
	}
	listener, err := (&net.ListenConfig{Control: unpaced}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	fd, err := detach(listener.(*net.TCPListener))
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	if got, err := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION); got != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
