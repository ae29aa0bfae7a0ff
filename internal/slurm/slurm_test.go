package slurm

import (
	"fmt"
	"slices"
	"testing"
)

func TestShares(t *testing.T) {
	const details = `JobId=71 ArrayJobId=7 JobName=other
     Nodes=x1 CPU_IDs=0 Mem=10 GRES=gpu:8(IDX:0-7)
JobId=7 ArrayJobId=7 JobName=ours
   JOB_GRES=gpu:9
     Nodes=n[1-2] CPU_IDs=0-1 Mem=20 GRES=gpu:2(IDX:0-1)
     Nodes=n3 CPU_IDs=0,2 Mem=10 GRES=gpu:a100:2(IDX:0,2),nic:1(IDX:0),gpu:2080:1(IDX:1)
     Nodes=n4 CPU_IDs=0 Mem=10 GRES=gpu(CNT:2)
     Nodes=n5 CPU_IDs=0 Mem=10 GRES=
JobId=72 ArrayJobId=7 JobName=other
     Nodes=x2 CPU_IDs=0 Mem=10 GRES=gpu:8(IDX:0-7)
`
	if got := fmt.Sprint(parseShares(details, "7")); got != "[{n[1-2] 2} {n3 3} {n4 2} {n5 0}]" {
		t.Error(got)
	}
}

func TestTheJobsRequestDoesNotShapeTheStep(t *testing.T) {
	job, inside := Inside([]string{
		"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n1", "SLURM_CONF=c", "PATH=p", "SRUN_CPUS_PER_TASK=4", "SLURM_TRES_PER_TASK=cpu:4",
		"SLURM_PROCID=3", "SLURM_STEP_ID=1", "PMI_FD=9", "PMIX_MCA_gds=hash",
	})
	words, env := job.Command(Step{Nodes: []string{"n1"}, GPUs: Inherited}, "agent")
	forSrun := []string{"SLURM_OVERLAP=1", "SLURM_WHOLE=1", "SLURM_JOB_ID=7", "SLURM_CONF=c", "PATH=p", "PMIX_MCA_gds=hash"}
	forTask := []string{"sh", "SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n1", "SRUN_CPUS_PER_TASK=4", "SLURM_TRES_PER_TASK=cpu:4", "agent"}
	if !inside || !slices.Equal(env, forSrun) || !slices.Equal(words[len(words)-len(forTask):], forTask) {
		t.Errorf("%q\n%q", words, env)
	}
}

func TestAStepsNodesAreFolded(t *testing.T) {
	step := Step{Nodes: []string{"n2-ib", "n1-ib"}, GPUs: Inherited}
	for i := range 20000 {
		step.Nodes = append(step.Nodes, fmt.Sprintf("node%05d", i))
	}
	if words, _ := (Job{ID: "7"}).Command(step, "agent"); !slices.Contains(words, "--nodelist=n1-ib,n2-ib,node[00000-19999]") {
		t.Errorf("%.100q", words)
	}
}
