/*
 * Prints its pid, and for each line of input uses the allocator that a library's variables name.
 * With LIBRARY, this is that library.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

struct hooks {
	void *(*allocate)(size_t size);
	void (*release)(void *block);
};

#ifdef LIBRARY
struct hooks hooks = { malloc, free };
#else
extern struct hooks hooks;

int main(void)
{
	char line[8];

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	while (fgets(line, sizeof line, stdin)) {
		hooks.release(hooks.allocate(100));
		if (write(STDOUT_FILENO, "\n", 1) != 1)
			return 1;
	}
}
#endif
