package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/huddle-hpc/huddle/internal/hosts"
)

// Names returns the groups, or else the nodes, that a shell may offer. It reaches no node.
type Names func(groups bool) []string

// siteNames are those of the site's groups and of the standing tree.
func siteNames(groups bool) []string {
	names := func(set string) []string {
		found, _ := hosts.Read([]string{set}, nil) // a prompt is no place for errors
		return slices.Collect(found.All())
	}
	standing := names("@" + hosts.StandingGroup)
	switch {
	case !groups:
		return append(names("@*"), standing...)
	case len(standing) > 0:
		return append(names("@@"), hosts.StandingGroup)
	}
	return names("@@")
}

// teachCompletion has each flag and argument completed by what its help calls it, such as SET or FILE.
func teachCompletion(root *cobra.Command, names Names) {
	eachCommand(root, func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if value, _ := pflag.UnquoteUsage(flag); value != "" {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, names.completer(value)) // a command's own comes first
			}
		})
		_, arguments, _ := strings.Cut(strings.Replace(cmd.Use, " [flags]", "", 1), " ")
		switch first := strings.Trim(strings.Split(arguments, " ")[0], "[.]"); {
		case cmd.ValidArgsFunction != nil:
		case cmd.DisableFlagParsing:
			cmd.ValidArgsFunction = names.completeMPILine
		case first == "" || first == "SET" || first == "NODE":
			cmd.ValidArgsFunction = names.completer(first)
		}
	})
}

func (names Names) completer(value string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch value {
		case "FILE", "PATH", "PROGRAM":
			return nil, cobra.ShellCompDirectiveDefault
		case "FOLDER":
			return nil, cobra.ShellCompDirectiveFilterDirs
		case "SET", "NODE", "LIST", "GROUP", "ROLE":
			return names.matching(typed, value == "GROUP" || value == "ROLE"), cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

// matching completes the last term of a set.
func (names Names) matching(typed string, groups bool) (words []string) {
	at := strings.LastIndexAny(typed, ",!&@") + 1
	groups = groups || typed[strings.LastIndexAny(typed, ",!&")+1:at] == "@" // and not user@
	for _, name := range names(groups) {
		if strings.HasPrefix(name, typed[at:]) {
			words = append(words, typed[:at]+name)
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// completeMPILine offers mpiexec's options and the values of all. cobra adds the command's own flags.
func (names Names) completeMPILine(cmd *cobra.Command, words []string, typed string) ([]string, cobra.ShellCompDirective) {
	var awaited []string
	inProgram := false
	for _, word := range words {
		switch {
		case len(awaited) == 2 && strings.Contains(word, "="):
			awaited = nil
		case len(awaited) > 0:
			awaited = awaited[1:]
		case inProgram || word == "--" || !strings.HasPrefix(word, "-"):
			inProgram = word != ":"
		case !strings.Contains(word, "="):
			option, _ := findOption(cmd.Flags(), strings.TrimLeft(word, "-"), false)
			awaited = strings.Fields(option.values)
		}
	}
	if len(awaited) > 0 {
		return names.completer(awaited[0])(cmd, nil, typed)
	} else if inProgram || !strings.HasPrefix(typed, "-") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var options []string
	for _, option := range mpiOptions() {
		for name := range strings.FieldsSeq(option.names) {
			if option.usage != "" && strings.HasPrefix(name, typed) {
				options = append(options, cobra.CompletionWithDesc(name, option.usage))
			}
		}
	}
	return options, cobra.ShellCompDirectiveNoFileComp
}
