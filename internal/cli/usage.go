package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Equip gives a program what both have: --version, and errors of usage that say what to do.
func Equip(root *cobra.Command) *cobra.Command {
	root.Version = describeBuild()
	root.Flags().Bool("version", false, "print the version, and what it was built from") // cobra's own would take -v
	root.SilenceUsage, root.SilenceErrors = true, true
	root.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	root.SetFlagErrorFunc(explainFlag)
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	eachCommand(root, func(cmd *cobra.Command) {
		switch {
		case cmd.HasSubCommands():
			cmd.Args = refuseUnknownCommand
			if !cmd.Runnable() {
				cmd.RunE = askForCommand
			}
		case cmd.Name() == "help":
			cmd.Args = func(_ *cobra.Command, words []string) error {
				topic, rest, _ := root.Find(words) // it fails only for a command without Args
				return refuseUnknownCommand(topic, rest)
			}
		case cmd.Args != nil:
			cmd.Args = explainCount(cmd.Args)
		}
	})
	return root
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, below := range cmd.Commands() {
		eachCommand(below, visit)
	}
}

func askForCommand(group *cobra.Command, _ []string) error {
	var names []string
	for _, cmd := range group.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return fmt.Errorf("say what to do: %s %s", group.CommandPath(), strings.Join(names, "|"))
}

func refuseUnknownCommand(group *cobra.Command, words []string) error {
	if len(words) == 0 || !group.HasSubCommands() {
		return nil
	}
	group.SuggestionsMinimumDistance = 2
	if near := group.SuggestionsFor(words[0]); len(near) > 0 && len(near) <= 3 {
		return fmt.Errorf("unknown command %.80q; did you mean %s?", words[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown command %.80q; %s --help lists them", words[0], group.CommandPath())
}

func explainFlag(cmd *cobra.Command, err error) error {
	// The flags of a mistyped command are unknown too, but are not the mistake.
	if unknown := refuseUnknownCommand(cmd, cmd.Flags().Args()); unknown != nil {
		return unknown
	}
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	dashes := "--"
	if unknown.GetSpecifiedShortnames() != "" {
		dashes = "-"
	}
	return fmt.Errorf("unknown flag %.80q; %s --help lists them", dashes+unknown.GetSpecifiedName(), cmd.CommandPath())
}

// explainCount rewords the complaints of cobra's checks, which have no types, and keeps a command's own.
func explainCount(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, words []string) error {
		err := check(cmd, words)
		switch {
		case err == nil:
			return nil
		case strings.HasPrefix(err.Error(), "unknown command") && cmd.Flag("nodes") != nil:
			return fmt.Errorf("unexpected argument %.80q; name nodes with -w SET", words[0])
		case strings.HasPrefix(err.Error(), "unknown command"):
			return fmt.Errorf("unexpected argument %.80q; %s takes none", words[0], cmd.CommandPath())
		case strings.Contains(err.Error(), " arg(s)"):
			return fmt.Errorf("wrong number of arguments; usage: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return err
	}
}
