package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// clusterShellDirs lists where groups.conf may be, weakest first.
func clusterShellDirs() []string {
	dirs := []string{
		"/etc/clustershell",
		filepath.Join(homeDir(), ".local/etc/clustershell"),
		"/usr/etc/clustershell",
		filepath.Join(userConfigDir(), "clustershell"),
	}
	if dir := os.Getenv("CLUSTERSHELL_CFGDIR"); dir != "" {
		dirs = append(dirs, dir)
	}
	return dirs
}

// clusterShellSources reads every groups.conf, later ones overriding earlier
// ones key by key, and then the folders that they name.
func clusterShellSources() ([]source, error) {
	var conf iniFile
	var mainPath string
	for _, dir := range clusterShellDirs() {
		path := filepath.Join(dir, "groups.conf")
		if err := conf.read(path); err == nil {
			mainPath = path
		} else if !isOutOfReach(err) {
			return nil, err
		}
	}
	dir := filepath.Dir(mainPath)
	commands, commandsErr := readDirs(cmp.Or(conf.get("Main", "groupsdir"), conf.get("Main", "confdir")), dir, ".conf", confSources)
	tables, tablesErr := readDirs(conf.get("Main", "autodir"), dir, ".yaml", yamlSources)
	inline, inlineErr := commandSources(conf, dir)
	if err := cmp.Or(commandsErr, tablesErr, inlineErr); err != nil {
		return nil, err
	}

	sources := slices.Concat(commands, tables, inline)
	defaultName := conf.get("Main", "default")
	files := map[string]string{}
	for i, s := range sources {
		if other, ok := files[s.name]; ok {
			return nil, fmt.Errorf("%s: the group source %q is also defined in %s", s.file, s.name, other)
		}
		files[s.name] = s.file
		sources[i].isDefault = s.name == defaultName || defaultName == "" && i == 0
	}
	if defaultName != "" && files[defaultName] == "" {
		return nil, fmt.Errorf("%s: the default group source %q is not defined", mainPath, defaultName)
	}
	return sources, nil
}

// isOutOfReach reports the errors that ClusterShell passes over: sites keep
// some group files for root alone.
func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// readDirs reads the files with an extension in each of a list of folders.
func readDirs(list, configDir, extension string, read func(path string) ([]source, error)) ([]source, error) {
	var all []source
	seen := map[string]bool{}
	for _, dir := range quotedFields(list) {
		dir = filepath.Clean(substitute(dir, map[string]string{"CFGDIR": configDir}))
		if seen[dir] {
			continue
		}
		seen[dir] = true
		entries, err := os.ReadDir(dir)
		if err != nil && !isOutOfReach(err) {
			return nil, err
		}
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) != extension || entry.Name()[0] == '.' {
				continue
			}
			sources, err := read(filepath.Join(dir, entry.Name()))
			if err != nil && !isOutOfReach(err) {
				return nil, err
			}
			all = append(all, sources...)
		}
	}
	return all, nil
}

// quotedFields splits text at white space outside quotes, and drops the quotes.
func quotedFields(text string) []string {
	var quote rune
	return strings.FieldsFunc(strings.Map(func(r rune) rune {
		switch {
		case r == quote:
			quote = 0
			return -1
		case quote != 0:
		case r == '"' || r == '\'':
			quote = r
			return -1
		case r == ' ' || r == '\t' || r == '\n':
			return 0
		}
		return r
	}, text), func(r rune) bool { return r == 0 })
}

func confSources(path string) ([]source, error) {
	var conf iniFile
	if err := conf.read(path); err != nil {
		return nil, err
	}
	return commandSources(conf, filepath.Dir(path))
}

// commandSources makes a source of each name in each section but Main.
func commandSources(conf iniFile, dir string) ([]source, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	var sources []source
	for _, section := range conf.sections {
		if section.name == "Main" || section.name == iniDefaults {
			continue
		}
		if conf.get(section.name, "map") == "" {
			return nil, fmt.Errorf("%s: [%s] has no map command", section.place, section.name)
		}
		for name := range strings.SplitSeq(section.name, ",") {
			commands := &groupCommands{conf: conf, section: section, source: name, dir: dir, outputs: map[string]string{}}
			sources = append(sources, source{name: name, file: section.place, groupStore: commands})
		}
	}
	return sources, nil
}
