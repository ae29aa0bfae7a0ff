// Package page serves the console's page, which make builds from web/ into this folder.
package page

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed all:dist
var dist embed.FS

// The editor and the terminal write style elements of their own.
const policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; " +
	"object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// Handler gives each file, and the page itself for any other path, since that finds its own way.
func Handler() http.Handler {
	built, _ := fs.Sub(dist, "dist/built") // the path is valid
	isFile := func(name string) bool {
		info, err := fs.Stat(built, name)
		return err == nil && !info.IsDir()
	}
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-cache")
		name := strings.TrimPrefix(r.URL.Path, "/")
		switch hashed := strings.HasPrefix(name, "chunks/"); {
		case !isFile("index.html"):
			http.Error(w, "This huddle-head was built without the console's page, so only the API works. Build it with make.", http.StatusNotImplemented)
			return
		case hashed && isFile(name):
			w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		case !hashed && !isFile(name):
			name = "index.html"
		}
		http.ServeFileFS(w, r, built, name)
	}))
}
