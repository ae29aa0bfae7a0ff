package headcli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/nodeset"
)

func (a *app) alarmCommand() *cobra.Command {
	cmd := group("alarm", "List, silence and test alarms",
		a.alarmListCommand(), a.silenceCommand(), a.unsilenceCommand(), a.dismissCommand(), a.alarmTestCommand())
	cmd.Example = `  huddle-head alarm list --all
  huddle-head alarm silence 'n[01-32]' --for 4h --reason 'new switch'
  huddle-head alarm test node-down`
	return cmd
}

func (a *app) alarmListCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the alarms that fire, the silences, and actions that have failed",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.store().Current(); err != nil {
				return err // a wrong --dir must not pass for a healthy cluster
			}
			r, err := alarm.List(cmd.Context(), a.paths(), all)
			if err != nil {
				return err
			}
			if a.JSON() {
				a.alarmsJSON(r)
			} else {
				a.alarmsTable(r)
			}
			if !r.Serving {
				a.Console().Err.Printf("%v: no alarm can fire or resolve, and this is only what it last saw", control.ErrNotServing)
			}
			return nil
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also show the alarms that have ended")
	a.AddJSON(cmd, "print a JSON object for each alarm, silence and failure")
	return cmd
}

func (a *app) alarmsJSON(r alarm.Report) {
	for _, each := range r.Alarms {
		a.printJSON(struct {
			alarm.Alarm
			Serving bool `json:"serving"`
		}{each, r.Serving})
	}
	for _, s := range r.Silences {
		a.printSilence(s, "")
	}
	for _, f := range r.Failures {
		a.printJSON(map[string]alarm.Failure{"failure": f})
	}
}

func (a *app) alarmsTable(r alarm.Report) {
	out := a.Console().Out
	if len(r.Alarms) == 0 {
		out.Printf("no alarms")
	} else {
		out.PrintTable((&report.Table[alarm.Alarm]{Columns: []report.Column[alarm.Alarm]{
			{Title: "ID", Figure: true, Text: func(each alarm.Alarm) string { return strconv.Itoa(each.ID) }},
			{Title: "RULE", Text: func(each alarm.Alarm) string { return each.Rule }},
			{Title: "STATE", Text: func(each alarm.Alarm) string { return string(each.State) }},
			{Title: "AGE", Figure: true, Text: func(each alarm.Alarm) string { return age(each.Since) }},
			{Title: "NODES", Text: func(each alarm.Alarm) string { return each.Nodes }},
			{Title: "NOTE", Text: alarmNote},
		}}).Lines(r.Alarms), false)
	}
	for _, s := range r.Silences {
		a.printSilence(s, silencedUntil(s))
	}
	for _, f := range r.Failures {
		out.Printf("%s (%s ago)", report.Plain(f.String()), age(f.Time))
	}
}

func alarmNote(a alarm.Alarm) string {
	var notes []string
	if !a.Ended.IsZero() {
		notes = append(notes, "ended "+age(a.Ended)+" ago")
	}
	return strings.Join(append(notes, a.Notes()...), "; ")
}

func silencedUntil(s quiet.Silence) string {
	text := "silenced until " + s.Until.Local().Format(time.DateTime)
	if s.Reason != "" {
		text += ": " + report.Plain(report.OneLine(s.Reason))
	}
	return text
}

func (a *app) printSilence(s quiet.Silence, outcome string) {
	if a.JSON() {
		a.printJSON(map[string]quiet.Silence{"silence": s})
	} else {
		a.Console().Out.Printf("%s: %s %s", s.Nodes, cmp.Or(s.Rule, "every rule"), outcome)
	}
}

// onNodes makes a command that takes nodes, and perhaps one rule.
func (a *app) onNodes(name, short string, run func(ctx context.Context, nodes nodeset.Set, rule string) error) *cobra.Command {
	var which selection
	var rule string
	cmd := &cobra.Command{Use: name + " [SET...]", Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		c, err := a.store().Current()
		if err != nil {
			return err
		}
		nodes, err := which.named(c, args)
		if err == nil && cmd.Flags().Changed("rule") {
			_, err = c.Rule(rule)
		}
		if err != nil {
			return err
		}
		var set nodeset.Builder
		for _, n := range nodes {
			set.Add(n.Name)
		}
		return run(cmd.Context(), set.Set(), rule)
	}}
	which.addTo(cmd)
	cmd.Flags().StringVar(&rule, "rule", "", "do so for this `RULE` alone")
	return cmd
}

func (a *app) silenceCommand() *cobra.Command {
	var span, reason string
	cmd := a.onNodes("silence", "Hold back the actions of some nodes' alarms for a time", func(_ context.Context, nodes nodeset.Set, rule string) error {
		length, err := config.ParseSpan(span)
		if err != nil {
			return fmt.Errorf("--for takes a time such as 30m, 4h or 2d, and not %.40q", span)
		}
		s, err := quiet.AddSilence(a.paths(), nodes, rule, length, reason)
		if err == nil {
			a.printSilence(s, silencedUntil(s))
		}
		return err
	})
	cmd.Flags().StringVar(&span, "for", "2h", "end the silence after this `TIME`, such as 30m or 2d")
	cmd.Flags().StringVar(&reason, "reason", "", "show this `TEXT` with the silence")
	a.AddJSON(cmd, "print the silence as a JSON object")
	return cmd
}

func (a *app) unsilenceCommand() *cobra.Command {
	cmd := a.onNodes("unsilence", "End some nodes' silences now", func(_ context.Context, nodes nodeset.Set, rule string) error {
		ended, err := quiet.Unsilence(a.paths(), nodes, rule)
		if err != nil {
			return err
		}
		for _, s := range ended {
			a.printSilence(s, "unsilenced")
		}
		return nil
	})
	a.AddJSON(cmd, "print a JSON object for each silence that ends")
	return cmd
}

func (a *app) dismissCommand() *cobra.Command {
	return a.onNodes("dismiss", "Withdraw alarms that cannot resolve, since their data is gone", func(ctx context.Context, nodes nodeset.Set, rule string) error {
		return alarm.Dismiss(ctx, a.paths(), nodes, rule)
	})
}

func (a *app) alarmTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test RULE",
		Short: "Send a test through a rule's command, webhook and mail",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.store().Current()
			if err != nil {
				return err
			}
			a.CatchSignals()
			var failed error
			err = alarm.Test(cmd.Context(), a.paths(), c, args[0], func(o alarm.Outcome) error {
				text := "ok"
				if o.Error != "" {
					text, failed = "failed: "+o.Error, cli.QuietExit(cli.ExitFailed)
				}
				if a.JSON() {
					a.printJSON(o)
				} else {
					a.Console().Out.Printf("%s: %s", o.Action, text)
				}
				return nil
			})
			return cmp.Or(err, failed)
		},
	}
	a.AddJSON(cmd, "print a JSON object for each action")
	return cmd
}
