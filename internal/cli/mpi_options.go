package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/cores"
)

// An mpiOption has names that may each be written with one dash or two.
type mpiOption struct {
	names, values string
	usage         string // empty if it is only there for other launchers' scripts
	set           func(m *mpiLine, values []string) error
}

func mpiOptions() []mpiOption {
	type line = *mpiLine
	flag := func(set func(line)) func(line, []string) error {
		return func(m line, _ []string) error { set(m); return nil }
	}
	return []mpiOption{
		{"-n -np -c", "N", "start N ranks of this program (default one a slot)", func(m line, v []string) error {
			return setOnce(&m.program().count, v[0])
		}},
		{"-ppn -N --npernode -perhost", "N", "put N ranks on each node", func(m line, v []string) error {
			return setOnce(&m.placing.PerNode, v[0])
		}},
		{"-hosts -host -H", "LIST", "run on these hosts, such as n1:4,n2:4, where :N counts slots", func(m line, v []string) error {
			m.program().hosts, m.options.Hosts = append(m.program().hosts, v[0]), append(m.options.Hosts, v[0])
			return new(word).Set(strings.TrimSpace(v[0]))
		}},
		{"-f --hostfile -machinefile", "FILE", "run on the hosts in this file", func(m line, v []string) error {
			switch {
			case len(m.programs) == 1:
				m.options.Hostfiles = append(m.options.Hostfiles, v[0])
			case !slices.Contains(m.options.Hostfiles, v[0]):
				return errors.New("a host file is for all programs, and goes before the first; each can have its own -hosts")
			}
			return nil
		}},
		{"--oversubscribe", "", "allow more ranks than slots", flag(func(m line) { m.placing.Oversubscribe = true })},
		{"--map-by", "WHAT", "deal ranks by slot, node, hwthread, core, socket or numa; also ppr:N:WHAT, :pe=N", func(m line, v []string) error {
			return m.mapBy(v[0])
		}},
		{"--bind-to", "WHAT", "bind ranks to none (the default), hwthread, core, socket or numa", func(m line, v []string) error {
			return m.bindTo(v[0])
		}},
		{"-genv", "NAME VALUE", "set a variable for all programs", func(m line, v []string) error {
			return setVariable(&m.env, v[0], v[1])
		}},
		{"-env", "NAME VALUE", "set a variable for this program", func(m line, v []string) error {
			return setVariable(&m.program().Env, v[0], v[1])
		}},
		{"-x", "NAME[=VALUE]", "pass on a variable, or set it, for all programs", func(m line, v []string) error {
			return m.export(v[0])
		}},
		{"-genvlist", "NAMES", "pass on only these variables, with commas between", func(m line, v []string) error {
			return m.exportOnly(v[0])
		}},
		{"-genvnone", "", "pass on no variables but those named", flag(func(m line) { m.onlyNamed = true })},
		{"--mca --gmca", "NAME VALUE", "set a parameter of Open MPI", func(m line, v []string) error {
			return errors.Join(checkVariable(v[0]), setVariable(&m.env, "OMPI_MCA_"+v[0], v[1]))
		}},
		{"-wdir -wd", "FOLDER", "start this program there (default the working folder)", func(m line, v []string) error {
			return (*word)(&m.program().Folder).Set(v[0])
		}},
		{"-l -prepend-rank", "", "put [RANK] before each line", flag(func(m line) { m.label = report.RankLabel })},
		{"--tag-output", "", "put [1,RANK]<stdout>: before each line", flag(func(m line) { m.label = report.RankTag })},
		{"--timeout", "TIME", "end the job after this time", func(m line, v []string) error {
			return (*duration)(&m.timeout).Set(v[0])
		}},
		{"--send", "", "first copy the program, and the files that its arguments name, to the nodes", flag(func(m line) { m.send = true })},
		{"--input", "PATH", "send this file or folder too; it implies --send", func(m line, v []string) error {
			m.send, m.inputs = true, append(m.inputs, v[0])
			return new(word).Set(v[0])
		}},
		{"-envlist", "NAMES", "", func(m line, v []string) error {
			m.forOne = "-envlist"
			return m.exportOnly(v[0])
		}},
		{"-envnone", "", "", flag(func(m line) { m.onlyNamed, m.forOne = true, "-envnone" })},
		{"--pernode", "", "", func(m line, _ []string) error { return setOnce(&m.placing.PerNode, "1") }},
		{"--npersocket", "N", "", func(m line, v []string) error { return m.mapBy("ppr:" + v[0] + ":socket") }},
		{"--bynode", "", "", func(m line, _ []string) error { return m.mapBy("node") }},
		{"--use-hwthread-cpus", "", "", flag(func(m line) { m.byThreads = true })},
		{"--allow-run-as-root -genvall -envall", "", "", flag(func(line) {})},
	}
}

func mpiUsage() string {
	usage := "Options as in mpiexec, each with one dash or two:"
	for _, option := range mpiOptions() {
		if option.usage != "" {
			usage += fmt.Sprintf("\n  %-36s %s", strings.ReplaceAll(option.names, " ", ", ")+" "+option.values, option.usage)
		}
	}
	return usage
}

func setOnce(setting *int, text string) error {
	before := *setting
	if err := (*count)(setting).Set(text); err != nil {
		return err
	}
	if before != 0 && before != *setting {
		return fmt.Errorf("it was given already, as %d", before)
	}
	return nil
}

func checkVariable(name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, " \t\n") {
		return errors.New("expected a variable's name")
	}
	return nil
}

func setVariable(env *[]string, name, value string) error {
	*env = append(*env, name+"="+value)
	return checkVariable(name)
}

// export leaves out a variable that is not set, as both mpiexecs do.
func (m *mpiLine) export(text string) error {
	name, value, isSet := strings.Cut(text, "=")
	if !isSet {
		value, isSet = os.LookupEnv(name)
	}
	if !isSet {
		return checkVariable(name)
	}
	return setVariable(&m.env, name, value)
}

func (m *mpiLine) exportOnly(names string) (err error) {
	for name := range strings.SplitSeq(names, ",") {
		err = errors.Join(err, m.export(name))
	}
	m.onlyNamed = true
	return err
}

func parseLevel(text string) (level cores.Level, known bool) {
	switch level = cores.Level(text); level {
	case "package":
		return cores.Socket, true
	case cores.HWThread, cores.Core, cores.Socket, cores.NUMA:
		return level, true
	}
	return "", false
}

// bindTo reads LEVEL, Hydra's core:N, and Open MPI's leave to do what is done anyway.
func (m *mpiLine) bindTo(text string) error {
	what, modifiers, _ := strings.Cut(strings.ToLower(text), ":")
	level, known := parseLevel(what)
	if !known && what != string(cores.None) {
		return errors.New("expected none, hwthread, core, socket or numa")
	}
	if m.binding.Bind = level; !known {
		m.binding.Bind = cores.None
	}
	for _, modifier := range splitModifiers(modifiers) {
		switch {
		case modifier == "overload-allowed", modifier == "if-supported":
		case level != cores.Core && level != cores.HWThread || setOnce(&m.binding.Width, modifier) != nil:
			return errors.New("only core and hwthread take a count, as in core:4, and it must agree with pe=N")
		}
	}
	return nil
}

func splitModifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' })
}

// mapBy reads [ppr:N:]WHAT[:MODIFIER...].
func (m *mpiLine) mapBy(text string) error {
	if err := (*word)(&m.mapping).Set(text); err != nil {
		return err
	}
	what, modifiers, _ := strings.Cut(strings.ToLower(text), ":")
	if what == "ppr" {
		parts := append(strings.SplitN(modifiers, ":", 3), "", "")
		if err := setOnce(&m.placing.PerNode, parts[0]); err != nil {
			return err
		}
		if what, modifiers = "slot", parts[2]; parts[1] != "node" {
			if _, known := parseLevel(parts[1]); !known {
				return errors.New("expected ppr:N: and then node, hwthread, core, socket or numa")
			}
			what, m.binding.Run = parts[1], m.placing.PerNode
		}
	}
	level, known := parseLevel(what)
	if !known && what != "slot" && what != "node" && (what != "" || modifiers == "") {
		return errors.New("expected slot, node, hwthread, core, socket, numa or ppr:N:WHAT")
	}
	m.binding.Map, m.placing.ByNode = level, what == "node"
	for _, modifier := range splitModifiers(modifiers) {
		switch width, isWidth := strings.CutPrefix(modifier, "pe="); {
		case isWidth:
			if err := setOnce(&m.binding.Width, width); err != nil {
				return fmt.Errorf("pe: %w", err)
			}
		case modifier == "oversubscribe", modifier == "nooversubscribe":
			m.placing.Oversubscribe = modifier == "oversubscribe"
		default:
			return fmt.Errorf("unknown modifier %.40q; expected pe=N or oversubscribe", modifier)
		}
	}
	return nil
}
