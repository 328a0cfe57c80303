#include "host/holders/big_array.h"

#include "host/util/memory.h"
#include "shared/base/compiler.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	SMALLEST_ON_HUGE_PAGES = 8 << 20
};

void *big_array(size_t count, size_t item_size)
{
	char *items = xcalloc(count, item_size);
	size_t lead = (uintptr_t)items % (size_t)getpagesize();

	if (count * item_size >= SMALLEST_ON_HUGE_PAGES)
		madvise(items - lead, lead + count * item_size, MADV_HUGEPAGE);
	return items;
}
