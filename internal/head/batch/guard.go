package batch

import (
	"os"
	"path/filepath"

	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// guardHistory writes slurm.Guard, and returns the line that has the controller use it. There is none if the
// site has a script of its own there, or if Slurm was built without Lua, since it would then not start.
func (k *Keeper) guardHistory(slurmctld string) (lines []string, _ error) {
	path := filepath.Join(k.Paths.Slurm, slurm.GuardFile)
	if _, err := os.Stat(path); err == nil && !render.IsOwn(path) {
		return nil, nil
	}
	slurmctld, _ = filepath.EvalSymlinks(slurmctld) // it was just found
	for _, plugins := range []string{"lib/*-linux-*/slurm-wlm", "lib64/slurm", "lib/slurm"} {
		if found, _ := filepath.Glob(filepath.Join(slurmctld, "../..", plugins, "job_submit_lua.so")); found != nil {
			return []string{"JobSubmitPlugins=lua"}, render.WriteOwn(path, slurm.Guard)
		}
	}
	return nil, nil
}
