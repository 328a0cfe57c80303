#include "host/record/decoder.h"

#include "shared/system/cpu.h"

const bool decoder_is_built_in = CPU_ELF_MACHINE != EM_X86_64;

void decoder_find(char path[PATH_MAX])
{
	*path = '\0';
}
