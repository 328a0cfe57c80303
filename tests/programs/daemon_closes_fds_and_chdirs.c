/*
 * A service closes every descriptor, changes directory, reuses the low numbers for its own file,
 * and then leaks.
 */
#include "scrub.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

__attribute__((noinline)) static void leak(void)
{
	memset(malloc(120), 'd', 120); /* SITE */
}

int main(void)
{
	struct stat st;

	for (int fd = 0; fd < 1024; fd++)
		close(fd);
#if __GLIBC_PREREQ(2, 34)
	closefrom(1024);
#endif
	if (chdir("/") != 0 || memfd_create("journal", 0) != 0)
		return 2;
	for (int fd = 1; fd < 32; fd++)
		if (dup2(0, fd) != fd)
			return 3;
	for (int i = 0; i < 50000; i++)
		free(malloc(16 + i % 200));
	/* Nothing was written to the journal, so it must still be empty. */
	if (fstat(0, &st) != 0 || st.st_size != 0)
		return 4;
	leak();
	scrub();
	return 0;
}
