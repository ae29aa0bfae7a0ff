// The least that an MPI program does. Each rank prints when it began and when it ended.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_REALTIME, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static double began;

// This runs before the libraries' own constructors, which are part of a rank's life.
static void begin(void) { began = now(); }
__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = begin;

int main(int argc, char **argv) {
	int one = 1, sum;
	MPI_Init(&argc, &argv);
	MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
	printf("%f %f\n", began, now());
	return sum != atoi(argv[1]);
}
