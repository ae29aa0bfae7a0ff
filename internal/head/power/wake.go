package power

import (
	"bytes"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// wake broadcasts a node's magic packet, on the boot network alone.
func wake(n *config.Node) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	device := n.Cluster.Head.Interface
	if err = unix.BindToDevice(fd, device); err == nil {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BROADCAST, 1)
	}
	packet := slices.Concat(bytes.Repeat([]byte{0xff}, 6), bytes.Repeat(n.MAC[:], 16))
	for sent := 0; sent < 3 && err == nil; sent++ { // nothing would tell of a loss
		err = unix.Sendto(fd, packet, 0, &unix.SockaddrInet4{Port: 9, Addr: [4]byte{255, 255, 255, 255}})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", device, err)
	}
	return nil
}
