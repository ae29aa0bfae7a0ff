package starter

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"text/template"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

//go:embed cluster.yaml.tmpl
var text string

// Write makes the file whole, and only if there is none and it loads. Secrets may get into it, so only its owner reads it.
func (p *Plan) Write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	next, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return err
	}
	defer next.Cleanup() //nolint:errcheck // it only removes the temporary name
	if err := template.Must(template.New("").Parse(text)).Execute(next, p); err != nil {
		return err
	} else if _, err := config.Load(next.Name()); err != nil {
		return err
	} else if err := next.Sync(); err != nil {
		return err
	}
	if err = os.Link(next.Name(), path); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and init never replaces it: edit it, or move it away first", path)
	}
	return err
}
