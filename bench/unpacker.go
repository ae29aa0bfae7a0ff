package main

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/ramdisk"
	"github.com/huddle-hpc/huddle/internal/head/render"
)

// An unpacker boots n1 the usual way: iPXE fetches the whole tree as a gzip cpio, and the
// kernel unpacks it into RAM. Kernel, arguments, tree and the node's files are Huddle's.
type unpacker struct {
	testBed
	http.ServeMux
}

// packPeer needs n1 to be up, for its host key.
func (r testBed) packPeer() *unpacker {
	version := must(image.Store{Paths: r.Paths}.Current("default"))
	c := must(applied.Store{Paths: r.Paths}.Current())
	r.sh("unsquashfs -q -n -d tree " + version.Root())
	check(must(render.New(c, must(keys.Open(r.Paths))).Files(c.Nodes[0], version.Family)).Install(filepath.Join(r.folder, "tree")))
	r.sh("ssh n1 tar -C / -c ." + boot.HostKeyPath + " ." + boot.HostCertPath + ` | tar -C tree -x
		cd tree; ln -s sbin/init init; find . | cpio --quiet -o -H newc | gzip >../tree.cpio.gz`)

	u := &unpacker{testBed: r}
	arguments := strings.Join(append(ramdisk.KernelArgs(version.Arch), c.Nodes[0].KernelArgs...), " ")
	u.HandleFunc("/boot", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "#!ipxe\nkernel /kernel initrd=tree %s\ninitrd /tree\nboot\n", arguments)
	})
	for path, file := range map[string]string{"/kernel": version.Kernel(), "/tree": filepath.Join(r.folder, "tree.cpio.gz")} {
		u.HandleFunc(path, func(w http.ResponseWriter, request *http.Request) { http.ServeFile(w, request, file) })
	}
	return u
}

// serve takes the place of the head's HTTP server for a while.
func (u *unpacker) serve(during func()) {
	const with, without = "head:\n", "head:\n  off: [http]\n"
	u.configure(with, without)
	defer u.configure(without, with)
	var listener net.Listener
	check(u.Do(func() (err error) {
		listener, err = net.Listen("tcp4", fmt.Sprint(":", boot.HTTPPort))
		return err
	}))
	server := &http.Server{Handler: &u.ServeMux, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // it ends at Close
	during()
}
