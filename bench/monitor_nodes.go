package main

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	simulated "github.com/huddle-hpc/huddle/internal/head/rack"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/configure"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// playNodes answers ssh at every node's address. That is on the head's own loopback, since
// this machine's ARP table may be too small for so many. The head gives a node no files
// while it does not run its image, so nothing is written to root.
//
// They have a process of their own, or else whatever is timed here would queue behind their
// goroutines. It yields to the head, as real nodes have their own cores, and ends with the rack.
func playNodes(r *simulated.Rack, root string) {
	var listener net.Listener
	check(r.Head.Do(func() (err error) {
		_, network, _ := net.ParseCIDR(simulated.Head.String())
		check(netlink.RouteAdd(&netlink.Route{Dst: network, LinkIndex: 1, Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST}))
		listener, err = net.Listen("tcp4", ":22")
		return err
	}))
	defer listener.Close()
	must(keys.Open(r.Paths)) // before it and serve could both make them
	player := exec.Command("chrt", "--idle", "0", must(os.Executable()), playWord, filepath.Dir(r.Paths.Config), root)
	player.Stderr, player.ExtraFiles = os.Stderr, []*os.File{must(listener.(*net.TCPListener).File())}
	defer player.ExtraFiles[0].Close()
	check(r.Head.Start(player))
}

// playWord makes this program the nodes' process.
const playWord = "play-nodes"

func play(dir, root string) {
	authority, listener := must(keys.Open(paths.In(dir))), must(net.FileListener(os.NewFile(3, "listener")))
	for {
		go playNode(must(listener.Accept()), authority, root)
	}
}

func playNode(conn net.Conn, authority *keys.Keys, root string) {
	defer conn.Close()
	address := conn.LocalAddr().(*net.TCPAddr).IP.To4()
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	cert, _, _, _, err := ssh.ParseAuthorizedKey(must(authority.SignHost(public, "played", []string{address.String()})))
	check(err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(must(ssh.NewCertSigner(cert.(*ssh.Certificate), must(ssh.NewSignerFromKey(private)))))
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil { // the head only knocked
		return
	}
	go ssh.DiscardRequests(requests)
	number := int(address[2]-simulated.Nodes.Addr().As4()[2])<<8 | int(address[3])
	agent := tree.Agent{Machine: tree.Machine{Cores: 1, Files: 1000}, Services: map[string]tree.Service{
		configure.Name:    configure.Node{Root: root}.Serve,
		proc.ListName:     (&proc.Table{Root: "/proc"}).ServeList,
		metrics.WatchName: func(stream *link.Stream) error { return metrics.Push(stream, busyReadings(number)) },
	}}
	for asked := range channels {
		session, requests, err := asked.Accept()
		if err != nil {
			return
		}
		go func() {
			for request := range requests {
				_ = request.Reply(true, nil) // the head may be gone
			}
		}()
		go func() {
			in := bufio.NewReader(session)
			// The question for the shell ends in the line with its marker. The agent's greeting answers it.
			for line, err := in.ReadString('\n'); err == nil; line, err = in.ReadString('\n') {
				if strings.Contains(line, "huddle-deploy") {
					_ = agent.Serve(context.Background(), in, session) // it ends with the head
					return
				}
			}
		}()
	}
}

// playedItems has the items of each sort of gauge. One node in ten has GPUs.
func playedItems(node int) map[string][]string {
	items := map[string][]string{"": {""}, "mount": {"/", "/home", "/scratch", "/run"}, "device": {"nvme0n1"}, "interface": {"eth0"}, "port": {"mlx5_0:1"}}
	if node%10 == 0 {
		items["GPU"] = []string{"0", "1", "2", "3"}
	}
	return items
}

// playedReading has the series of a server with 64 cores. There are a hundred sorts of them.
func playedReading(node int) *metrics.Reading {
	r, items := &metrics.Reading{Boot: "first"}, playedItems(node)
	add := func(prefix, names string, labels ...string) {
		for name := range strings.FieldsSeq(names) {
			s := metrics.Series{Name: prefix + name, Counter: strings.HasSuffix(name, "_total")}
			for pair := range slices.Chunk(labels, 2) {
				s.Labels = append(s.Labels, metrics.Label{Name: pair[0], Value: pair[1]})
			}
			r.Series, r.Values = append(r.Series, s), append(r.Values, 0)
		}
	}
	others := func(count int, ending string) (names string) {
		for i := range count {
			names += fmt.Sprintf(" other%d_%s", i, ending)
		}
		return names
	}
	for core := range 64 {
		for mode := range strings.FieldsSeq("user nice system idle iowait irq softirq steal") {
			add("node_cpu_", "seconds_total", "cpu", fmt.Sprint(core), "mode", mode)
		}
		add("node_hwmon_", "temp_celsius", "chip", "coretemp", "sensor", fmt.Sprint("temp", core))
	}
	add("node_", "load1 edac_correctable_errors_total edac_uncorrectable_errors_total"+others(14, "total"))
	add("node_pressure_", "cpu_waiting_seconds_total memory_waiting_seconds_total io_waiting_seconds_total")
	add("node_memory_", "MemTotal_bytes MemAvailable_bytes SwapTotal_bytes SwapFree_bytes"+others(50, "bytes"))
	add("node_disk_", "read_bytes_total written_bytes_total"+others(15, "total"), "device", items["device"][0])
	add("node_infiniband_", "port_data_received_bytes_total port_data_transmitted_bytes_total symbol_error_total"+others(10, "total"), "device", "mlx5_0", "port", "1")
	add("huddle_infiniband_", "read_time_seconds", "device", "mlx5_0", "port", "1")
	for _, device := range []string{"lo", items["interface"][0]} {
		add("node_network_", "receive_bytes_total transmit_bytes_total receive_errs_total"+others(17, "total"), "device", device)
	}
	for _, mount := range items["mount"] {
		add("", "node_filesystem_size_bytes node_filesystem_free_bytes node_filesystem_avail_bytes node_filesystem_files node_filesystem_files_free huddle_filesystem_hung huddle_filesystem_failed",
			"device", fmt.Sprint("store", node%100), "fstype", "xfs", "mountpoint", mount)
	}
	for _, gpu := range items["GPU"] {
		add("huddle_gpu_", "utilization_ratio memory_used_bytes memory_size_bytes temperature_celsius power_watts uncorrectable_errors_total", "gpu", gpu)
	}
	return r
}

// busyReadings changes nearly every value every time, which no real node does. One node in
// fifty has memory errors, and mounts that hang and are full now and then.
func busyReadings(node int) func() *metrics.Reading {
	r, booted, well := playedReading(node), time.Now(), node%50 != 0
	return func() *metrics.Reading {
		r.Uptime = time.Since(booted).Seconds()
		for i, s := range r.Series {
			switch step := float64(1 + rand.N(100)); {
			case s.Name == "huddle_infiniband_read_time_seconds":
				r.Values[i] = r.Uptime
			case well && (strings.HasPrefix(s.Name, "huddle_filesystem_") || s.Name == "node_edac_uncorrectable_errors_total"):
			case well && strings.HasPrefix(s.Name, "node_filesystem_"):
				r.Values[i] = 1000 + step
			case s.Counter:
				r.Values[i] = (math.Round(r.Values[i]*100) + step) / 100
			default:
				r.Values[i] = step
			}
		}
		return r
	}
}
