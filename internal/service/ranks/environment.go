package ranks

import (
	"os"
	"slices"
	"strings"
)

// In these lists, a name that ends in * stands for all that begin with it.
const (
	// ofMachine describe one machine or login, so the node's own are kept.
	ofMachine = `HOSTNAME HOST HOSTTYPE MACHTYPE OSTYPE HOME USER LOGNAME SHELL MAIL OLDPWD SHLVL _ SSH_* SUDO_*
		DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_SESSION_* XDG_SEAT XDG_VTNR
		KRB5CCNAME GPG_TTY TMUX TMUX_PANE STY SLURMD_NODENAME SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_TOPOLOGY_*`
	// ofLauncher would make a rank take itself for a part of some other job.
	ofLauncher = `PMI_* PMIX_* MPI_LOCALNRANKS MPI_LOCALRANKID MPIR_CVAR_CH3_INTERFACE_HOSTNAME OMPI_COMM_WORLD_*
		OMPI_UNIVERSE_SIZE OMPI_APP_CTX_NUM_PROCS OMPI_NUM_APP_CTX OMPI_FIRST_RANKS OMPI_FILE_LOCATION OMPI_COMMAND OMPI_ARGV
		OMPI_MCA_ess OMPI_MCA_ess_base_jobid OMPI_MCA_ess_base_vpid
		OMPI_MCA_pmix OMPI_MCA_orte_ess_* OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_local_daemon_uri
		OMPI_MCA_orte_launch OMPI_MCA_orte_app_num OMPI_MCA_orte_num_nodes OMPI_MCA_orte_bound_at_launch
		OMPI_MCA_orte_precondition_transports OMPI_MCA_orte_tmpdir_base OMPI_MCA_orte_top_session_dir
		OMPI_MCA_orte_jobfam_session_dir PRTE_LAUNCHED SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID`
	// ofUser are settings that ofLauncher would take in.
	ofUser = `PMIX_MCA_* PMIX_INSTALL_PREFIX PMI_DEBUG`
	// ofStep are what Slurm gave this node, where it started the agent.
	ofStep = `SLURM_JOB_GPUS SLURM_STEP_GPUS SLURM_GPUS_ON_NODE CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK`
)

func matcher(list string) func(name string) bool {
	patterns := strings.Fields(list)
	return func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")
			return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
		})
	}
}

// Environment is what a rank would get on this node, for other work that is to get the same.
func Environment(user, asked []string) []string { return environment(os.Environ(), user, asked).list() }

type variables map[string]string

// environment lays the user's variables over the agent's, and those that were asked for over both.
func environment(agent, user, asked []string) variables {
	v := variables{}
	machine, launcher, setting, step := matcher(ofMachine), matcher(ofLauncher), matcher(ofUser), matcher(ofStep)
	foreign := func(name, _ string) bool { return launcher(name) && !setting(name) }
	v.add(agent, foreign)
	v.add(user, func(name, value string) bool {
		granted := v["SLURM_STEP_ID"] != "" && v[name] != "" && step(name)
		return foreign(name, value) || machine(name) || granted || name == "TMPDIR" && enter(value) != nil
	})
	v.add(asked, func(string, string) bool { return false })
	return v
}

func (v variables) add(list []string, except func(name, value string) bool) {
	for _, variable := range list {
		if name, value, found := strings.Cut(variable, "="); found && !except(name, value) {
			v[name] = value
		}
	}
}

func (v variables) list() (list []string) {
	for name, value := range v {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}
