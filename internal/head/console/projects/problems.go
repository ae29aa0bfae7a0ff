package projects

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
)

// A problem is what a tool says about a line.
type problem struct {
	// Path is empty for a file that is not in the home, and Line is 0 if the tool gave none.
	Path     string `json:"path"`
	Line     int    `json:"line"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

var (
	entering = regexp.MustCompile("^\\S*make(?:\\[\\d+\\])?: (Entering|Leaving) directory [`'](.*)'$")
	// gfortran gives the place, then the source, and then what is wrong with it.
	fortranPlace = regexp.MustCompile(`^(\S.*?):(\d+):\d+(?:-\d+)?:$`)
	fortranSays  = regexp.MustCompile(`^(?:Fatal )?(Error|Warning): (.*)`)

	// Each of these gives a file, a line, a severity unless it is an error, and a message.
	oneLiners = []*regexp.Regexp{
		regexp.MustCompile(`^(?:\S*\bld(?:\.\w+)?: )?(\S.*?):(\d*):?(?:\(\S+\):)? ()((?:undefined reference to|multiple definition of) .*)`),
		regexp.MustCompile(`^(\S.*?):(\d+):(?:\d+:)? (?i:(?:fatal )?(error|warning|note)): (.*)`),
		regexp.MustCompile(`^(?:vet: )?(\S.*?\.go|\S*go\.mod):(\d+):(?:\d+:)? ()(.*)`),
		regexp.MustCompile(`^(\S.*?):(\d+): ()\*\*\* (.*?)(?:\.  Stop\.)?$`),
	}
)

// A finder reads a build's output in order, and picks out the problems.
type finder struct {
	desk *desk.Desk
	// folders are the project's, and those that make has said it is in.
	folders []string
	// fortran is the place of a problem whose text is still to come.
	fortran []string
	paths   map[[2]string]string
	// named has the project's files by their last names, once one had to be looked for.
	named map[string][]string
}

func newFinder(d *desk.Desk, project string) *finder {
	return &finder{desk: d, folders: []string{project}, paths: map[[2]string]string{}}
}

func (f *finder) read(line string) *problem {
	if !strings.Contains(line, ": ") && !strings.HasSuffix(line, ":") { // as with most commands, which the patterns are slow to refuse
		return nil
	}
	if m := entering.FindStringSubmatch(line); m != nil {
		if m[1] == "Entering" {
			f.folders = append(f.folders, m[2])
		} else if at := slices.Index(f.folders[1:], m[2]); at >= 0 {
			f.folders = slices.Delete(f.folders, at+1, at+2)
		}
		return nil
	}
	if m := fortranPlace.FindStringSubmatch(line); m != nil {
		if f.fortran == nil { // of two places, the first is the message's (1)
			f.fortran = m
		}
		return nil
	}
	if m := fortranSays.FindStringSubmatch(line); m != nil && f.fortran != nil {
		place := f.fortran
		f.fortran = nil
		return f.problem(place[1], place[2], m[1], m[2])
	}
	for _, pattern := range oneLiners {
		if m := pattern.FindStringSubmatch(line); m != nil {
			return f.problem(m[1], m[2], m[3], m[4])
		}
	}
	return nil
}

func (f *finder) problem(file, line, severity, message string) *problem {
	key := [2]string{f.folders[len(f.folders)-1], file}
	if _, known := f.paths[key]; !known && len(f.paths) < mostLines {
		f.paths[key] = f.inHome(f.locate(file))
	}
	p := &problem{Path: f.paths[key], Severity: strings.ToLower(severity), Message: message}
	if p.Severity == "" {
		p.Severity = "error"
	}
	p.Line, _ = strconv.Atoi(line)
	return p
}

// locate returns the absolute path of a file that a tool named, unless that would be a guess.
func (f *finder) locate(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	for _, folder := range slices.Backward(f.folders) {
		if _, err := os.Stat(filepath.Join(folder, file)); err == nil {
			return filepath.Join(folder, file)
		}
	}
	// A recipe changed its folder without a word.
	if f.named == nil {
		f.named = map[string][]string{}
		room := 10 * mostSurveyed
		_ = fs.WalkDir(os.DirFS(f.folders[0]), ".", func(path string, entry fs.DirEntry, _ error) error {
			name := filepath.Base(path)
			f.named[name] = append(f.named[name], filepath.Join(f.folders[0], path))
			if room--; room < 0 {
				return fs.SkipAll
			} else if path != "." && entry.IsDir() && entry.Name()[0] == '.' {
				return fs.SkipDir
			}
			return nil
		})
	}
	ending := filepath.Join("/", file)
	if alike := slices.DeleteFunc(slices.Clone(f.named[filepath.Base(file)]), func(path string) bool { return !strings.HasSuffix(path, ending) }); len(alike) == 1 {
		return alike[0]
	}
	return ""
}

// inHome undoes the links that tools resolve, as when the project or the home is one.
func (f *finder) inHome(place string) string {
	for _, folder := range []string{f.folders[0], f.desk.Settings().Home} {
		resolved, err := filepath.EvalSymlinks(folder)
		if rest, under := strings.CutPrefix(place, resolved+"/"); err == nil && under {
			place = filepath.Join(folder, rest)
			break
		}
	}
	path, _ := files.Relative(f.desk, place)
	return path
}
