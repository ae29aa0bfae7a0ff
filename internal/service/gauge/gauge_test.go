package gauge

import (
	"crypto/rand"
	"io"
	"net"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/address"
)

func TestThePortServesOnlyItsRunAndEndsWithIt(t *testing.T) {
	token := rand.Text()
	p, err := listen(address.Loopback, token)
	if err != nil {
		t.Fatal(err)
	}
	ping := func(token string) (net.Conn, bool) {
		conn, err := net.Dial("tcp", p.address().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_, _ = conn.Write(append([]byte(token), 0))
		_, err = io.ReadFull(conn, make([]byte, 1))
		return conn, err == nil
	}
	if _, answered := ping(rand.Text()); answered {
		t.Error("another run's peer was answered")
	}
	conn, answered := ping(token)
	if !answered {
		t.Error("the run's own peer was not answered")
	}
	p.close()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("a connection outlived the run")
	}
	if _, err := p.listener.Accept(); err == nil {
		t.Error("the listener outlived the run")
	}
}

func TestSpareMemoryHeedsControlGroups(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		8 << 20: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		700: {
			"proc/self/cgroup": "0::/job/step\n", "sys/fs/cgroup/job/step/memory.max": "max\n", "sys/fs/cgroup/job/memory.max": "1000\n",
			"sys/fs/cgroup/job/memory.current": "500\n", "sys/fs/cgroup/job/memory.stat": "anon 300\ninactive_file 200\n",
		},
		400: {
			"proc/self/cgroup": "5:cpu:/\n4:memory:/job\n", "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "1000\n",
			"sys/fs/cgroup/memory/job/memory.usage_in_bytes": "600\n",
		},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 99999 kB\nMemAvailable:    8192 kB\n")}}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got, err := spareMemory(root); got != want || err != nil {
			t.Errorf("%d, %v; want %d", got, err, want)
		}
	}
}

func TestNodesTogetherTakeASafeShare(t *testing.T) {
	const GiB = 1 << 30
	if size, enough := memorySize(GiB, 64, 4); size != GiB/16 || enough {
		t.Errorf("memory: %d, %v", size, enough)
	}
	request := Request{Size: 8 * GiB, Sharers: 2, Nodes: 128}
	for v, want := range map[volume]int64{
		{unix.EXT4_SUPER_MAGIC, 1000 * GiB}:     8 * GiB,
		{unix.EXT4_SUPER_MAGIC, 10 * GiB}:       GiB / 2,
		{unix.EXT4_SUPER_MAGIC, 10 << 20}:       0,
		{unix.NFS_SUPER_MAGIC, 10 * GiB}:        GiB / 128,
		{unix.TMPFS_MAGIC, 100 * GiB}:           GiB / 8,
		{unix.OVERLAYFS_SUPER_MAGIC, 100 * GiB}: GiB / 8,
		{unix.RAMFS_MAGIC, 0}:                   GiB / 8,
	} {
		if got := v.room(request, GiB); got != want {
			t.Errorf("%x: %d, want %d", v, got, want)
		}
	}
}

func TestOnlyPassedPasses(t *testing.T) {
	const head = "Begin of HPL section.\nWR11C2R4        1000    80     1     2               0.25              2.500e+00\n"
	const residual = "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)="
	for ending, want := range map[string]Linpack{
		"        0.0072510 ...... PASSED":   {2.5e9, 0.25, "0.0072510", true},
		"             -nan ...... FAILED":   {2.5e9, 0.25, "-nan", false},
		"98765432101.0000000 ...... FAILED": {2.5e9, 0.25, "98765432101.0000000", false},
	} {
		if got, err := parseReport(head + residual + ending + "\n"); got != want || err != nil {
			t.Errorf("%v, %v; want %v", got, err, want)
		}
	}
	if _, err := parseReport(head); err == nil {
		t.Error("a report that was cut short was taken")
	}
}
