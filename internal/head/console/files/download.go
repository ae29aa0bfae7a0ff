package files

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/flate"
	"golang.org/x/sys/unix"
)

// leftOutName is the file in an archive that lists what could not be put there.
const leftOutName = "NOT-IN-THIS-ARCHIVE.txt"

// pictures are the only types that a file is said to have, since they cannot hold scripts.
var pictures = map[string]string{".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}

func (h *home) download(w http.ResponseWriter, r *http.Request) error {
	place, err := h.place(r)
	if err != nil {
		return err
	}
	if look(place).Kind == "folder" {
		return archive(r.Context(), w, place)
	}
	file, info, err := Open(place)
	if err != nil {
		return err
	}
	defer file.Close()
	kind, isPicture := pictures[strings.ToLower(filepath.Ext(place))]
	if !isPicture {
		kind = "application/octet-stream"
	}
	attach(w, filepath.Base(place), kind)
	// A time in whole seconds would let a resumed download join two versions.
	w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), info.Size()))
	http.ServeContent(w, r, "", info.ModTime(), io.NewSectionReader(file, 0, info.Size()))
	return nil
}

func attach(w http.ResponseWriter, name, kind string) {
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": strings.ToValidUTF8(name, "_")}))
}

// archive sends a folder as a zip file. Links inside it stay links.
func archive(ctx context.Context, w http.ResponseWriter, place string) error {
	top := filepath.Base(place)
	place, err := filepath.EvalSymlinks(place)
	if err == nil {
		err = unix.Access(place, unix.R_OK|unix.X_OK)
	}
	if err != nil {
		return err
	}
	attach(w, top+".zip", "application/zip")
	out := zip.NewWriter(w)
	squeezer, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	out.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) {
		squeezer.Reset(to)
		return squeezer, nil
	})
	var leftOut strings.Builder
	err = filepath.WalkDir(place, func(path string, found fs.DirEntry, unreadable error) error {
		name := filepath.Join(top, strings.TrimPrefix(path, place))
		var info fs.FileInfo
		var content io.ReadCloser
		if unreadable == nil {
			info, content, unreadable = contentOf(path, found)
		}
		if unreadable != nil {
			fmt.Fprintf(&leftOut, "%q: %v\n", name, unreadable)
			return ctx.Err()
		}
		defer content.Close()
		return errors.Join(ctx.Err(), pack(out, name, info, content))
	})
	if err == nil && leftOut.Len() > 0 {
		var note io.Writer
		if note, err = out.Create(leftOutName); err == nil {
			_, err = io.WriteString(note, leftOut.String())
		}
	}
	if err != nil {
		return err
	}
	return out.Close()
}

func contentOf(path string, found fs.DirEntry) (fs.FileInfo, io.ReadCloser, error) {
	if !found.IsDir() && found.Type() != fs.ModeSymlink {
		file, info, err := Open(path)
		return info, file, err
	}
	var target string
	info, err := found.Info()
	if err == nil && !found.IsDir() {
		target, err = os.Readlink(path)
	}
	return info, io.NopCloser(strings.NewReader(target)), err
}

func pack(out *zip.Writer, name string, info fs.FileInfo, content io.Reader) error {
	header := &zip.FileHeader{Name: name, Modified: info.ModTime(), Method: zip.Deflate}
	header.SetMode(info.Mode())
	if info.IsDir() {
		header.Name += "/"
	}
	to, err := out.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(to, io.LimitReader(content, info.Size())) // a job's log may grow for ever
	}
	return err
}
