package jobs

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

const (
	pieceSize = 128 << 10
	// longLine is how far a piece's start is moved at most to meet that of a line.
	longLine = 4 << 10
)

// A Piece is the bytes of a log from From up to To.
type Piece struct {
	Path string `json:"path"`
	// Missing says that there is no such file, as before the job starts.
	Missing bool   `json:"missing,omitempty"`
	Size    int64  `json:"size"`
	From    int64  `json:"from"`
	To      int64  `json:"to"`
	Text    string `json:"text"`
}

func (c *clerk) output(r *http.Request) (Piece, error) {
	query := r.URL.Query()
	path := query.Get("path")
	if path == "" {
		record, err := c.find(r.Context(), r.PathValue("id"))
		if err != nil {
			return Piece{}, err
		} else if path = record.Output; query.Has("errors") {
			path = cmp.Or(record.Errors, path)
		}
		if path == "" {
			return Piece{}, api.Errorf(http.StatusNotFound, "job %s writes to the terminal that it was started from", record.ID)
		}
	}
	path = onAnyNode(path)
	file, info, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) || path == os.DevNull {
		return Piece{Path: path, Missing: true}, nil
	} else if err != nil {
		return Piece{}, err
	}
	defer file.Close()
	if query.Get("path") != "" && int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return Piece{}, api.Errorf(http.StatusForbidden, "%.300q is not your file", path)
	}
	offsets := map[string]int64{"from": -1, "before": info.Size()}
	for key := range offsets {
		if query.Has(key) {
			if offsets[key], err = strconv.ParseInt(query.Get(key), 10, 64); err != nil || offsets[key] < 0 {
				return Piece{}, api.Errorf(http.StatusBadRequest, "%s must be a count of bytes", key)
			}
		}
	}
	piece, err := readPiece(file, info.Size(), offsets["from"], offsets["before"])
	piece.Path = path
	return piece, err
}

// onAnyNode finds the file whose name has that of the node.
func onAnyNode(path string) string {
	if strings.Contains(path, slurm.AnyNode) {
		pattern := strings.ReplaceAll(regexp.MustCompile(`[*?[\\]`).ReplaceAllString(path, `\$0`), slurm.AnyNode, "*")
		if found, _ := filepath.Glob(pattern); found != nil {
			return found[0]
		}
	}
	return path
}

// readPiece reads on from an offset. If that is negative, or the file has shrunk below it, it reads back from
// the other. It splits no character, so the texts of pieces that meet can be joined.
func readPiece(file io.ReaderAt, size, from, before int64) (Piece, error) {
	backwards := from < 0 || from > size
	to := min(size, from+pieceSize)
	if backwards {
		to = min(size, before)
		from = max(0, to-pieceSize)
	}
	text := make([]byte, to-from)
	n, err := file.ReadAt(text, from)
	if err != nil && !errors.Is(err, io.EOF) {
		return Piece{}, err
	}
	if text = text[:n]; backwards && from > 0 {
		skip := bytes.IndexByte(text[:min(n, longLine)], '\n') + 1
		for skip < min(n, utf8.UTFMax-1) && !utf8.RuneStart(text[skip]) {
			skip++
		}
		text, from = text[skip:], from+int64(skip)
	}
	for at := len(text) - 1; (!backwards || to == size) && at >= max(0, len(text)-utf8.UTFMax+1); at-- {
		if !utf8.FullRune(text[at:]) {
			text = text[:at]
			break
		}
	}
	return Piece{Size: size, From: from, To: from + int64(len(text)), Text: string(text)}, nil
}
