#include "host/import/format.h"

#include <inttypes.h>
#include <stdarg.h>

void importer_cut(struct importer *importer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!importer->summary->cut)
		importer->summary->cut = xvasprintf(format, arguments);
	va_end(arguments);
}

bool importer_expected(struct importer *importer, const char *what)
{
	return failure_set(&importer->problem, "expected %s", what);
}

bool importer_check_size(struct importer *importer, uint64_t size)
{
	return size <= TRACE_MAX_BLOCK_SIZE ||
	       failure_set(&importer->problem, "no block can have %" PRIu64 " bytes", size);
}
