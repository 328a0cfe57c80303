/* Maps COUNT regions of KIB each, dirties them, and keeps the latest KEPT of them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	size_t count = strtoul(argv[1], NULL, 10);
	size_t size = strtoul(argv[2], NULL, 10) << 10;
	size_t kept = strtoul(argv[3], NULL, 10);
	char **regions = calloc(kept, sizeof *regions);

	for (size_t i = 0; i < count; i++) {
		char **region = &regions[i % kept];

		if (*region)
			munmap(*region, size);
		*region = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		               0);
		if (*region == MAP_FAILED)
			abort();
		memset(*region, 1, size);
	}
	free(regions);
	printf("%zu\n", kept * size);
	return 0;
}
