package ramdisk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxFile bounds what an imported tree can make the head hold.
const maxFile = 256 << 20

// A systemTree is a folder in which symbolic links lead where they would if it were the root.
type systemTree string

// Open implements fs.FS. It refuses devices and pipes.
func (t systemTree) Open(name string) (fs.File, error) {
	resolved, err := securejoin.SecureJoin(string(t), name)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(resolved); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return os.Open(resolved)
}

var compressions = []string{"", ".zst", ".xz", ".gz"}

// read returns a file's content, without the compression that the end of its name tells of.
func (t systemTree) read(name string) ([]byte, error) {
	file, err := t.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readBounded(file)
	if err == nil {
		data, err = decompress(data, path.Ext(name))
	}
	if err != nil {
		return nil, fmt.Errorf("reading /%s: %w", name, err)
	}
	return data, nil
}

func decompress(data []byte, ending string) (_ []byte, err error) {
	var plain io.Reader
	switch packed := bytes.NewReader(data); ending {
	case ".gz":
		plain, err = gzip.NewReader(packed)
	case ".xz":
		plain, err = xz.NewReader(packed)
	case ".zst":
		plain, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1)) // which needs no closing
	default:
		return data, nil
	}
	if err != nil {
		return nil, err
	}
	return readBounded(plain)
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if len(data) > maxFile {
		return nil, errors.New("it is larger than 256 MiB")
	}
	return data, err
}
