package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
)

// sortedLines returns a job's output in order, with blanks for newlines.
func (j *job) sortedLines() string {
	return strings.Join(slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(j.stdout.String()), "\n"))), " ")
}

func TestRanksGoWhereMpiexecPutsThem(t *testing.T) {
	const where = ` sh -c 'echo ${PMI_RANK:-$OMPI_COMM_WORLD_RANK}$(hostname)'`
	for peer, lines := range map[string][]string{
		lab.MPICH.Tool("mpiexec"): {
			"-hosts n1,n2,n3", "-hosts n1:3,n2:1,n3:2 -n 5", "-hosts n1:2,n2:1,n1:1 -n 4", "-hosts n1,n2 -ppn 3 -n 5",
			"-hosts n2:2,n1:2 -n 1" + where + " : -n 2",
		},
		lab.OpenMPI4.Tool("mpiexec"): {
			"-H n1:3,n2:1,n3:2 -np 5", "-H n1,n1,n2", "-H n1:2,n2:3,n3:1 --map-by node -np 6", "-H n1:4,n2:4 -N 2",
			"-H n1:1,n2:1 --oversubscribe -np 5", "-H n1:2,n2:2 --map-by ppr:1:socket",
		},
	} {
		for _, line := range lines {
			theirs := start(t, peer+" --bind-to none "+line+where)
			if got, want := run(t, 0, "huddle mpi "+line+where).sortedLines(), theirs.ends(0).sortedLines(); got != want {
				t.Errorf("%s\n  huddle: %s\n%s: %s", line, got, peer, want)
			}
		}
	}
}

func TestSendShipsProgramAndInputs(t *testing.T) {
	t.Cleanup(func() { run(t, 0, "rm -rf sending; huddle run -w 'n[1-2]' rm -rf huddle-sent /tmp/sending") })
	run(t, 0, `mkdir -p "sending/it's here"/{data,tables} && cd sending && echo up >above && cd it* &&
		printf '#!/bin/sh\ncat "$1" "${2#*=}" "$3" tables/t | xargs | tee -a result\n' >../real && chmod +x ../real && ln -s ../real program &&
		echo in >data/in && echo option >'a b' && echo table >tables/t && echo secret >unnamed`)
	const mpi = `cd sending/it* && huddle mpi -w 'n[1-2],n999' -n 2 --input tables `
	const program = ` ./program data/in "--with=$PWD/a b" ../above`
	run(t, 0, mpi+program).prints(strings.Repeat("in option up table\n", 2), "")

	// A second job gets what changed, and the first one's results are still there.
	run(t, 0, "echo new | tee sending/it*/data/in; "+mpi+program)
	run(t, 0, `huddle run -w n2 -N 'stat -c %a huddle-sent; cd huddle-sent/it*; ls -m; cat result'`).
		prints("700\na b, above, data, program, result, tables\nin option up table\nnew option up table\n", "")

	run(t, 0, mpi+"-wdir /tmp/sending sh -c 'ls $PWD/tables/*'").prints(strings.Repeat("/tmp/sending/tables/t\n", 2), "")
	run(t, 1, mpi+"-wdir /proc/nowhere true").complains("n[1-2]: failed: mkdir")
	run(t, 2, mpi+"./absent").complains("./absent: no such file")
	run(t, 2, "touch sending/unnamed; "+mpi+"cat unnamed ../unnamed").complains("would both be sent as unnamed")
}

func TestInsideSlurm(t *testing.T) {
	// The last node cannot call back, so it gets a step of its own. None takes a login.
	const noLogin = "shell /bin/false"
	a, b, c := ownNode(t, noLogin), ownNode(t, noLogin), ownNode(t, noLogin+"; replace /usr/bin/bash </dev/null; chmod 0 /usr/bin/bash")
	stop, err := cluster.Slurm(2, a, b, c)
	if err != nil {
		t.Fatal(err)
	}
	folder := onHead("../../../shared/slurm")
	t.Cleanup(func() { must("", stop()); os.RemoveAll(folder) })
	run(t, 0, "mkdir /mnt/slurm && cp bin/huddle /mnt/slurm")
	names := strings.NewReplacer("<a>", a, "<b>", b, "<c>", c)
	inside := func(t *testing.T, request, script string) *job {
		must("", os.WriteFile(folder+"/job", []byte("#!/bin/sh\nexport PATH=/mnt/slurm:$PATH\n"+names.Replace(script)), 0o755))
		return start(t, "cd /mnt/slurm && "+names.Replace(request))
	}
	expect := func(j *job, want string) {
		j.t.Helper()
		if got, want := j.ends(0).sortedLines(), names.Replace(want); got != want {
			j.t.Errorf("got  %s\nwant %s\n%s", got, want, &j.stderr)
		}
	}

	t.Run("a batch job's slots, in one step", func(t *testing.T) {
		for _, mpi := range lab.MPIs {
			must("", mpi.Compile("exercise.c", folder+"/"+mpi.Name))
		}
		expect(inside(t, "sbatch -w <a>,<b> -n 3 -o out job >/dev/null; until grep -qs . done; do sleep 0.1; done; cat out", `
			export SLURM_EXPORT_ENV=NONE # as under sbatch --export=NONE
			huddle mpi -l sh -c 'echo $(hostname) $SLURM_STEP_ID $SLURM_NTASKS $SLURM_PROCID$SLURM_CPU_BIND'
			for program in openmpi4 openmpi5 mpich; do huddle mpi ./$program 3 collectives; done
			echo yes >done`), "[0] <a> 0 3 [1] <a> 0 3 [2] <b> 0 3"+strings.Repeat(" collectives on 3 ranks", 3))
	})
	t.Run("all its CPUs and GPUs, and no others", func(t *testing.T) {
		const show = `huddle mpi -ppn 1 sh -c 'echo $(hostname) $SLURM_CPUS_ON_NODE $(nproc) $CUDA_VISIBLE_DEVICES'`
		expect(inside(t, "salloc -Q -N 3 -n 5 --gpus-per-task=1 ./job", show), "<a> 2 2 0,1 <b> 2 2 0,1 <c> 1 1 0")
		expect(inside(t, "salloc -Q -w <a>,<b> -n 2 -c 2 --gres=gpu:1 --mem=500 srun -N 1 -n 1 ./job", show), "<a> 2 2 0 <b> 2 2 0")
	})
	t.Run("other nodes and more ranks are refused", func(t *testing.T) {
		j := inside(t, "salloc -Q -w <a> ./job", "huddle mpi -w <b> true; huddle mpi -w <a> -n 2 true").ends(2)
		j.complains(b + ": not in Slurm job")
		j.complains("2 ranks do not fit in the 1 slot of " + a)
		run(t, 3, fmt.Sprintf("SLURM_JOB_ID=9999 SLURM_JOB_NODELIST=%s huddle mpi true", a)).complains(a + ": unreachable: srun:")
	})
	t.Run("srun as a connect command", func(t *testing.T) {
		expect(inside(t, "salloc -Q -w <a>,<b> ./job", "huddle run -N --connect 'srun -u -N1 -n1 -w %h' hostname"), "<a> <b>")
	})
	t.Run("farm and send", func(t *testing.T) {
		expect(inside(t, "salloc -Q -w <b>,<c> ./job", `echo 'test -n "$SLURM_STEP_ID" && echo task' | huddle farm 2>/dev/null
			cd /tmp && seq 200000 >slurm-input && huddle mpi --send wc -l slurm-input; rm slurm-input`), "200000 slurm-input 200000 slurm-input task")
	})
	for name, end := range map[string]string{"scancel": "scancel --name=ending", "a killed root": "kill -KILL $(cat /mnt/slurm/pid)"} {
		t.Run(name+" leaves nothing", func(t *testing.T) {
			sleep := newSleeper()
			j := inside(t, "salloc -Q -J ending -N 3 ./job", "huddle mpi "+string(sleep)+` & echo $! >pid; wait $!; code=$?
				while squeue -hs | grep huddle; do sleep 0.1; done; [ $code != 0 ]`)
			sleep.await(t, 3)
			run(t, 0, end)
			sleep.await(t, 0)
			if err := j.Wait(); err != nil && name != "scancel" {
				t.Errorf("%v: %s", err, &j.stderr)
			}
		})
	}
}
