package pmi

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// inherited starts the names by which an outer launcher, such as srun, would lead a
// rank to another server.
var inherited = []string{
	"PMI_FD=", "PMI_PORT=", "PMI_ID=", "PMI_JOBID=", "PMI_SPAWNED=", "PMI_VERSION=", "PMI_SUBVERSION=", "PMI_HOSTNAME=",
	"PMIX_SERVER_", "PMIX_DSTORE_", "PMIX_VERSION=", "PMIX_HOSTNAME=", "PMIX_PTL_MODULE=",
	"OMPI_MCA_orte_hnp_uri=", "OMPI_MCA_orte_local_daemon_uri=", "OMPI_MCA_orte_launch=", "OMPI_MCA_pmix=",
}

func (s *Server) environment(m *member, fd int, env []string) []string {
	rank, size := strconv.Itoa(m.rank), strconv.Itoa(len(s.job.Ranks))
	index, locals := strconv.Itoa(m.index), strconv.Itoa(len(s.ranks))
	address := "huddle.0;tcp4://" + s.listener.Addr().String()
	required := []string{
		"PMI_FD=" + strconv.Itoa(fd), "PMI_RANK=" + rank, "PMI_SIZE=" + size,
		"MPIR_CVAR_PMI_VERSION=1", // MPICH 5 will not choose between two protocols
		"PMIX_NAMESPACE=" + s.job.Name, "PMIX_RANK=" + rank,
		"PMIX_SERVER_URI41=" + address, "PMIX_SERVER_URI4=" + address, "PMIX_SERVER_URI3=" + address,
		"PMIX_SERVER_URI21=" + address, // so that an older client is refused aloud
		"PMIX_GDS_MODULE=hash", "PMIX_SECURITY_MODE=native", "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
		// Open MPI 4 knows only certain launchers, and under others runs each rank alone.
		"OMPI_MCA_schizo=ompi", "OMPI_MCA_ess=pmi",
		"OMPI_MCA_orte_bound_at_launch=1",  // binding is the launcher's business
		"OMPI_MCA_pmix_base_async_modex=0", // data travels in fences only
		// Wrapper scripts read these, to pick a GPU for instance.
		"MPI_LOCALRANKID=" + index, "MPI_LOCALNRANKS=" + locals,
		"OMPI_COMM_WORLD_RANK=" + rank, "OMPI_COMM_WORLD_SIZE=" + size,
		"OMPI_COMM_WORLD_LOCAL_RANK=" + index, "OMPI_COMM_WORLD_LOCAL_SIZE=" + locals, "OMPI_COMM_WORLD_NODE_RANK=" + index,
	}
	// mpirun gives ranks a terminal. On a pipe, an abort would lose their last lines.
	defaults := []string{"OMPI_MCA_ess_base_stream_buffering=1", "OMPI_MCA_ompi_stream_buffering=1"}
	for _, part := range []string{"btl_vader", "osc_sm", "osc_rdma", "osc_ucx"} {
		defaults = append(defaults, "OMPI_MCA_"+part+"_backing_directory="+s.files.folder)
	}
	if len(s.ranks) > runtime.NumCPU() {
		defaults = append(defaults, "OMPI_MCA_mpi_yield_when_idle=1")
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		return sets(required, entry) || slices.ContainsFunc(inherited, func(start string) bool { return strings.HasPrefix(entry, start) })
	})
	defaults = slices.DeleteFunc(defaults, func(entry string) bool { return sets(env, entry) })
	return slices.Concat(env, defaults, required)
}

// sets reports whether a list sets the variable that the entry does.
func sets(list []string, entry string) bool {
	name := entry[:strings.IndexByte(entry, '=')+1]
	return name != "" && slices.ContainsFunc(list, func(other string) bool { return strings.HasPrefix(other, name) })
}
