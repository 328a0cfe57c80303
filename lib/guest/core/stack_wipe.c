#include "guest/core/stack_wipe.h"

enum {
	DEEPEST_FRAMES_BYTES = 1792
};

void *after_wiping_stack(void *block)
{
	char frames[DEEPEST_FRAMES_BYTES];
	size_t size = sizeof frames;

	/* Knowing the size, gcc would inline a slow string instruction. */
	__asm__("" : "+r"(size));
	memset(frames, 0, size);
	__asm__ volatile("" : : "r"(frames) : "memory");
	return block;
}
