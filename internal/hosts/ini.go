package hosts

import (
	"fmt"
	"strings"
)

// An iniFile is read as Python's configparser reads it. The values are shell
// commands, so quotes, backslashes, # and ; in them stay as they are.
type iniFile struct {
	sections []*iniSection
}

type iniSection struct {
	name   string
	place  string // file:line
	values map[string]string
}

// iniDefaults is the section whose values all others inherit.
const iniDefaults = "DEFAULT"

func (f *iniFile) find(name string) *iniSection {
	for _, s := range f.sections {
		if s.name == name {
			return s
		}
	}
	return nil
}

func (f *iniFile) get(section, key string) string {
	for _, name := range []string{section, iniDefaults} {
		if s := f.find(name); s != nil {
			if value, ok := s.values[key]; ok {
				return strings.TrimSpace(value)
			}
		}
	}
	return ""
}

// read adds a file, whose values replace those of the same section and key.
func (f *iniFile) read(path string) error {
	text, err := ReadFile(path)
	if err != nil {
		return err
	}
	var section *iniSection
	key, keyIndent := "", 0
	for i, raw := range strings.Split(text, "\n") {
		line := strings.TrimSpace(raw)
		indent := strings.Index(raw, line)
		end, separator := strings.LastIndexByte(line, ']'), strings.IndexAny(line, ":=")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case key != "" && indent > keyIndent:
			section.values[key] += "\n" + line
		case line[0] == '[' && end > 1:
			if section, key = f.find(line[1:end]), ""; section == nil {
				section = &iniSection{name: line[1:end], values: map[string]string{}}
				f.sections = append(f.sections, section)
			}
			section.place = fmt.Sprintf("%s:%d", path, i+1)
		case section != nil && separator > 0:
			key, keyIndent = strings.ToLower(strings.TrimSpace(line[:separator])), indent
			section.values[key] = line[separator+1:]
		default:
			return fmt.Errorf("%s:%d: want [section], or key: value under one", path, i+1)
		}
	}
	return nil
}
