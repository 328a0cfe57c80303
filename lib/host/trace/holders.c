#include "host/trace/holders.h"

#include "host/trace/writer_private.h"
#include "shared/base/compiler.h"

void trace_add_holders(struct trace_writer *writer, uint32_t process,
                       const struct trace_holders *holders)
{
	const uint64_t totals[] = { holders->snapshot, holders->time_us, holders->bytes,
		                    holders->count };

	writer_add_sized(writer, RECORD_HOLDERS, process, totals, COUNT_OF(totals), NULL);
	for (size_t i = 0; i < holders->paths.count; i++) {
		const struct trace_holder *path = &holders->paths.items[i];
		const uint64_t numbers[] = { path->parent, path->stack, path->bytes, path->count };

		writer_add_sized(writer, RECORD_HOLDER, process, numbers, COUNT_OF(numbers),
		                 path->root);
	}
}
