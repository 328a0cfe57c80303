#include "host/record/decoder.h"

const bool decoder_is_built_in = false;

void decoder_find(char path[PATH_MAX])
{
	*path = '\0';
}
