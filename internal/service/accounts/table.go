package accounts

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// lookupLimit is how long a directory server may take over a few hundred keys.
const lookupLimit = 20 * time.Second

// A Row is a line of passwd or group.
type Row struct {
	Name string
	ID   int
	// GID, FullName, Home and Shell are a user's, and Members a group's.
	GID                   int
	FullName, Home, Shell string
	Members               []string
	// Remote is for one from a directory, such as LDAP.
	Remote bool
}

// A Table is a machine's users or its groups.
type Table struct {
	database string
	ByName   map[string]*Row
	ByID     map[int]*Row
}

// ReadTable reads the "passwd" or "group" of the system at root.
func ReadTable(root, database string) (*Table, error) {
	text, err := read(root, "/etc/"+database)
	t := &Table{database, map[string]*Row{}, map[int]*Row{}}
	t.parse(text, false)
	return t, err
}

func (t *Table) parse(text []byte, remote bool) {
	for line := range strings.Lines(string(text)) {
		f := append(strings.Split(strings.TrimSuffix(line, "\n"), ":"), make([]string, 6)...)
		id, err := strconv.Atoi(f[2])
		if err != nil || strings.HasPrefix(line, "#") {
			continue
		}
		row := &Row{Name: f[0], ID: id, FullName: f[4], Home: f[5], Shell: f[6], Remote: remote}
		if t.database == "passwd" {
			row.GID, _ = strconv.Atoi(f[3])
		} else {
			row.Members = strings.FieldsFunc(f[3], func(r rune) bool { return r == ',' })
		}
		t.add(row)
	}
}

// add lets the first row win, as the system does.
func (t *Table) add(row *Row) {
	if t.ByName[row.Name] == nil {
		t.ByName[row.Name] = row
	}
	if t.ByID[row.ID] == nil {
		t.ByID[row.ID] = row
	}
}

func (t *Table) drop(row *Row) {
	if delete(t.ByName, row.Name); t.ByID[row.ID] == row {
		delete(t.ByID, row.ID)
	}
}

// Consult adds what this machine's directory has under some names or numbers.
func (t *Table) Consult(ctx context.Context, keys ...string) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		id, err := strconv.Atoi(key)
		return t.ByName[key] != nil || err == nil && t.ByID[id] != nil
	})
	for some := range slices.Chunk(keys, 500) {
		limited, cancel := context.WithTimeout(ctx, lookupLimit)
		getent := exec.CommandContext(limited, "getent", append([]string{"--", t.database}, some...)...)
		getent.WaitDelay = time.Second
		text, err := getent.Output()
		cancel()
		const someUnknown = 2
		if err != nil && !errors.Is(err, exec.ErrNotFound) && getent.ProcessState.ExitCode() != someUnknown {
			return fmt.Errorf("getent cannot tell whether %s is taken: %w", some[0], err)
		}
		t.parse(text, true)
	}
	return nil
}

// Clash says why a name and a number cannot go together here, if they cannot.
func (t *Table) Clash(name string, id int) error {
	kind, number := "user", "uid"
	if t.database == "group" {
		kind, number = "group", "gid"
	}
	if row := t.ByName[name]; row != nil && row.ID != id {
		return fmt.Errorf("the %s %s exists with the %s %d, not %d", kind, name, number, row.ID, id)
	} else if other := t.ByID[id]; row == nil && other != nil {
		return fmt.Errorf("the %s %d belongs to %.40s, not %s", number, id, other.Name, name)
	}
	return nil
}
