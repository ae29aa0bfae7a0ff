// Package files is a member's home as the console sees it: listing, upload, download, and
// text for the editor. It runs in a desk, so the kernel decides what may be touched. A path
// cannot name a place outside the home, but a symbolic link in it is followed.
//
// A file appears whole or not at all, and takes another's place only when the caller says so.
// Nothing but a regular file is ever opened.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

type home struct {
	*desk.Desk
	// saving is held from the comparison of a file's content to its replacement.
	saving sync.Mutex
}

// Routes are those of a member's files.
func Routes(d *desk.Desk) []api.Route {
	h := &home{Desk: d}
	routes := []api.Route{
		{Pattern: "GET /api/my/files", Handler: api.Get(h.list)},
		{Pattern: "GET /api/my/entry", Handler: api.Get(h.describe)},
		{Pattern: "GET /api/my/file", Handler: h.download},
		{Pattern: "PUT /api/my/file", Handler: api.Get(h.upload)},
		{Pattern: "DELETE /api/my/file", Handler: api.Get(h.remove)},
		{Pattern: "POST /api/my/folder", Handler: api.Get(h.makeFolder)},
		{Pattern: "POST /api/my/rename", Handler: api.Get(h.rename)},
		{Pattern: "GET /api/my/text", Handler: api.Get(h.load)},
		{Pattern: "PUT /api/my/text", Handler: api.JSON(h.save)},
	}
	for i, route := range routes {
		routes[i].Role = api.Member
		routes[i].Handler = func(w http.ResponseWriter, r *http.Request) error { return h.plain(r, route.Handler(w, r)) }
	}
	return routes
}

// plain names the path that was asked for, in place of a system call and some temporary file.
func (h *home) plain(r *http.Request, err error) error {
	errno, fromKernel := errors.AsType[syscall.Errno](err)
	if !fromKernel {
		return err
	}
	place, _ := h.place(r) // or the kernel would not have been asked
	path, _ := Relative(h.Desk, place)
	return fmt.Errorf("~/%.300s: %w", path, errno)
}

// place is the absolute path that a request is about.
func (h *home) place(r *http.Request) (string, error) {
	return Resolve(h.Desk, r.URL.Query().Get("path"))
}

// flag is true only if the caller has clearly said so.
func flag(r *http.Request, name string) bool {
	on, _ := strconv.ParseBool(r.URL.Query().Get(name))
	return on
}

// Open opens a regular file for reading. A FIFO would block, and opening a device can set it off.
func Open(path string) (*os.File, fs.FileInfo, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, nil, err
	} else if !info.Mode().IsRegular() {
		return nil, nil, notRegular(info)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(info)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func notRegular(info fs.FileInfo) error {
	what := "a pipe, socket or device"
	if info.IsDir() {
		what = "a folder"
	}
	return fmt.Errorf("%s is %s, not a file", Spell(info.Name()), what)
}
