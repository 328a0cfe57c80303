#include "guest/access/x86_64/comparison.h"

static uint32_t checksum_of(const struct source *source)
{
	uint32_t checksum = 0;

	for (size_t i = 0; i < source->end - source->pc; i++)
		__asm__("crc32b %1, %0" : "+r"(checksum) : "m"(source->bytes[i]));
	return checksum;
}

/* Adds the code at rax to ecx. Every load is aligned: a program may have the processor check that.
 */
static void emit_checksum(struct emitter *emitter, const struct source *source)
{
	for (uintptr_t at = source->pc; at < source->end;) {
		size_t size = sizeof(uint64_t);

		while (at % size || at + size > source->end)
			size /= 2;
		if (size == 2)
			emit(emitter, 0x66);
		emit(emitter, 0xF2, size == 8 ? 0x48 : 0x40, 0x0F);
		emit_operation(emitter, false, size == 1 ? 0x38F0 : 0x38F1, RCX,
		               based_on(RAX, (int32_t)(at - source->pc)));
		at += size;
	}
}

/* crc32 and jrcxz leave the flags alone. */
void emit_comparison(struct emitter *emitter, const struct source *source)
{

	emit_entry(emitter, STATE_INTACT, ENTRY_PLAIN);
	emit_move_stack(emitter, -RED_ZONE);
	emit_position(emitter, STATE_BELOW_128);
	emit_save(emitter, RAX, SAVED_RAX);
	emit_save(emitter, RCX, SAVED_RCX);
	emit_position(emitter, STATE_BELOW_128_RAX_RCX_SAVED);
	emit_constant(emitter, RAX, source->pc);
	emit(emitter, 0xB9, 0, 0, 0, 0); /* mov ecx, 0 */

	emit_checksum(emitter, source);
	emit_operation(emitter, false, OP_LEA, RCX,
	               based_on(RCX, (int32_t)(0 - checksum_of(source))));
	emit_restore(emitter, RAX, SAVED_RAX);
	uint8_t *is_unchanged = emit_if_rcx_is_zero(emitter);

	emit_restore(emitter, RCX, SAVED_RCX);
	emit_move_stack(emitter, RED_ZONE);
	emit_position(emitter, STATE_INTACT);
	emit_exit(emitter, OP_JUMP, STUB_STALE, ENTRY_PLAIN, source->pc);
	land_here(emitter, is_unchanged);
	emit_position(emitter, STATE_BELOW_128_RCX_SAVED);
	emit_restore(emitter, RCX, SAVED_RCX);
	emit_move_stack(emitter, RED_ZONE);
}
