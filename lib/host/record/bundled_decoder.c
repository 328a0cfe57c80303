/* For the portable archive, which brings Zydis along. */
#include "host/record/decoder.h"
#include "host/util/installed_path.h"

#include <stdlib.h>

const bool decoder_is_built_in = true;

void decoder_find(char path[PATH_MAX])
{
	char *bundled = installed_path("lib/heaptrace/libZydis.so");

	if (!realpath(bundled, path))
		*path = '\0';
	free(bundled);
}
