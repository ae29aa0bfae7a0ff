package slurm

import "testing"

func TestHostList(t *testing.T) {
	const want = "a,r[1-2]n[1,3],n09-ib,n10-ib,n12-ib,r1n8.x,r2n8.x,r1n9.x,r2n9.x"
	if got := HostList("a,r[1-2]n[1,3],n[09-10,12]-ib,r[1-2]n[8-9].x"); got != want {
		t.Error(got)
	}
}
