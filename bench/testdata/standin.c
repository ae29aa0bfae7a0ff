// A stand-in for an MPICH rank's start-up: it publishes an address, waits for all the
// others, and fetches those of its neighbours. Unlike a real one, it sleeps as it waits.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int server;

// ask returns the answer, which must hold the expected text.
static char *ask(const char *expected, const char *format, ...) {
	static char line[4096];
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(line, sizeof line, format, arguments);
	va_end(arguments);
	if (write(server, line, length) != length) exit(1);
	for (length = 0; length == 0 || line[length - 1] != '\n';) {
		int got = read(server, line + length, sizeof line - 1 - length);
		if (got <= 0) exit(1);
		length += got;
	}
	line[length] = 0;
	if (!strstr(line, expected)) {
		fprintf(stderr, "no %s in %s", expected, line);
		exit(1);
	}
	return strstr(line, expected) + strlen(expected);
}

int main(int argc, char **argv) {
	int rank = atoi(getenv("PMI_RANK")), size = atoi(getenv("PMI_SIZE"));
	char space[256], address[128];
	if (argc != 2 || size != atoi(argv[1])) return 1;
	server = atoi(getenv("PMI_FD"));
	ask("rc=0", "cmd=init pmi_version=1 pmi_subversion=1\n");
	ask("cmd=maxes", "cmd=get_maxes\n");
	ask("appnum=0", "cmd=get_appnum\n");
	sscanf(ask("kvsname=", "cmd=get_my_kvsname\n"), "%255s", space);
	ask("vector", "cmd=get kvsname=%s key=PMI_process_mapping\n", space);
	ask("rc=0", "cmd=put kvsname=%s key=card%d value=%0100d\n", space, rank, rank);
	ask("cmd=barrier_out", "cmd=barrier_in\n");
	for (int step = 1; step < size; step *= 2) { // the partners in a reduction
		int peer = (rank + step) % size;
		sprintf(address, "value=%0100d", peer);
		ask(address, "cmd=get kvsname=%s key=card%d\n", space, peer);
	}
	ask("cmd=barrier_out", "cmd=barrier_in\n");
	ask("cmd=finalize_ack", "cmd=finalize\n");
	if (rank == 0) puts("wired");
	return 0;
}
