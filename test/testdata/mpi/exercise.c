// exercise SIZE PART [ARGUMENT] uses one part of MPI and checks the results.
// Every part first checks that the world has SIZE ranks.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define MOST 64
#define CHECK(truth) do { if (!(truth)) { \
	fprintf(stderr, "rank %d, line %d: not %s\n", rank, __LINE__, #truth); \
	MPI_Abort(WORLD, 99); } } while (0)

static int rank, size;

static MPI_Comm node(void) {
	MPI_Comm comm;
	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &comm);
	return comm;
}

// Prints a number of each rank's.
static void report(const char *title, int mine) {
	int all[MOST];
	MPI_Gather(&mine, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD);
	if (rank != 0) return;
	printf("%s:", title);
	for (int i = 0; i < size; i++) printf(" %d", all[i]);
	printf("\n");
}

static void collectives(void) {
	int sum, out[MOST], in[MOST];
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
	CHECK(sum == size * (size - 1) / 2);
	for (int i = 0; i < size; i++) out[i] = rank * 100 + i;
	MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
	for (int i = 0; i < size; i++) CHECK(in[i] == i * 100 + rank);
	static int large[1 << 18];
	for (int i = 0; rank == size - 1 && i < 1 << 18; i++) large[i] = i;
	MPI_Bcast(large, 1 << 18, MPI_INT, size - 1, WORLD);
	for (int i = 0; i < 1 << 18; i++) CHECK(large[i] == i);
}

// Reports the lowest rank on each rank's node, read from memory that they share.
static void split(void) {
	MPI_Comm near = node();
	MPI_Win window;
	MPI_Aint length;
	int unit, *mine, *lowest;
	MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, near, &mine, &window);
	MPI_Win_shared_query(window, 0, &length, &unit, &lowest);
	*mine = rank;
	MPI_Win_fence(0, window);
	report("leaders", *lowest);
	MPI_Win_free(&window);
	MPI_Comm_free(&near);
}

static void onesided(void) {
	MPI_Win window;
	int *cells, next = (rank + 1) % size, one = 1, got = -1;
	MPI_Win_allocate(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &cells, &window);
	cells[0] = -1, cells[1] = 0;
	MPI_Win_fence(0, window);
	MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
	MPI_Accumulate(&one, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	CHECK(cells[0] == (rank + size - 1) % size);
	MPI_Barrier(WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	MPI_Get(&got, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
	MPI_Win_unlock(0, window);
	CHECK(got == size);
	MPI_Win_free(&window);
}

// Each rank writes a letter, and reads them all.
static void io(const char *path) {
	MPI_File file;
	char letter = 'a' + rank, all[MOST];
	MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
	MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
	MPI_File_write_at_all(file, rank, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE);
	MPI_File_sync(file);
	MPI_Barrier(WORLD);
	MPI_File_sync(file);
	MPI_File_read_at_all(file, 0, all, size, MPI_CHAR, MPI_STATUS_IGNORE);
	for (int i = 0; i < size; i++) CHECK(all[i] == 'a' + i);
	MPI_File_close(&file);
}

static void programs(void) {
	int *number, known;
	MPI_Comm_get_attr(WORLD, MPI_APPNUM, &number, &known);
	CHECK(known);
	report("programs", *number);
}

// The last rank aborts while the others wait, with shared memory in use.
static void quit(int code) {
	MPI_Win window;
	int *cell;
	MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, node(), &cell, &window);
	MPI_Barrier(WORLD);
	if (rank == size - 1) {
		printf("last words\n");
		MPI_Abort(WORLD, code);
	}
	pause();
}

static void spawn(void) {
	MPI_Comm children;
	MPI_Comm_spawn("/bin/true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
}

static void publish(void) {
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	char port[MPI_MAX_PORT_NAME] = "port";
	CHECK(MPI_Publish_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS);
	CHECK(MPI_Lookup_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS);
}

static void allowed(char *list) {
	FILE *status = fopen("/proc/self/status", "r");
	char line[4096];
	while (fgets(line, sizeof line, status) && sscanf(line, "Cpus_allowed_list: %s", list) != 1) {}
	fclose(status);
}

int main(int argc, char **argv) {
	char before[4096], after[4096];
	allowed(before);
	MPI_Init(&argc, &argv);
	allowed(after);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	CHECK(argc > 2 && size == atoi(argv[1]) && size <= MOST);
	CHECK(strcmp(before, after) == 0); // the library leaves the binding alone
	const char *part = argv[2];
	if (!strcmp(part, "collectives")) collectives();
	else if (!strcmp(part, "split")) split();
	else if (!strcmp(part, "onesided")) onesided();
	else if (!strcmp(part, "io")) io(argv[3]);
	else if (!strcmp(part, "programs")) programs();
	else if (!strcmp(part, "abort")) quit(atoi(argv[3]));
	else if (!strcmp(part, "spawn")) spawn();
	else if (!strcmp(part, "publish")) publish();
	else CHECK(!"a known part");
	if (rank == 0) printf("%s on %d ranks\n", part, size);
	return MPI_Finalize();
}
