package headcli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
)

// imageFlags are those of the commands that change an image.
type imageFlags struct {
	*app
	verbose bool
}

func (a *app) imageCommand() *cobra.Command {
	f := &imageFlags{app: a}
	return group("image", "Build, import, edit and roll back the nodes' system images",
		f.buildCommand(), f.importCommand(), f.listCommand(), f.shellCommand(), f.rollbackCommand(), f.removeCommand())
}

func (f *imageFlags) store() image.Store {
	s := image.Store{Paths: f.paths()}
	if !f.JSON() {
		s.Say = func(step string) { f.Console().Err.Printf("%s", report.OneLine(step)) }
	}
	if f.verbose {
		s.Output = os.Stderr
	}
	return s
}

func (f *imageFlags) addMakeFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "show all that the tools print")
	f.AddJSON(cmd, "print each image's current version as a JSON object")
}

func (f *imageFlags) buildCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "build [NAME...]", Short: "Build the images that cluster.yaml describes, or some of them"}
	f.addYes(cmd, "leave out changes made by hand without asking")
	f.addMakeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		f.CatchSignals()
		c, err := config.Load(f.paths().Config)
		if err != nil {
			return err
		}
		described := slices.Sorted(maps.Keys(c.Images))
		if len(described) == 0 {
			return fmt.Errorf("%s describes no images", f.paths().Config)
		} else if len(names) == 0 {
			names = described
		}
		for _, name := range names {
			if c.Images[name] == nil {
				return fmt.Errorf("%s describes no image %q, only %s", f.paths().Config, name, strings.Join(described, ", "))
			}
			if err := f.mayReplace(cmd.Context(), name); err != nil {
				return err
			}
		}
		var failure error
		for _, name := range names { // one that fails does not hold up the others
			err := f.change(name, func(s image.Store) (*image.Version, error) { return s.Build(cmd.Context(), c.Images[name]) })
			if cmd.Context().Err() != nil {
				return err
			} else if err != nil {
				failure = f.failed(name, err)
			}
		}
		return failure
	}
	return cmd
}

func (f *imageFlags) importCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import NAME SOURCE", Args: cobra.ExactArgs(2),
		Short: "Make an image of a folder, a tar archive or a container image"}
	var spec config.Image
	cmd.Flags().StringVar(&spec.Arch, "arch", "", "take the container image for this `ARCH`, amd64 or arm64")
	cmd.Flags().StringVar(&spec.Kernel, "kernel", "", "install this `PACKAGE` as the kernel")
	cmd.Flags().StringSliceVar(&spec.Packages, "packages", nil, "install these `PACKAGES` too")
	f.addMakeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.CatchSignals()
		spec.Name, spec.From = args[0], args[1]
		if spec.From == "" {
			return errors.New("the source is empty: name a folder, an archive or a container image")
		}
		return f.change(spec.Name, func(s image.Store) (*image.Version, error) { return s.Import(cmd.Context(), &spec) })
	}
	return cmd
}

// mayReplace asks before changes that were made by hand are left behind.
func (f *imageFlags) mayReplace(ctx context.Context, name string) error {
	if v, _ := f.store().Current(name); v != nil && v.ByHand {
		return f.askFirst(ctx, fmt.Sprintf("Version %d of %s has changes from image shell or image import, which a build leaves out. Go ahead?", v.Number, name))
	}
	return nil
}

// change does something to an image, and says what nodes boot now.
func (f *imageFlags) change(name string, do func(image.Store) (*image.Version, error)) error {
	old, _ := f.store().Current(name)
	v, err := do(f.store())
	switch {
	case err != nil:
		return err
	case f.JSON():
		f.printJSON(imageRow{Version: v, Current: true})
	case old != nil && old.Number == v.Number:
		f.Console().Err.Printf("%s: nothing changed; version %d stays current", name, v.Number)
	case old != nil:
		f.Console().Err.Printf("%s: version %d (%s) is current; running nodes get it when they reboot", name, v.Number, mebibytes(v.Size))
	default:
		f.Console().Err.Printf("%s: version %d (%s) is current", name, v.Number, mebibytes(v.Size))
	}
	return nil
}

// failed reports work that began and went wrong, which is not bad usage.
func (f *imageFlags) failed(name string, err error) error {
	if f.JSON() {
		f.Console().Err.PrintJSON(map[string]string{"image": name, "error": err.Error()})
	} else {
		f.Console().Err.Printf("%s: %s", name, report.OneLine(err.Error()))
	}
	return cli.QuietExit(cli.ExitFailed)
}

func (f *imageFlags) shellCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "shell NAME [-- COMMAND...]", Args: cobra.MinimumNArgs(1),
		Short: "Run a shell or a command in an image, and keep its changes if it succeeds"}
	f.AddJSON(cmd, "print the current version as a JSON object at the end")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 { // in a shell, an interrupt is for what that runs
			f.CatchSignals()
		}
		err := f.change(args[0], func(s image.Store) (*image.Version, error) { return s.Shell(cmd.Context(), args[0], args[1:]) })
		if exit, ran := errors.AsType[*exec.ExitError](err); ran && cmd.Context().Err() == nil {
			return f.failed(args[0], fmt.Errorf("%w; nothing was kept", exit))
		}
		return err
	}
	return cmd
}

// versionArgument returns the number after the name, or 0 if there is none.
func versionArgument(args []string) (int, error) {
	if len(args) < 2 {
		return 0, nil
	}
	number, err := strconv.Atoi(args[1])
	if err != nil || number < 1 {
		return 0, fmt.Errorf("%.40q is not a version: see huddle-head image list", args[1])
	}
	return number, nil
}

func (f *imageFlags) rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rollback NAME [VERSION]", Args: cobra.RangeArgs(1, 2),
		Short: "Make the version before the current one, or any other, current"}
	f.AddJSON(cmd, "print the current version as a JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		number, err := versionArgument(args)
		if err != nil {
			return err
		}
		return f.change(args[0], func(s image.Store) (*image.Version, error) { return s.Rollback(cmd.Context(), args[0], number) })
	}
	return cmd
}

func (f *imageFlags) removeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME [VERSION]", Short: "Delete an image, or one old version of it", Args: cobra.RangeArgs(1, 2)}
	f.addYes(cmd, "delete a whole image without asking")
	force := cmd.Flags().Bool("force", false, "delete even what nodes booted from")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		number, err := versionArgument(args)
		if err == nil {
			_, err = f.store().Current(args[0])
		}
		if err == nil && number == 0 {
			err = f.askFirst(cmd.Context(), "This deletes every version of "+args[0]+". Go ahead?")
		}
		if err != nil {
			return err
		}
		return f.store().Remove(cmd.Context(), args[0], number, *force)
	}
	return cmd
}

type imageRow struct {
	*image.Version
	Current bool `json:"current"`
	// Nodes last booted from it.
	Nodes string `json:"nodes,omitempty"`
}

func mebibytes(size int64) string { return fmt.Sprint((size+1<<20-1)>>20, " MiB") }

var imageTable = report.Table[imageRow]{Columns: []report.Column[imageRow]{
	{Title: "IMAGE", Text: func(r imageRow) string { return r.Image }},
	{Title: "VERSION", Text: func(r imageRow) string {
		if r.Current {
			return fmt.Sprint(r.Number, " current")
		}
		return fmt.Sprint(r.Number)
	}},
	{Title: "SYSTEM", Text: func(r imageRow) string { return string(r.Family) + "/" + r.Arch }},
	{Title: "KERNEL", Text: func(r imageRow) string { return r.Release }},
	{Title: "SIZE", Figure: true, Text: func(r imageRow) string { return mebibytes(r.Size) }},
	{Title: "MADE", Text: func(r imageRow) string { return r.Made.Local().Format("2006-01-02 15:04") }},
	{Title: "NODES", Text: func(r imageRow) string { return r.Nodes }},
	{Title: "NOTE", Text: func(r imageRow) string { return r.Note }},
}}

func (f *imageFlags) listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list [NAME...]", Short: "Show the images' versions, and which nodes booted from each"}
	f.AddJSON(cmd, "print a JSON object for each version")
	cmd.RunE = func(_ *cobra.Command, names []string) error {
		store := f.store()
		for _, name := range names {
			if _, err := store.Current(name); err != nil {
				return err
			}
		}
		versions, err := store.List()
		if err != nil {
			return err
		}
		var rows []imageRow
		for _, v := range versions {
			if len(names) == 0 || slices.Contains(names, v.Image) {
				booted, err := store.Booted(v.Image)
				if err != nil {
					return err
				}
				rows = append(rows, imageRow{v, v.IsCurrent(), booted[v.Number]})
			}
		}
		switch {
		case f.JSON():
			for _, row := range rows {
				f.printJSON(row)
			}
		case len(rows) == 0:
			f.Console().Err.Printf("there are no images yet: run huddle-head image build")
		default:
			f.Console().Out.PrintTable(imageTable.Lines(rows), false)
		}
		return nil
	}
	return cmd
}
