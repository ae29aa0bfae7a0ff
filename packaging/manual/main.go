// Manual writes a program's man pages and completion scripts from its own commands:
//
//	manual huddle|huddle-head SHARE-FOLDER
//
// cobra's generator is not used, since it reads the help as Markdown, which loses the
// tables and the likes of <stdout> and *.csv, and drops the names of the flags' values.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/cli/headcli"
)

var programs = map[string]struct {
	commands func(*cli.App) *cobra.Command
	section  string
}{"huddle": {cli.Program, "1"}, "huddle-head": {headcli.Program, "8"}}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 || programs[os.Args[1]].commands == nil {
		log.Fatal("usage: manual huddle|huddle-head SHARE-FOLDER")
	}
	os.Clearenv() // some defaults come from variables, and the builder's are not the reader's
	program, share := programs[os.Args[1]], os.Args[2]
	root := program.commands(&cli.App{})
	if err := errors.Join(writePages(root, program.section, share), writeCompletions(root, share)); err != nil {
		log.Fatal(err)
	}
}

func writePages(cmd *cobra.Command, section, share string) error {
	path, err := prepare(share, "man/man"+section, pageName(cmd)+"."+section)
	err = errors.Join(err, os.WriteFile(path, page(cmd, section), 0o644))
	for _, below := range visible(cmd) {
		err = errors.Join(err, writePages(below, section, share))
	}
	return err
}

func writeCompletions(root *cobra.Command, share string) error {
	bash, bashErr := prepare(share, "bash-completion/completions", root.Name())
	zsh, zshErr := prepare(share, "zsh/site-functions", "_"+root.Name())
	fish, fishErr := prepare(share, "fish/vendor_completions.d", root.Name()+".fish")
	return errors.Join(bashErr, zshErr, fishErr,
		root.GenBashCompletionFileV2(bash, true), root.GenZshCompletionFile(zsh), root.GenFishCompletionFile(fish, true))
}

// prepare makes a file's folder, and returns its path.
func prepare(share, folder, name string) (string, error) {
	return filepath.Join(share, folder, name), os.MkdirAll(filepath.Join(share, folder), 0o755)
}
