// Package layers checks which way imports point.
package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/huddle-hpc/huddle/"

// layers runs from top to bottom. A package may import those of its own folder and
// of lower layers, so that each can be read and tested without what stands on it.
var layers = [][]string{
	{"cmd", "bench", "test", "examples", "packaging"},
	{"internal/cli"},
	{"internal/head", "internal/agent", "internal/initrd"},
	{"internal/job", "internal/sshd"},
	{"cluster", "mp"},
	{"internal/standing"},
	{"internal/service", "internal/hosts", "internal/sntp"},
	{"internal/tree"},
	{"internal/deploy", "internal/fileset", "internal/boot", "internal/tty"},
	{"internal/link", "internal/connect", "internal/spool", "internal/swarm"},
	{"internal/bundle", "internal/kmod", "internal/private", "internal/stored", "internal/address", "internal/pmi", "internal/slurm", "internal/cores", "internal/unwind"},
	{"internal/lab", "internal/browser", "internal/sshtest", "internal/layers"},
	{"internal/await", "internal/passwd", "internal/words", "internal/yamlfile", "internal/textdiff", "nodeset"},
}

func place(t *testing.T, path string) (layer int, folder string) {
	for layer, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(path+"/", module+folder+"/") {
				return layer, folder
			}
		}
	}
	t.Fatalf("%s has no layer", path)
	return 0, ""
}

func list(t *testing.T, args ...string) []string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		paths := strings.Fields(line)
		if paths[0]+"/" == module { // only embedded files
			continue
		}
		layer, folder := place(t, paths[0])
		for _, imported := range paths[1:] {
			if !strings.HasPrefix(imported, module) {
				continue
			}
			if below, other := place(t, imported); below <= layer && other != folder {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
			if folder == "nodeset" {
				t.Errorf("nodeset imports %s, but is a library that knows nothing of the rest", imported)
			}
			if (folder == "internal/service" || folder == "internal/tree") && strings.HasPrefix(imported, module+"internal/connect/") {
				t.Errorf("%s imports %s, but must work with any connector", paths[0], imported)
			}
		}
	}
}

func TestTheAgentStaysLean(t *testing.T) {
	banned := []string{module + "internal/head", module + "internal/lab", "testing", "github.com/prometheus/procfs"}
	for _, path := range list(t, "-deps", module+"cmd/huddle") {
		if path+"/" == module || slices.ContainsFunc(banned, func(b string) bool { return strings.HasPrefix(path+"/", b+"/") }) {
			t.Errorf("huddle imports %s, but is sent to every node and must stay small", path)
		}
	}
}
