package ranks

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A command is a Program as this node runs it.
type command struct {
	path, folder string
	args, env    []string
	elsewhere    bool
}

// resolve's errors leave out what differs from node to node, so that they fold.
func resolve(plan Plan, program Program) (c command, err error) {
	own := string(program.Folder)
	if c.folder = string(plan.Folder); !filepath.IsAbs(own) && enter(c.folder) != nil {
		c.elsewhere = c.folder != ""
		if c.folder, err = os.Getwd(); err != nil {
			return c, err
		}
	}
	if own != "" {
		c.folder = within(c.folder, own)
		err = failing("cannot work in "+own, enter(c.folder))
	}
	if err == nil {
		variables := environment(os.Environ(), plan.Environment, append([]string{"PWD=" + c.folder}, program.Env...))
		c.args, c.env = program.Args, variables.list()
		err = failing("cannot run "+c.args[0], c.find(variables["PATH"]))
	}
	if err != nil && c.elsewhere {
		err = fmt.Errorf("%w (there is no folder %s there, so the home folder was tried)", err, plan.Folder)
	}
	return c, err
}

func failing(what string, err error) error {
	if path := (*fs.PathError)(nil); errors.As(err, &path) {
		err = path.Err
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", what, err)
	}
	return err
}

// within does not clean the path, since ".." may follow a link.
func within(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(folder, "/") + "/" + path
}

func enter(folder string) error {
	if folder == "" {
		return fs.ErrNotExist
	}
	return unix.Access(folder+"/", unix.X_OK)
}

func (c *command) find(searchPath string) error {
	name := c.args[0]
	if strings.Contains(name, "/") {
		return c.use(within(c.folder, name))
	}
	var refusal error
	for _, folder := range append(filepath.SplitList(searchPath), c.folder) {
		path := within(within(c.folder, folder), name)
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		err := c.use(path)
		if err == nil {
			return nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return cmp.Or(refusal, errors.New("it is neither on PATH nor in the working folder"))
}

// use makes path the program, if it can be run.
func (c *command) use(path string) error {
	if err := runnable(path); err != nil {
		return err
	}
	c.path = path
	file, err := os.Open(path)
	if err != nil {
		return nil //nolint:nilerr // a program need not be readable
	}
	defer file.Close()
	head := make([]byte, 256) // all that the kernel looks at
	n, _ := file.Read(head)
	line, _, _ := bytes.Cut(head[:n], []byte{'\n'})
	if after, isScript := bytes.CutPrefix(line, []byte("#!")); isScript {
		interpreter := cmp.Or(strings.FieldsFunc(string(after), func(r rune) bool { return r == ' ' || r == '\t' })...)
		return failing(fmt.Sprintf("its interpreter %q", interpreter), runnable(within(c.folder, interpreter)))
	}
	if !bytes.Contains(head[:n], []byte{0}) { // as with execvp, plain text is a shell script
		c.path, c.args = "/bin/sh", append([]string{"sh", path}, c.args[1:]...)
	}
	return nil
}

func runnable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a file")
	}
	return unix.Access(path, unix.X_OK)
}
