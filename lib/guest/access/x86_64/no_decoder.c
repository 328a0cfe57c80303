/* Stands in for decoder.c in a build without Zydis, whose recorder never asks for access checks. */
#include "guest/access/x86_64/decoder.h"

bool decoder_start(const char *path)
{
	(void)path;
	return false;
}

bool decode(const uint8_t *bytes, size_t size, uintptr_t pc, struct instruction *instruction)
{
	(void)bytes;
	(void)size;
	(void)pc;
	(void)instruction;
	return false;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the real one writes them */
enum machine_register decoder_rebase(uint8_t *bytes, const struct instruction *instruction)
{
	(void)bytes;
	(void)instruction;
	return NO_REGISTER;
}
