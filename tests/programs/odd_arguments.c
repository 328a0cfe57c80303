/* Prints what the allocator makes of odd arguments, to be held against glibc's own answers. */
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOW(call, alignment) (errno = EDOM, show(#call, call, alignment))

static void show(const char *call, void *block, size_t alignment)
{
	printf("%s: %s, errno %d, misaligned by %zu\n", call, block ? "block" : "NULL", errno,
	       (uintptr_t)block % alignment);
	free(block);
}

int main(void)
{
	static const size_t sizes[] = {
		0, 1, 100, (size_t)1 << 50, PTRDIFF_MAX, SIZE_MAX - 4096, SIZE_MAX
	};
	static const size_t alignments[] = {
		0, 1, 4, 8, 24, 64, 1 << 21, (size_t)1 << 63, SIZE_MAX
	};

	for (const size_t *size = sizes; size < sizes + sizeof sizes / sizeof *sizes; size++) {
		SHOW(malloc(*size), 16);
		SHOW(calloc(*size, 3), 16);
		SHOW(realloc(NULL, *size), 16);
		SHOW(reallocarray(NULL, *size, 2), 16);
		SHOW(valloc(*size), 4096);
		SHOW(pvalloc(*size), 4096);
		for (size_t i = 0; i < sizeof alignments / sizeof *alignments; i++) {
			size_t least = alignments[i] > 16 ? alignments[i] & -alignments[i] : 16;
			void *block = NULL;

			/* An older glibc overflows here, and crashes. */
			if (alignments[i] + *size == SIZE_MAX && *size == PTRDIFF_MAX)
				continue;
			SHOW(memalign(alignments[i], *size), least);
			SHOW(aligned_alloc(alignments[i], *size), least);
			printf("%zu %zu: %d\n", alignments[i], *size,
			       posix_memalign(&block, alignments[i], *size));
			SHOW(block, least);
		}
	}
	SHOW(realloc(malloc(8), 0), 1);
	SHOW(reallocarray(malloc(8), 0, 5), 1);
	return 0;
}
