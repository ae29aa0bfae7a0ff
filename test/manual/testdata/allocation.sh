# Inside an allocation of a site's own Slurm.
cd /mnt/work
allocated() { take "$1" && salloc -Q "${@:2}" bash -c "$line" >"$said" 2>&1; }

page slurm
program solver 'echo "rank $PMI_RANK of $PMI_SIZE"'
block '#SBATCH' >job.sh
sbatch --wait -o "$said" job.sh
says_lines 128 'of 128$'

page tree
allocated 'srun -u' -N 2 && says_lines 2 ' load average'
page farm
program simulate 'echo "seed $2"'
allocated simulate -N 2 -n 4 && says_lines 1000 '^seed '
page mp
SLURM_CPU_BIND=none run 'srun --mpi' && says_lines 1 '3\.14159'
