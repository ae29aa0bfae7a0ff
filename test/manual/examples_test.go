package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

var (
	block = regexp.MustCompile("(?m)^```\\w*\n((?s:.*?))^```$|^\n((?:    .*\n)+)")
	// Output, files and a synopsis are shown in blocks too, and are no commands.
	command  = regexp.MustCompile(`^((\w+=\S+ )*(huddle|huddle-head|go|make|sudo|curl|srun|sinfo|mpiexec|mpicc|wipefs|api|(\.|bin|internal)/\S+)( |$)|api\(\)|\w+=\$\(|[^#]* \| huddle )`)
	synopsis = regexp.MustCompile(`\[(FLAGS|OPTION)`)
)

// extract gives each page a folder, with its blocks as NUMBER.block and its commands in "commands".
// It returns all commands as "PAGE: LINE".
func extract(t *testing.T, folder string) (all []string) {
	pages := map[string]string{"README": "README.md", "transport": "examples/transport/README.md"}
	docs, _ := filepath.Glob(lab.Checkout() + "/docs/*.md")
	for _, path := range docs {
		pages[strings.TrimSuffix(filepath.Base(path), ".md")] = "docs/" + filepath.Base(path)
	}
	for page, path := range pages {
		files := map[string]string{"commands": ""}
		for i, match := range block.FindAllStringSubmatch(sshtest.Read(t, filepath.Join(lab.Checkout(), path))+"\n", -1) {
			text := match[1] + strings.ReplaceAll("\n"+match[2], "\n    ", "\n")[1:]
			files[fmt.Sprintf("%02d.block", i)] = text
			if strings.HasPrefix(text, "#!") {
				continue
			}
			transcript := strings.HasPrefix(text, "$ ")
			for line := range strings.Lines(text) {
				if line, typed := strings.CutPrefix(line, "$ "); typed || !transcript && command.MatchString(line) && !synopsis.MatchString(line) {
					files["commands"] += line
					all = append(all, page+": "+line)
				}
			}
		}
		must(t, os.MkdirAll(filepath.Join(folder, page), 0o755))
		for name, text := range files {
			must(t, os.WriteFile(filepath.Join(folder, page, name), []byte(text), 0o644))
		}
	}
	return all
}
