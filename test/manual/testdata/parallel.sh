# Parallel programs. Where an example has many ranks, a script stands in for the program.
cd /mnt/work
for name in a.out solver master worker; do program $name 'echo "${0##*/} $PMI_RANK of $PMI_SIZE: $*"'; done
echo 'n[1-4] slots=8' >hosts

for page in mpi mpi-options; do
	run '-n 4 ./a.out' && says_lines 4 '^a.out . of 4'
	run '-ppn 8' && says_lines 128 '^solver .* of 128: in'
	run '-f hosts' && says '^master 0 of 32' '^worker 31 of 32'
done
run Cpus_allowed_list && says_lines 4 'Cpus_allowed_list'

page mp
cp /mnt/built/* .
run './pi  ' && says '3\.14159'
run 'huddle mpi' && says '3\.14159'
PATH=/opt/huddle-mpi/mpich/bin:$PATH run mpiexec && says_lines 1 '3\.14159'
page transport
run './transport  ' && says "${line##*# }"
run 'huddle mpi' && says 'k = 1\.23'

page debug
cp /mnt/bin/ring .
run './ring' <<<$'break MPI_Send\ncontinue &\nwait\nup\nprint tag' && says '^\[0-3\] started: main' '^\[2\] tag = 8$'
block 'wait any' >script
program crash 'kill -SEGV $$'
huddle debug -n 1 --script script /bin/sh crash >"$said" 2>&1 || says SEGV
cp ring solver
huddle mpi -w n01,n02 -ppn 2 ./solver >/dev/null 2>&1 &
trap "kill $!; wait" EXIT
stuck() { huddle stacks -w n01,n02 | grep MPI_Recv; }
eventually stuck
run "--attach -w" <<<bt && says MPI_Recv MPI_Barrier
unrun 'its pids are made up' n01:4242
page stacks
run 'huddle stacks' && says '^\[0-1,3\] 3 ranks on n\[1-2\]' MPI_Recv
kill $!
wait
trap - EXIT

page farm
seq -f 'echo task %g' 100 >commands.txt
run commands.txt && says_lines 100 '^task '
run commands.txt && says_lines 0 '^task '
touch a.fa 'b c.fa'
program align 'echo "aligned $1"'
huddle run -g compute 'ln -s /mnt/work/align bin/'
PATH=$PATH:$PWD run align
[ "$(cat 'b c.out')" = 'aligned b c.fa' ]

page mpi-options
mkdir -p ~/PROJECT/{run,tables} && cd ~/PROJECT
touch mesh.dat run/a.toml tables/t libfast.so
program solver 'ls mesh.dat run/a.toml tables/t libfast.so 2>/dev/null | tee result.dat'
run --send && says mesh.dat run/a.toml
run --input && says tables/t libfast.so
run 'huddle get'
grep -q libfast.so n1/result.dat
run 'rm -r'
