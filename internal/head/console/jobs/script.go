package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
)

var (
	// heading is the part of a script in which sbatch looks for options.
	heading    = regexp.MustCompile(`\A(?:[ \t]*(?:#.*)?(?:\n|\z))*`)
	optionLine = regexp.MustCompile(`(?m)^#SBATCH.*\n?`)
	waitLine   = regexp.MustCompile(`(?m)^#SBATCH[^#\n]*[ \t](--wait|-W)(\s|$)`)
	// The form's memory and GPUs would clash with these, rather than take their place.
	otherMemory = regexp.MustCompile(`[ \t]--mem-per-[cg]pu[= \t]+\S+`)
	otherGPUs   = regexp.MustCompile(`[ \t](--gpus(-per-\w+)?[= \t]+|-G[ \t]*)\S+`)
)

// giveWay takes out of a script the options that the form overrides under another name.
func giveWay(script string, form config.Needs) string {
	top := heading.FindString(script)
	return optionLine.ReplaceAllStringFunc(top, func(line string) string {
		if form.Memory != "" {
			line = otherMemory.ReplaceAllString(line, "")
		}
		if form.Gpus > 0 {
			line = otherGPUs.ReplaceAllString(line, "")
		}
		return line
	}) + script[len(top):]
}

// draftScript has sbatch run in the script's folder, as its owner would.
func (c *clerk) draftScript(d *draft, path string) error {
	place, err := files.Resolve(c.Desk, path)
	if err != nil {
		return err
	}
	text, err := files.Read(place)
	if err != nil {
		return err
	}
	d.File, d.Folder = place, filepath.Dir(place)
	// sbatch refuses a file as Windows saves it, and takes one with CR alone for a single line.
	lineEnd := "\r\n"
	if !bytes.Contains(text, []byte("\n")) {
		lineEnd = "\r"
	}
	script := giveWay(strings.ReplaceAll(strings.TrimPrefix(string(text), "\ufeff"), lineEnd, "\n"), d.needs)
	switch {
	case !strings.HasPrefix(script, "#!"):
		return fmt.Errorf("%s is not a job's script, whose first line is such as #!/bin/bash", files.Spell(filepath.Base(place)))
	case waitLine.MatchString(heading.FindString(script)):
		return errors.New("the console cannot wait for a job's end; take --wait out of the script")
	case script != string(text):
		return d.write(filepath.Base(place), script)
	}
	return nil
}

// write makes a file for sbatch, which takes arguments only with one.
func (d *draft) write(name, script string) (err error) {
	if d.scratch, err = os.MkdirTemp("", "huddle-job-"); err != nil {
		return err
	}
	d.File = filepath.Join(d.scratch, name)
	return os.WriteFile(d.File, []byte(script), 0o600)
}
