package slurm

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// AnyNode stands in a file's name for the node of a job that has none yet.
const AnyNode = "%N"

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%%|%\d*[AabJjNnrstux]`) })

// UsualOutput is where a job writes unless it says otherwise.
func UsualOutput(folder, id string) string { return filepath.Join(folder, "slurm-"+id+".out") }

// fileName fills in a pattern of sbatch's, which squeue prints as it was given.
func (j Detailed) fileName(pattern, node, restarts string) string {
	family, task, isArray := strings.Cut(j.ID, "_")
	id := strconv.Itoa(j.Number)
	if !isArray {
		family, task = id, "4294967294"
	} else if strings.HasPrefix(task, "[") {
		return "" // each task will have its own
	}
	// Where none was given, squeue prints one of these, depending on its version.
	if name := strings.TrimPrefix(pattern, j.Folder+"/"); name == "" || name == "slurm-"+id+".out" ||
		name == "slurm-%j.out" && !isArray || name == "slurm-%A_%a.out" && isArray {
		if isArray {
			return UsualOutput(j.Folder, j.ID)
		}
		return UsualOutput(j.Folder, id)
	}
	fill := func(found string) string {
		var number string
		switch found[len(found)-1] {
		case '%':
			return "%"
		case 'N':
			return cmp.Or(node, AnyNode)
		case 's':
			return "batch"
		case 'u':
			return j.User
		case 'x':
			return j.Name
		case 'A':
			number = family
		case 'a':
			number = task
		case 'b':
			number = task[max(0, len(task)-1):]
		case 'J', 'j':
			number = id
		case 'r':
			number = restarts
		default:
			number = "0"
		}
		return fmt.Sprintf("%0*s", min(whole(found[1:len(found)-1]), 10), number)
	}
	name := strings.ReplaceAll(pattern, `\`, "")
	if name == pattern {
		name = placeholder().ReplaceAllStringFunc(pattern, fill)
	}
	if filepath.IsAbs(pattern) {
		return name
	}
	return filepath.Join(j.Folder, name)
}
