package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/nodeset"
)

func (a *App) nodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "Fold, expand and count node sets",
		Example: `  huddle nodes fold n1 n2 n3
  huddle nodes expand 'n[01-04]!n03'
  huddle nodes count @compute`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to do: huddle nodes fold|expand|count SET")
		},
	}
	cmd.PersistentFlags().BoolVar(&a.json, "json", false, "print a JSON value")
	cmd.AddCommand(
		a.setCommand("fold", "Print the union of the sets in short form", func(out *bufio.Writer, set nodeset.Set) error {
			return a.writeName(out, set.String())
		}),
		a.setCommand("expand", "Print every name in the sets", a.writeNames),
		a.setCommand("count", "Print how many names the sets hold", func(out *bufio.Writer, set nodeset.Set) error {
			_, err := out.WriteString(strconv.Itoa(set.Len()))
			return err
		}))
	return cmd
}

func (a *App) setCommand(name, short string, write func(*bufio.Writer, nodeset.Set) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " [SET...]",
		Short: short,
		Long:  short + ". With no SET, they are read from stdin.",
		RunE: func(_ *cobra.Command, args []string) error {
			set, err := hosts.Read(args, os.Stdin)
			if err != nil {
				return err
			}
			if set.Len() == 0 && name != "count" {
				return errors.New("the node set is empty")
			}
			a.console.Out.Print(func(out *bufio.Writer) error {
				defer out.WriteByte('\n')
				return write(out, set)
			})
			return nil
		},
	}
}

func (a *App) writeName(out *bufio.Writer, name string) error {
	if a.json {
		quoted, _ := json.Marshal(name)
		name = string(quoted)
	}
	_, err := out.WriteString(name)
	return err
}

func (a *App) writeNames(out *bufio.Writer, set nodeset.Set) error {
	separator, next := " ", ""
	if a.json {
		separator = ","
		out.WriteByte('[')
		defer out.WriteByte(']')
	}
	for name := range set.All() {
		out.WriteString(next)
		if err := a.writeName(out, name); err != nil {
			return err
		}
		next = separator
	}
	return nil
}
