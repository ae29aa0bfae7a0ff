package headcli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/nodeset"
)

// overview is what is shown of several nodes unless gauges are named.
var overview = []string{"cpu_used", "load", "memory_used", "disk_used", "net_received", "net_sent", "temperature", "gpu_used"}

func (a *app) metricsCommand() *cobra.Command {
	var which selection
	var since string
	var points int
	cmd := &cobra.Command{
		Use:   "metrics [SET] [GAUGE...]",
		Short: "Show the nodes' latest values, or chart their history",
		Long:  "Show the nodes' latest values, or chart their history.\n\nThe gauges are " + strings.Join(gauges.List(), ", ") + ".",
		RunE: func(cmd *cobra.Command, args []string) error {
			var sets, names, nodes []string
			for _, arg := range args {
				if _, isGauge := gauges.Find(arg); isGauge {
					names = append(names, arg)
				} else {
					sets = append(sets, arg)
				}
			}
			shown, err := a.shownNodes(&which, sets)
			if err != nil && slices.ContainsFunc(sets, func(s string) bool { return !strings.ContainsAny(s, "@[0123456789") }) {
				return fmt.Errorf("%w\nIf a gauge was meant, choose from %s", err, strings.Join(gauges.List(), ", "))
			} else if err != nil {
				return err
			}
			for _, n := range shown {
				nodes = append(nodes, n.Name)
			}
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), 10*time.Minute, errors.New("huddle-head serve is running, but does not answer"))
			defer cancel()
			switch {
			case cmd.Flags().Changed("since"):
				if len(which.included(sets))+len(which.excluded) == 0 {
					nodes = []string{history.Cluster}
				}
				err = a.showHistory(ctx, nodes, names, since, points)
			case cmd.Flags().Changed("points"):
				err = errors.New("--points needs --since")
			default:
				err = a.showLatest(ctx, nodes, names)
			}
			if errors.Is(err, control.ErrNotServing) {
				return fmt.Errorf("%w: it samples the nodes, and holds their history", err)
			}
			return err
		},
	}
	which.addTo(cmd)
	cmd.Flags().StringVar(&since, "since", "", "chart this much `TIME`, such as 90m, 24h, 7d or 1y: of the nodes named, or else of the whole cluster")
	cmd.Flags().IntVar(&points, "points", 0, "give each series at most `N` points (default 40, or 500 with --json)")
	a.AddJSON(cmd, "print a JSON object for each node, or with --since for each series")
	return cmd
}

func (a *app) showLatest(ctx context.Context, nodes, names []string) error {
	var sampled []monitor.Standing
	notes, missing := map[string][]string{}, false
	if err := monitor.AskLatest(ctx, a.paths(), nodes, func(s monitor.Standing) error {
		if s.Snapshot == nil {
			note := "no sample: " + s.Error
			notes[note], missing = append(notes[note], s.Node), true
		} else {
			s.Gauges = gauges.SetOf(s.Gauges.Append(nil, names...)...)
			sampled = append(sampled, s)
			for _, trouble := range s.Troubles {
				notes[trouble] = append(notes[trouble], s.Node)
			}
		}
		if a.JSON() {
			a.printJSON(s)
		}
		return nil
	}); err != nil {
		return err
	}
	if !a.JSON() {
		if names == nil && len(nodes) > 1 {
			a.printOverview(sampled)
		} else {
			a.printGauges(sampled, names)
		}
		for _, note := range slices.Sorted(maps.Keys(notes)) {
			a.note(nodeset.Of(notes[note]...).String() + ": " + report.Plain(note))
		}
	}
	if missing {
		return cli.QuietExit(cli.ExitUnknown)
	}
	return nil
}

// printOverview gives each node a line.
func (a *app) printOverview(nodes []monitor.Standing) {
	titles, rows := []string{"NODE"}, make([][]string, len(nodes))
	values := make([][]float64, len(nodes))
	for i, s := range nodes {
		rows[i], values[i] = []string{s.Node}, gauges.Summarize(s.Gauges)
	}
	for _, name := range overview {
		if at := gauges.Index(name); slices.ContainsFunc(values, func(node []float64) bool { return !math.IsNaN(node[at]) }) {
			titles = append(titles, strings.ToUpper(name))
			for i := range nodes {
				rows[i] = append(rows[i], inUnit(name, values[i][at]))
			}
		}
	}
	if len(nodes) > 0 {
		a.printCells(rows, titles, titles[1:]...)
	}
}

func (a *app) printGauges(nodes []monitor.Standing, names []string) {
	var rows [][]string
	for _, s := range nodes {
		for _, g := range s.Gauges.Append(nil) {
			rows = append(rows, []string{s.Node, g.Name, inUnit(g.Name, g.Value), g.Item})
		}
	}
	if rows != nil {
		a.printCells(rows, []string{"NODE", "GAUGE", "VALUE", "ITEM"}, "VALUE")
	} else if len(nodes) > 0 {
		a.note("there is no value of " + strings.Join(names, ", "))
	}
}

// printCells sets the columns of figures to the right.
func (a *app) printCells(rows [][]string, titles []string, figures ...string) {
	var table report.Table[[]string]
	for i, title := range titles {
		table.Columns = append(table.Columns, report.Column[[]string]{
			Title: title, Figure: slices.Contains(figures, title), Text: func(row []string) string { return row[i] }})
	}
	table.Columns = append(table.Columns, report.Column[[]string]{Text: func([]string) string { return "" }}) // the last is not aligned
	a.Console().Out.PrintTable(table.Lines(rows), false)
}

func inUnit(gauge string, value float64) string {
	if math.IsNaN(value) {
		return "-"
	}
	switch kind, _ := gauges.Find(gauge); kind.Unit {
	case gauges.ByteRate:
		return report.InUnits(value) + "B/s"
	case gauges.Seconds:
		return age(time.Now().Add(-time.Duration(min(value, 1e9)) * time.Second))
	case gauges.Percent:
		return fmt.Sprintf("%.1f%%", value)
	default:
		return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64) + string(kind.Unit)
	}
}
