/* Rank 2 waits for a message that nobody sends, and the others for rank 2. */
#include <mpi.h>
#include <stdio.h>

static void receive(void) {
	int value;
	MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void settle(void) {
	MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	puts("ready");
	fflush(stdout);
	if (rank == 2)
		receive();
	settle();
	return MPI_Finalize();
}
