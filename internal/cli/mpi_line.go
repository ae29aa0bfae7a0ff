package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/huddle-hpc/huddle/internal/cores"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/internal/job/place"
)

// An mpiLine is a command line in the manner of mpiexec. A command calls addTo, may
// add flags of its own to cmd.Flags, and then calls parse and launch.
type mpiLine struct {
	reachFlags
	programs  []*mpiProgram
	placing   place.Policy
	binding   cores.Policy
	mapping   string   // as given
	byThreads bool     // pe=N counts hardware threads
	env       []string // for all programs
	onlyNamed bool     // pass on no other variables
	forOne    string   // an option that was given, and works only with one program
	label     string   // as in report.Ranks
	timeout   time.Duration
	send      bool
	inputs    []string
}

// An mpiProgram is the part of the line between colons.
type mpiProgram struct {
	mpi.Program
	count int
	hosts []string
}

func (m *mpiLine) addTo(cmd *cobra.Command, a *App) {
	m.reachFlags.addTo(cmd, a)
	m.lasting, m.viaSlurm, m.options.Here = true, true, true
	f := cmd.Flags()
	f.Lookup("exclude").Shorthand, f.Lookup("user").Shorthand = "", ""
	f.Lookup("hostfile").Hidden, f.Lookup("fanout").Hidden = true, true // mpiexec's, and of no use
	f.Lookup("json").Usage = "print one JSON object a rank, and then one for the job"
	cmd.DisableFlagParsing, cmd.DisableFlagsInUseLine = true, true
	cmd.Long += "\n\n" + mpiUsage()
}

// parse reads whole words, so -np is never -n with a p. Its error may be pflag.ErrHelp,
// for which cobra shows the help. Programs may be left empty.
func (m *mpiLine) parse(cmd *cobra.Command, words []string) (err error) {
	for {
		program := &mpiProgram{}
		m.programs = append(m.programs, program)
		for len(words) > 0 && strings.HasPrefix(words[0], "-") {
			if words[0] == "--" {
				words = words[1:]
				break
			}
			if words, err = m.parseOption(cmd.Flags(), words[0], words[1:]); err != nil {
				return err
			}
		}
		end := slices.Index(words, ":")
		if end < 0 {
			program.Args = words
			return nil
		}
		program.Args, words = words[:end], words[end+1:]
	}
}

// program is the one whose options are being read.
func (m *mpiLine) program() *mpiProgram { return m.programs[len(m.programs)-1] }

func (m *mpiLine) parseOption(own *pflag.FlagSet, word string, rest []string) ([]string, error) {
	word, attached, hasAttached := strings.Cut(word, "=")
	name := strings.TrimPrefix(word[1:], "-")
	if name == "h" || name == "help" {
		return nil, pflag.ErrHelp
	}
	option, known := findOption(own, name, hasAttached)
	if !known {
		return nil, fmt.Errorf("unknown option %.80q; --help lists them", word)
	}
	count := len(strings.Fields(option.values))
	if hasAttached {
		if count == 0 {
			return nil, fmt.Errorf("%s takes no value", word)
		}
		rest = append([]string{attached}, rest...)
	}
	if count == 2 && len(rest) > 0 { // NAME=VALUE will do for NAME VALUE
		rest = append(strings.SplitN(rest[0], "=", 2), rest[1:]...)
	}
	if len(rest) < count {
		return nil, fmt.Errorf("%s must be followed by %s", word, option.values)
	}
	if err := option.set(m, rest[:count]); err != nil {
		return nil, fmt.Errorf("%s %.80q: %w", word, strings.Join(rest[:count], " "), err)
	}
	return rest[count:], nil
}

// findOption looks among mpiexec's options first, and then among the command's own.
func findOption(own *pflag.FlagSet, name string, hasValue bool) (option mpiOption, known bool) {
	for _, option := range mpiOptions() {
		if slices.ContainsFunc(strings.Fields(option.names), func(n string) bool { return strings.TrimLeft(n, "-") == name }) {
			return option, true
		}
	}
	own.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || name == "" || name != flag.Name && name != flag.Shorthand {
			return
		}
		known = true
		option.set = func(_ *mpiLine, values []string) error {
			flag.Changed = true
			return flag.Value.Set(append(slices.Clip(values), flag.NoOptDefVal)[0])
		}
		if flag.NoOptDefVal == "" || hasValue {
			option.values, _ = pflag.UnquoteUsage(flag)
			option.values = strings.Fields(option.values + " VALUE")[0]
		}
	})
	return option, known
}

// check reports what is wrong with the line as a whole.
func (m *mpiLine) check() error {
	for i, program := range m.programs {
		switch {
		case len(program.Args) == 0 && len(m.programs) == 1:
			return errors.New("no program to run; try: huddle mpi -n 2 hostname")
		case len(program.Args) == 0:
			return fmt.Errorf("part %d of the line has no program; a lone : stands between programs", i+1)
		case m.hostsApart() && program.hosts == nil:
			return fmt.Errorf("%.80s has no -hosts; give them before the first program only, or before each", program.Args[0])
		}
	}
	if m.forOne != "" && len(m.programs) > 1 {
		return fmt.Errorf("%s cannot be for one program of several; -g%s is for all", m.forOne, m.forOne[1:])
	}
	// Open MPI would pick from the file, where adding the two would use nodes that were not meant.
	if m.options.Hosts != nil && m.options.Hostfiles != nil && !m.hostsApart() {
		return errors.New("give -hosts or a host file, not both; --exclude leaves out some of a file's nodes")
	}
	return nil
}

// hostsApart reports whether each program has hosts of its own.
func (m *mpiLine) hostsApart() bool {
	return slices.ContainsFunc(m.programs[1:], func(p *mpiProgram) bool { return p.hosts != nil })
}
