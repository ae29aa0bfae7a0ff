package projects

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/files"
)

// mostSurveyed keeps a folder that is full of results from slowing the list of projects.
const mostSurveyed = 2000

var languages = map[string]string{".c": "C", ".cc": "C++", ".cpp": "C++", ".cxx": "C++", ".cu": "CUDA", ".go": "Go", ".py": "Python",
	".f": "Fortran", ".for": "Fortran", ".f90": "Fortran", ".f95": "Fortran", ".f03": "Fortran", ".f08": "Fortran"}

// survey fills in what the folder tells. It only reads: to ask make would run the Makefile's commands.
func (p *Project) survey() {
	var set variables
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if content, err := files.Read(filepath.Join(p.Folder, name)); err == nil {
			text, _ := files.Decode(content)
			p.Makefile, set = name, variablesOf(text)
			break
		}
	}
	p.Args = words(set.value("ARGS"))
	p.Program = set.value("PROGRAM")
	if p.Program == "" {
		p.Program = cmp.Or(newestProgram(p.Folder), filepath.Base(p.Folder))
	}
	if !filepath.IsAbs(p.Program) {
		p.Program = filepath.Join(p.Folder, p.Program)
	}
	for _, folder := range []string{"", "src"} {
		for _, entry := range someOf(filepath.Join(p.Folder, folder)) {
			language := languages[strings.ToLower(filepath.Ext(entry.Name()))]
			if language != "" && !entry.IsDir() && (p.Main == "" || strings.HasPrefix(entry.Name(), "main.")) {
				p.Main, p.Language = files.Spell(filepath.Join(folder, entry.Name())), language
			}
		}
	}
}

func someOf(place string) []fs.DirEntry {
	folder, err := os.OpenFile(place, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	some, _ := folder.ReadDir(mostSurveyed)
	slices.SortFunc(some, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return some
}

// newestProgram is what a Makefile that does not say has most likely built.
func newestProgram(project string) (program string) {
	var newest time.Time
	for _, folder := range []string{"", "bin", "build", "src"} {
		for _, entry := range someOf(filepath.Join(project, folder)) {
			path := filepath.Join(project, folder, entry.Name())
			isLibrary := strings.HasSuffix(entry.Name(), ".so") || strings.Contains(entry.Name(), ".so.") || strings.HasSuffix(entry.Name(), ".o")
			if info, err := entry.Info(); err == nil && info.Mode()&0o100 != 0 && !isLibrary && info.ModTime().After(newest) && isCompiled(path) {
				program, newest = path, info.ModTime()
			}
		}
	}
	return program
}

func isCompiled(path string) bool {
	file, _, err := files.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic, _ := io.ReadAll(io.LimitReader(file, 4))
	return string(magic) == "\x7fELF"
}

// variables are a Makefile's plain assignments.
type variables map[string]string

var (
	assignment = regexp.MustCompile(`(?m)^ *(?:export +|override +)?(\w+)[ \t]*(:{0,2}|\?|\+)=((?:\\#|[^#\n])*)`)
	continued  = regexp.MustCompile(`[ \t]*\\\r?\n[ \t]*`)
	reference  = regexp.MustCompile(`\$[({](\w+)[)}]`)
	word       = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\\.|\S)+`)
	quoting    = regexp.MustCompile(`"([^"]*)"|'([^']*)'|\\(.)`)
)

func variablesOf(makefile string) variables {
	set := variables{}
	for _, found := range assignment.FindAllStringSubmatch(continued.ReplaceAllString(makefile, " "), mostSurveyed) {
		name, how, value := found[1], found[2], strings.TrimSpace(strings.ReplaceAll(found[3], `\#`, "#"))
		if old, has := set[name]; how == "+" {
			set[name] = strings.TrimSpace(old + " " + value)
		} else if how != "?" || !has {
			set[name] = value
		}
	}
	return set
}

// value leaves what only make can work out as it is written, for the user to see.
func (set variables) value(name string) string {
	const mostDepth, mostLength = 8, 4096
	value := set[name]
	for range mostDepth {
		room := mostLength
		value = reference.ReplaceAllStringFunc(value, func(ref string) string {
			inner, has := set[ref[2:len(ref)-1]]
			if room -= len(inner); !has || room < 0 {
				return ref
			}
			return inner
		})
	}
	return value
}

// words splits at the spaces that are not quoted.
func words(line string) []string {
	all := []string{}
	for _, w := range word.FindAllString(line, -1) {
		all = append(all, quoting.ReplaceAllString(w, "$1$2$3"))
	}
	return all
}
