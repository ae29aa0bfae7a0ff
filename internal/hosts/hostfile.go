package hosts

import (
	"errors"
	"fmt"
	"strings"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	maxSlots = 1_000_000

	// Above this, host:N was more likely meant as a port than as slots.
	maxColonSlots = 1024
)

// hostfile reads a host file, in the forms of pdsh, MPICH, Open MPI and PBS.
func (r *reader) hostfile(path string) (list, error) {
	name, text, err := r.file(path)
	if err != nil {
		return nil, err
	}
	var all list
	for number, line := range Lines(text) {
		place := fmt.Sprintf("%s:%d", name, number)
		listed, err := r.hostLine(place, line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		all = append(all, listed.counted()...)
	}
	return all, nil
}

// counted gives one slot to each mention that states none.
func (l list) counted() list {
	for i, m := range l {
		l[i].slots, l[i].bare = max(m.slots, 1), m.slots == 0
	}
	return l
}

// hostLine reads names and options. An option applies to the run of names
// before it.
func (r *reader) hostLine(place, line string) (list, error) {
	var listed list
	run, inRun := -1, false // where that run starts in listed
	for word := range words(closeUpOptions(line)) {
		key, value, isOption := strings.Cut(word, "=")
		switch {
		case isOption && run < 0:
			return nil, fmt.Errorf("%.40q must follow a host", word)
		case isOption:
			for i := run; i < len(listed); i++ {
				if err := listed[i].setOption(key, value); err != nil {
					return nil, err
				}
			}
		case run >= 0 && strings.Trim(word, "0123456789") == "":
			return nil, fmt.Errorf("%.40s is not a host; for slots, write slots=%.40[1]s", word)
		default:
			if !inRun {
				run = len(listed)
			}
			named, err := evaluate(word, func(term string) (list, error) { return r.hostTerm(place, term) })
			if err != nil {
				return nil, err
			}
			listed = append(listed, named...)
		}
		inRun = !isOption
	}
	return listed, nil
}

// closeUpOptions turns "slots = 4" into "slots=4".
func closeUpOptions(line string) string {
	parts := strings.Split(line, "=")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return strings.Join(parts, "=")
}

// hostTerm reads [user@]set[:slots]. In a group's name a colon ends the source.
func (r *reader) hostTerm(place, term string) (list, error) {
	m := mention{place: place}
	start := strings.LastIndexByte(term, '@') + 1
	isGroup := term[0] == '@' || strings.Contains(term, "@@")
	if host, slots, ok := cutPort(term[start:]); ok && !isGroup {
		var err error
		if m.slots, err = parseCount("the slot count", slots, maxColonSlots); err != nil {
			return nil, fmt.Errorf("%.80q: %w; in a host file, write port=N for a port and slots=N for more slots", term, err)
		}
		term = term[:start] + host
	}
	return r.mentions(m, term)
}

func (m *mention) setOption(key, value string) (err error) {
	switch strings.ToLower(key) {
	case "slots", "cpu", "count":
		if m.slots != 0 {
			return errors.New("slots are given twice")
		}
		m.slots, err = parseCount("slots", value, maxSlots)
	case "user", "username":
		if m.user != "" || value == "" {
			return errors.New("want one user for a host")
		}
		m.user = value
	case "port":
		err = m.setPort(value)
	case "max_slots", "max-slots", "ifhn", "binding":
		// Other launchers' options, in files shared with them.
	default:
		err = fmt.Errorf("unknown option %.40q; want slots, port or user", key)
	}
	return err
}

func (m *mention) setPort(text string) error {
	port, err := parsePort(text)
	if err != nil {
		return err
	}
	if err := checkSize(m.names); err != nil {
		return err
	}
	var names nodeset.Builder
	for host := range m.names.All() {
		names.Add(roster.Name(host, port))
	}
	return m.setNames(names.Set())
}
