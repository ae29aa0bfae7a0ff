package packages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
)

// ErrMinimal is in the error for an image that has no packages.
var ErrMinimal = errors.New("is minimal, and has no package manager")

// Editable returns the current version of an image that has packages.
func Editable(images image.Store, name string) (*image.Version, error) {
	v, err := images.Current(name)
	if err == nil && v.Family == image.Minimal {
		return nil, fmt.Errorf("image %s %w", name, ErrMinimal)
	}
	return v, err
}

// InImage returns the packages of a version.
func InImage(v *image.Version) (List, error) {
	text, err := os.ReadFile(v.Packages())
	return parseList(string(text), ""), err
}

// An Edited is an image that has a change, which its running nodes may now follow. It must be closed.
type Edited struct {
	Version *image.Version
	Difference
	// Unlisted are packages that were removed and that a rebuild would bring back.
	Unlisted []string

	change    Change
	images    image.Store
	installed List
	shelf     *shelf
}

var errUnchanged = errors.New("the image needs no change")

// EditImage makes a checked change in an image, and notes it in the configuration so that a rebuild keeps it.
func (c Change) EditImage(ctx context.Context, images image.Store, configs applied.Store, name string) (_ *Edited, err error) {
	e := &Edited{change: c, images: images}
	if _, err := Editable(images, name); err != nil {
		return nil, err
	}
	if e.shelf, err = openShelf(ctx, shelfFolder(images.Paths, name)); err != nil {
		return nil, err
	}
	if err := e.make(ctx, configs, name); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close lets others change the image's packages.
func (e *Edited) Close() { e.shelf.dir.Close() }

func (e *Edited) make(ctx context.Context, configs applied.Store, name string) (err error) {
	described, err := configs.Current()
	if err != nil {
		return err
	}
	var listed []string
	if spec := described.Images[name]; spec != nil {
		for _, entry := range spec.Packages {
			listed = append(listed, nameIn(entry))
		}
	}
	note := "package add "
	if e.change.Remove {
		note = "package remove "
	}
	var old *image.Version
	e.Version, err = e.images.Edit(ctx, name, fmt.Sprintf("%.80s", note+strings.Join(e.change.Names, " ")), func(t *image.Tree) (err error) {
		if old, err = e.images.Current(name); err != nil { // which no other can replace now
			return err
		}
		return e.edit(ctx, t, listed)
	})
	switch {
	case errors.Is(err, errUnchanged): // what apt touched is not worth a version
		e.Version = old
	case err != nil:
		return err
	default:
		e.shelf.extend(old.Number, e.Version.Number)
	}
	if err := errors.Join(e.shelf.keepOnly(e.installed), e.record(configs, name)); err != nil {
		return fmt.Errorf("version %d has the change, but the nodes do not, and cluster.yaml may not; run this again: %w", e.Version.Number, err)
	}
	return nil
}

func (e *Edited) edit(ctx context.Context, t *image.Tree, listed []string) error {
	work := newWork()
	run := func(step string, args ...string) (string, error) {
		var answer, printed strings.Builder
		cmd := t.Command(ctx, "sh")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(script(work, nil, step, args...)), &answer, &printed
		if e.images.Output != nil {
			cmd.Stderr = io.MultiWriter(&printed, e.images.Output)
		}
		if err := cmd.Run(); err != nil {
			return "", cause(printed.String(), work, err.Error())
		}
		return answer.String(), nil
	}
	text, err := run("installed")
	before, files := parseList(text, "package "), ""
	present, listed := before.among(e.change.Names), before.among(listed)
	switch {
	case err != nil:
	case !e.change.Remove:
		files, err = run("add_and_keep", e.change.Names...)
	case len(present) > 0:
		if len(listed) > 0 {
			_, err = run("want", listed...)
		}
		if err == nil {
			_, err = run("purge", present...)
		}
	}
	if err == nil {
		text, err = run("installed")
	}
	if err != nil {
		return err
	}
	e.installed = parseList(text, "package ")
	e.Difference = difference(before, e.installed)
	if err := e.judge(before); err != nil {
		return err
	}
	if err := e.keep(t, files); err != nil {
		return err
	}
	_, err = run("clean")
	return err
}

// judge may still refuse the change, since it was made in a copy.
func (e *Edited) judge(before List) error {
	for _, p := range e.Removed {
		if vital.MatchString(p.Name) {
			return errNeeded(p.Name)
		}
	}
	if before.hasKernel() && !e.installed.hasKernel() {
		return errNeeded("the kernel")
	}
	for _, name := range e.change.Names {
		if !e.change.Remove && !e.installed.holds(name) {
			return fmt.Errorf("%s only stands for another package: name that one", name)
		}
	}
	if len(e.Added)+len(e.Removed) == 0 {
		return errUnchanged
	}
	return nil
}

// keep shelves the files that add_and_keep described.
func (e *Edited) keep(t *image.Tree, described string) error {
	for line := range strings.Lines(described) {
		f := strings.Fields(line)
		if len(f) != 5 || f[0] != "file" {
			continue
		}
		content, err := t.Open(strings.TrimPrefix(f[4], "/"))
		if err != nil {
			return err
		}
		size, _ := strconv.ParseInt(f[3], 10, 64)
		err = e.shelf.add(e.change.Names, file{Package{f[1], f[2]}, path.Base(f[4]), size}, content)
		if content.Close(); err != nil {
			return err
		}
	}
	return e.shelf.save()
}

// nameIn takes the version, release or architecture off an entry of cluster.yaml.
func nameIn(entry string) string { return entry[:strings.IndexAny(entry+"=", "=/:")] }

func (e *Edited) record(configs applied.Store, name string) error {
	_, err := configs.Edit(func(c *config.Cluster) ([]config.Edit, error) {
		edits, unlisted := e.change.Edits(c, name)
		for _, name := range unlisted {
			if e.Removed.holds(name) {
				e.Unlisted = append(e.Unlisted, name)
			}
		}
		return edits, nil
	})
	return err
}

// Edits returns what EditImage writes in the configuration, and the packages to be removed that it does not list.
func (c Change) Edits(described *config.Cluster, image string) (edits []config.Edit, unlisted []string) {
	spec := described.Images[image]
	if spec == nil {
		return nil, nil
	}
	edit := config.Edit{Path: []string{"images", image, "packages"}}
	for _, wanted := range c.Names {
		listed := slices.DeleteFunc(slices.Clone(spec.Packages), func(entry string) bool { return nameIn(entry) != wanted })
		switch {
		case !c.Remove && len(listed) == 0:
			edit.Add = append(edit.Add, wanted)
		case c.Remove && len(listed) == 0:
			unlisted = append(unlisted, wanted)
		case c.Remove:
			edit.Remove = append(edit.Remove, listed...)
		}
	}
	if len(edit.Add)+len(edit.Remove) == 0 {
		return nil, unlisted
	}
	return []config.Edit{edit}, unlisted
}
