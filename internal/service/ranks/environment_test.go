package ranks

import (
	"strings"
	"testing"
)

func TestEnvironment(t *testing.T) {
	for _, c := range []struct{ agent, user, asked, want string }{
		{"HOME=/node PATH=/bin OWN=1", "HOME=/head PATH=/opt SSH_TTY=1 HOSTS=a", "", "HOME=/node HOSTS=a OWN=1 PATH=/opt"},
		{"PMI_FD=9 DISPLAY=:0", "PMIX_RANK=1 PMIX_MCA_x=1 OMPI_MCA_btl=tcp", "", "DISPLAY=:0 OMPI_MCA_btl=tcp PMIX_MCA_x=1"},
		{"A=1", "A=2 DISPLAY=:0", "A=3 DISPLAY=head:0", "A=3 DISPLAY=head:0"},
		{"TMPDIR=/node", "TMPDIR=/nowhere", "", "TMPDIR=/node"},
		{"TMPDIR=/node", "TMPDIR=/", "", "TMPDIR=/"},
		{"CUDA_VISIBLE_DEVICES=2 SLURM_STEP_ID=0", "CUDA_VISIBLE_DEVICES=0", "", "CUDA_VISIBLE_DEVICES=2 SLURM_STEP_ID=0"},
		{"CUDA_VISIBLE_DEVICES=2", "CUDA_VISIBLE_DEVICES=0", "", "CUDA_VISIBLE_DEVICES=0"},
	} {
		got := environment(strings.Fields(c.agent), strings.Fields(c.user), strings.Fields(c.asked)).list()
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
