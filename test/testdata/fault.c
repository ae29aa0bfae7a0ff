// fault SIZE WHEN HOW: the last rank fails, before or after MPI_Init, while the others
// wait for it. With HOW as "none", all say how many share their node, and then sleep.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void fail(const char *how) {
	for (int line = 1; line <= 3000; line++) printf("line %d\n", line); // and never flushed
	if (!strcmp(how, "crash")) raise(SIGKILL);
	if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 9);
	exit(atoi(how));
}

int main(int argc, char **argv) {
	const char *when = argv[2], *how = argv[3];
	int wanted = atoi(argv[1]), last = atoi(getenv("HUDDLE_RANK")) == wanted - 1, size, *cell;
	if (last && !strcmp(when, "before")) fail(how);
	MPI_Init(&argc, &argv);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (size != wanted) return 99;

	MPI_Comm node;
	MPI_Win window;
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, node, &cell, &window);
	MPI_Barrier(MPI_COMM_WORLD);
	if (!strcmp(how, "none")) {
		MPI_Comm_size(node, &size);
		printf("%s has %d\n", getenv("HUDDLE_NODE"), size);
	} else if (last) {
		fail(how);
	}
	for (;;) pause();
}
