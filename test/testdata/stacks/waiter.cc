// Waits for the end of its input, with a second thread, in calls whose names are hard to parse.
#include <cstdio>
#include <thread>
#include <unistd.h>

namespace grid {
template <typename T> struct Halo {
	__attribute__((always_inline)) inline void drain() {
		for (char c; read(0, &c, 1) > 0;) {}
	}
	void operator()(T, int (*)(const char *)) { drain(); }
};
}

static void idle() {
	puts("ready");
	fflush(stdout);
	pause();
}

int main() {
	std::thread(idle).detach();
	grid::Halo<double>()(0, puts);
	_exit(0);
}
