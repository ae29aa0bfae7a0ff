// Ranks take turns until the file that is named exists. Rank 0 prints each hundredth.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int turns;

int main(int argc, char **argv) {
	int rank, size, done = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	setlinebuf(stdout);
	while (!done) {
		if (turns++ % 100 == 0 && rank == 0)
			printf("%d ranks are at turn %d\n", size, turns);
		usleep(5000);
		done = access(argv[1], F_OK) == 0;
		MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
	}
	MPI_Finalize();
	return 0;
}
