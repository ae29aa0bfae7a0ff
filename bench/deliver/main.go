// Deliver is the lab's hosts in the benchmark of image delivery. Each prints a line when
// it is ready. A node then waits for a line, and prints another when it has the image.
//
//	deliver head FOLDER COUNT IMAGE    also writes FOLDER/NODE, the node's kernel line
//	deliver boot FOLDER/NODE FILE
//	deliver http FOLDER/NODE FILE
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/admit"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
)

const clusterFile = `
version: 1
head: {interface: eth0, address: 10.77.0.1}
networks: {boot: {range: 10.77.0.0/16}}
images: {default: {debian: bookworm}}
nodes: {"n[1-%s]": {address: 10.77.0.2, image: default}}
`

func main() {
	if os.Args[1] == "head" {
		serve(os.Args[2], os.Args[3], os.Args[4])
		return
	}
	ctx, line, file := context.Background(), must(boot.ParseLine(string(must(os.ReadFile(os.Args[2]))))), must(os.Create(os.Args[3]))
	fmt.Println("ready")
	must(os.Stdin.Read(make([]byte, 1)))
	if os.Args[1] == "http" {
		response := must(http.Get("http://" + netip.AddrPortFrom(line.Head.Addr(), boot.HTTPPort).String()))
		must(io.Copy(file, response.Body))
	} else {
		session := must(boot.Join(ctx, line, func(text string) { log.Print(text) }))
		check(session.Fetch(ctx, file))
		session.Finish(ctx, nil)
	}
	fmt.Println("done")
}

// serve returns at the end of its input.
func serve(folder, count, content string) {
	ctx, p := context.Background(), paths.In(folder)
	check(os.MkdirAll(folder, 0o700))
	check(os.WriteFile(p.Config, fmt.Appendf(nil, clusterFile, count), 0o600))
	s := &admit.Server{Images: image.Store{Paths: p}, Keys: must(keys.Open(p)), Board: must(board.Open(p))}
	served := render.New(must(config.Load(p.Config)), s.Keys)
	s.Served = func() *render.Renderer { return served }
	v := must(s.Images.Add(ctx, image.Version{Image: "default", Family: image.Debian}, func(v *image.Version) error {
		check(os.WriteFile(v.Root(), must(os.ReadFile(content)), 0o600))
		return boot.WriteManifest(must(os.Create(v.Manifest())), must(os.Open(v.Root())))
	}))
	for _, n := range served.Cluster.Nodes {
		check(os.WriteFile(filepath.Join(folder, n.Name), []byte(s.Line(n, v).String()), 0o600))
	}
	admission, web := must(net.Listen("tcp", fmt.Sprint(":", boot.AdmitPort))), must(net.Listen("tcp", fmt.Sprint(":", boot.HTTPPort)))
	go func() { check(s.Serve(ctx, admission)) }()
	go func() {
		check(http.Serve(web, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, v.Root()) })))
	}()
	fmt.Println("ready")
	must(io.Copy(io.Discard, os.Stdin))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
