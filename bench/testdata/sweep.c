// Times MPI as ../sweep/main.go times mp, step for step.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { batches = 9 };
static const double batch_time = 2e-3;

static int rank, size;
static void *out, *in;

static double now(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static void ping_pong(void) {
	int other = 1 - rank;
	if (other == 1) MPI_Send(out, size, MPI_BYTE, other, 0, MPI_COMM_WORLD);
	MPI_Recv(in, size, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	if (other == 0) MPI_Send(out, size, MPI_BYTE, other, 0, MPI_COMM_WORLD);
}

static void allreduce(void) {
	if (size < 8) MPI_Allreduce(MPI_IN_PLACE, in, size, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD);
	else MPI_Allreduce(MPI_IN_PLACE, in, size / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static double batch(void (*step)(void), int steps) {
	MPI_Barrier(MPI_COMM_WORLD);
	double began = now(CLOCK_MONOTONIC);
	for (int i = 0; i < steps; i++) step();
	double slowest = now(CLOCK_MONOTONIC) - began;
	MPI_Allreduce(MPI_IN_PLACE, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	return slowest;
}

static int ascending(const void *a, const void *b) {
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median(void (*step)(void)) {
	int steps = 2;
	batch(step, steps);
	while ((batch(step, steps) < batch_time) | (batch(step, steps) < batch_time)) steps *= 2;
	double times[batches];
	for (int i = 0; i < batches; i++) times[i] = batch(step, steps);
	qsort(times, batches, sizeof *times, ascending);
	return times[batches / 2] / steps;
}

int main(int argc, char **argv) {
	int ranks, sum = 1;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (!strcmp(argv[1], "first")) {
		MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		if (sum != ranks) MPI_Abort(MPI_COMM_WORLD, 1);
		printf("%f\n", now(CLOCK_REALTIME));
	}
	for (int i = 2; i < argc; i++) {
		size = atoi(argv[i]);
		if (posix_memalign(&out, 4096, size) || posix_memalign(&in, 4096, size)) MPI_Abort(MPI_COMM_WORLD, 1);
		memset(out, 1, size);
		memset(in, 1, size);
		for (int j = 0; j < size / 8; j++) ((double *)in)[j] = 1;
		double seconds = strcmp(argv[1], "pingpong") ? median(allreduce) : median(ping_pong) / 2;
		if (rank == 0) printf("%d %g\n", size, seconds);
		free(out);
		free(in);
	}
	return MPI_Finalize();
}
