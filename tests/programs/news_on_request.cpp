// Prints its pid. For each line of input it keeps 100 bytes, and uses new in other ways.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <sys/prctl.h>
#include <unistd.h>

struct alignas(64) Aligned {
	char bytes[64];
};

static char *kept;

static void serve()
{
	size_t too_much = size_t{ 1 } << 60;

	kept = new char[100];
	delete new Aligned;
	delete new (std::nothrow) int;
	if (new (std::nothrow) char[too_much] != nullptr)
		abort();
}

int main()
{
	char line[8];

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	while (fgets(line, sizeof line, stdin) != nullptr) {
		serve();
		if (write(STDOUT_FILENO, "\n", 1) != 1)
			return 1;
	}
}
