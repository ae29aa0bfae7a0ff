# A new user's first job.
page tour
run mpicc
run sbatch
stuck() { huddle stacks "$job" | grep -A 3 '^\[0-1,3\] 3 ranks' | grep MPI_Barrier; }
eventually stuck
run 'huddle top' && says '^n01 +ok .* ann$'
run 'huddle stacks' && says '^\[2\] n0' MPI_Recv
run 'huddle debug' && says '^\[0-1,3\] tag = 7$' '^\[2\] tag = 8$'
scancel "$job"
