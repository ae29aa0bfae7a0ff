package slurm

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// AnyNode stands in a file's name for the node of a job that has none yet.
const AnyNode = "%N"

var placeholder = regexp.MustCompile(`%%|%(\d*)([AaJjNnstux])`)

// UsualOutput is where a job writes unless it says otherwise.
func UsualOutput(folder, id string) string { return filepath.Join(folder, "slurm-"+id+".out") }

// fileName fills in a pattern of sbatch's, which squeue prints as it was given.
func (j Detailed) fileName(pattern, node string) string {
	task, isArray := strings.CutPrefix(j.ID, Family(j.ID)+"_")
	id := fmt.Sprint(j.Number)
	family := id
	switch {
	case !isArray:
		task = "4294967294"
	case strings.HasPrefix(task, "["):
		return "" // each task will have its own
	default:
		family = Family(j.ID)
	}
	switch {
	case pattern == j.Folder+"/slurm-"+id+".out" && isArray: // squeue is wrong about this one
		return UsualOutput(j.Folder, j.ID)
	case pattern == j.Folder+"/slurm-"+id+".out":
		return filepath.Clean(pattern)
	case strings.Contains(pattern, `\`):
		return strings.ReplaceAll(pattern, `\`, "")
	}
	numbers := map[string]string{"A": family, "a": task, "J": id, "j": id, "n": "0", "t": "0"}
	texts := map[string]string{"": "%", "N": cmp.Or(node, AnyNode), "s": "batch", "u": j.User, "x": j.Name}
	return placeholder.ReplaceAllStringFunc(given(pattern), func(found string) string {
		parts := placeholder.FindStringSubmatch(found)
		if number, is := numbers[parts[2]]; is {
			return fmt.Sprintf("%0*s", min(whole(parts[1]), 10), number)
		}
		return texts[parts[2]]
	})
}
