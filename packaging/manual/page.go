package main

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A roff is a man page that is being written.
type roff struct{ bytes.Buffer }

// escape keeps roff from reading text as requests, and from making it typographic, which a shell would refuse.
var escape = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "^", `\(ha`, "~", `\(ti`).Replace

// tableRow matches a line of help in two columns, either of which may be empty.
var tableRow = regexp.MustCompile(`^ {0,6}(\S.*?)  +(\S.*)$|^  (\S.*)$|^ {3,}(\S.*)$`)

func (r *roff) request(line string) { r.WriteString(line + "\n") }
func (r *roff) text(line string)    { r.request(`\&` + escape(line)) }
func (r *roff) term(term string)    { r.request(".TP\n" + `\fB` + escape(term) + `\fR`) }

func (r *roff) help(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		switch row := tableRow.FindStringSubmatch(line); {
		case line == "":
			r.request(".PP")
		case row == nil:
			r.text(line)
		default:
			if term := row[1] + row[3]; term != "" {
				r.term(term)
			}
			if meaning := row[2] + row[4]; meaning != "" {
				r.text(meaning)
			}
		}
	}
}

// flags takes each flag's line from pflag, which knows when a default is worth showing.
func (r *roff) flags(set *pflag.FlagSet) {
	set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			alone := pflag.NewFlagSet("", pflag.ContinueOnError)
			alone.AddFlag(flag)
			r.help(strings.TrimSuffix(alone.FlagUsages(), "\n"))
		}
	})
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func visible(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(below *cobra.Command) bool { return !below.IsAvailableCommand() })
}

func page(cmd *cobra.Command, section string) []byte {
	var r roff
	cmd.InitDefaultHelpFlag()
	r.request(fmt.Sprintf(".TH %s %s \"\" Huddle \"Huddle manual\"\n.nh\n.ad l", strings.ToUpper(pageName(cmd)), section))
	r.request(".SH NAME\n" + escape(pageName(cmd)+" - "+cmd.Short))
	r.request(".SH SYNOPSIS")
	if cmd.HasAvailableSubCommands() {
		r.text(cmd.CommandPath() + " COMMAND")
	} else {
		r.text(cmd.UseLine())
	}
	r.request(".SH DESCRIPTION")
	r.help(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")))
	if cmd.HasAvailableSubCommands() {
		r.request(".SH COMMANDS")
		for _, below := range visible(cmd) {
			r.request(fmt.Sprintf(".TP\n.BR %s (%s)", escape(pageName(below)), section))
			r.text(below.Short)
		}
	}
	r.request(".SH OPTIONS")
	r.flags(cmd.LocalFlags())
	r.flags(cmd.InheritedFlags())
	if cmd.HasExample() {
		r.request(".SH EXAMPLES\n.nf")
		for line := range strings.SplitSeq(cmd.Example, "\n") {
			r.text(strings.TrimPrefix(line, "  "))
		}
		r.request(".fi")
	}
	r.request(`.SH "SEE ALSO"`)
	if cmd.HasParent() {
		r.request(fmt.Sprintf(".BR %s (%s)\n.PP", escape(pageName(cmd.Parent())), section))
	}
	r.text("The whole manual begins at /usr/share/doc/huddle/README.md.")
	return r.Bytes()
}
