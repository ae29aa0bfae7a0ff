package send

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A parcel is the files for one folder on the nodes.
type parcel struct {
	here    string            // the working folder, which it mirrors
	sources map[string]string // by their path within the folder
}

// within returns the path that a file has in the folder, and whether it is below here.
func (p *parcel) within(path string) (name string, below bool) {
	if name = filepath.Clean(path); filepath.IsAbs(name) {
		name, _ = filepath.Rel(p.here, name)
	}
	if filepath.IsLocal(name) {
		return name, true
	}
	return filepath.Base(filepath.Join(p.here, name)), false
}

// add returns what the ranks must call the file.
func (p *parcel) add(path string) (string, error) {
	source, err := filepath.EvalSymlinks(path)
	if err == nil && !filepath.IsAbs(source) {
		source, err = filepath.EvalSymlinks(p.here + "/" + source)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	name, below := p.within(path)
	if other, taken := p.sources[name]; taken && other != source {
		return "", fmt.Errorf("%s and %s would both be sent as %s", other, source, name)
	}
	if p.sources[name] = source; below && !filepath.IsAbs(path) && !slices.Contains(strings.Split(path, "/"), "..") {
		return path, nil
	}
	return "./" + name, nil
}

// addProgram leaves a bare name as it is, so that a node prefers one on its own PATH.
func (p *parcel) addProgram(name string) (string, error) {
	if strings.Contains(name, "/") {
		return p.add(name)
	}
	path, err := exec.LookPath(name)
	if isFile(name) {
		path = name
	} else if err != nil {
		return name, nil //nolint:nilerr // the nodes may have it
	}
	_, err = p.add(path)
	return name, err
}

// addArgument adds the file that an argument names, whole or after its first "=".
// An absolute path elsewhere means the node's own file, unless it is among the inputs.
func (p *parcel) addArgument(argument string, inputs []string) (string, error) {
	_, value, _ := strings.Cut(argument, "=")
	for _, path := range []string{argument, value} {
		_, below := p.within(path)
		isInput := path != "" && slices.ContainsFunc(inputs, func(input string) bool { return filepath.Clean(input) == filepath.Clean(path) })
		if isInput || isFile(path) && (below || !filepath.IsAbs(path)) {
			sent, err := p.add(path)
			return strings.TrimSuffix(argument, path) + sent, err
		}
	}
	return argument, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
