#include "support/random_code.h"

#include "support/random.h"
#include "support/shell.h"

#include <stdio.h>

enum {
	SEQUENCES = 30,
	STEPS = 50,
	DEEPEST_NESTING = 2,
	REGISTERS = 31,
	LINK = 30,
	/* Offsets in the program's struct machine. */
	AT_FLAGS = 248,
	AT_VECTORS = 256,
	AT_BLOCK = 320,
	AT_DATA = 328,
	/* How far into its block the base register points. */
	BASE_OFFSET = 512,
	FAR_OFFSET = 0x7FF00000
};

struct writer {
	FILE *file;
	uint64_t random;
	unsigned labels;
	unsigned base; /* the one register that holds an address */
	unsigned depth;
};

#define below(limit) ((unsigned)random_below(&writer->random, limit))
#define one_of(...)                                                                                \
	((const char *[]){ __VA_ARGS__ }[below(COUNT_OF(((const char *[]){ __VA_ARGS__ })))])
#define line(format, ...) fprintf(writer->file, format "\n", ##__VA_ARGS__)

static void write_steps(struct writer *writer, unsigned count);

/* Half the time one of those that the copies borrow. */
static unsigned data_register(struct writer *writer)
{
	static const unsigned borrowed[] = { 14, 15, 16, 17, LINK };
	unsigned number = below(2) ? below(REGISTERS) : borrowed[below(COUNT_OF(borrowed))];

	return number == writer->base ? data_register(writer) : number;
}

static void write_arithmetic(struct writer *writer)
{
	line("%s x%u, x%u, x%u", one_of("adds", "adcs", "sbcs", "eor", "ands", "ror"),
	     data_register(writer), data_register(writer), data_register(writer));
}

static void write_access(struct writer *writer)
{
	unsigned base = writer->base;
	unsigned data = data_register(writer);
	int offset = 16 * ((int)below(30) - 15);

	switch (below(6)) {
	case 0:
		line("%s w%u, [x%u, #%d]", one_of("ldurb", "ldursh", "ldur", "sturb", "stur"), data,
		     base, offset + (int)below(16));
		break;
	case 1:
		line("and x%u, x%u, #255; %s x%u, [x%u, x%u, lsl #3]", data, data,
		     one_of("ldr", "str"), data_register(writer), base, data);
		break;
	case 2:
		line("%s q%u, q3, [x%u, #%d]", one_of("ldp", "stp"), below(3), base, offset);
		break;
	case 3:
		line("str x%u, [x%u, #%d]!; ldr d%u, [x%u], #%d", data, base, offset, below(4),
		     base, -offset);
		break;
	case 4:
		line("%s {v0.4h-v2.4h}, [x%u]", one_of("ld3", "st3", "ld3r"), base);
		break;
	default:
		line("%s x%u, [x%u]", one_of("ldar", "stlr", "ldxr"), data, base);
	}
}

static void write_relative_to_pc(struct writer *writer)
{
	unsigned data = data_register(writer);

	if (below(2)) {
		line("adrp x%u, near_data; add x%u, x%u, :lo12:near_data; ldr x%u, [x%u, #%u]",
		     data, data, data, data, data, AT_DATA + 8 * below(32));
		return;
	}
	if (below(2))
		line("ldr %s%u, 1f", one_of("s", "d", "q"), below(4));
	else
		line("%s%u, 1f", one_of("ldr w", "ldr x", "ldrsw x"), data);
	line("b 2f; 1: .long %u, %u, %u, %u; 2:", below(~0U), below(~0U), below(~0U), below(~0U));
}

static void write_indirect_jump(struct writer *writer)
{
	unsigned data = data_register(writer);

	line("adr x%u, 1f; %s x%u; udf #0; 1: bti j; mov x%u, #%u", data, one_of("br", "ret"), data,
	     data, below(100));
}

static void write_branch(struct writer *writer)
{
	unsigned label = writer->labels++;

	if (below(2))
		line("b.%s .L%u", one_of("eq", "ne", "cs", "mi", "vc", "hi", "ge", "le", "al"),
		     label);
	else if (below(2))
		line("%s x%u, #%u, .L%u", one_of("tbz", "tbnz"), data_register(writer), below(64),
		     label);
	else
		line("%s w%u, .L%u", one_of("cbz", "cbnz"), data_register(writer), label);
	write_steps(writer, 1 + below(6));
	line(".L%u:", label);
}

static void write_loop(struct writer *writer)
{
	unsigned label = writer->labels++;
	unsigned count = data_register(writer);

	line("mov x%u, #%u; .L%u: str x%u, [sp, #-16]!", count, 1 + below(4), label, count);
	write_steps(writer, 1 + below(6));
	line("ldr x%u, [sp], #16; sub x%u, x%u, #1; cbnz x%u, .L%u", count, count, count, count,
	     label);
}

static void write_call(struct writer *writer)
{
	unsigned label = writer->labels++;
	unsigned target = data_register(writer);

	if (below(2))
		line("bl .L%u", label);
	else
		line("adr x%u, .L%u; blr x%u", target, label, target);
	line("mov x30, #1; b .Lafter%u", label);
	line(".L%u: bti c; str x30, [sp, #-16]!; mov x30, #2; mov x%u, #3", label, target);
	write_steps(writer, 1 + below(6));
	line("ldr x30, [sp], #16; ret; .Lafter%u:", label);
}

static void write_steps(struct writer *writer, unsigned count)
{
	/* Those that nest come last. */
	static void (*const steps[])(struct writer *) = {
		write_arithmetic,     write_arithmetic,    write_access, write_access, write_access,
		write_relative_to_pc, write_indirect_jump, write_branch, write_loop,   write_call
	};
	size_t choices = COUNT_OF(steps) - (writer->depth++ >= DEEPEST_NESTING ? 3 : 0);

	while (count--)
		steps[below(choices)](writer);
	writer->depth--;
}

static void write_saved_registers(struct writer *writer, const char *operation)
{
	for (unsigned i = 19; i < REGISTERS; i += 2)
		line("%s x%u, x%u, [sp, #%u]", operation, i, i + 1, 8 * (i - 19));
}

/* The base register points to the struct machine meanwhile. */
static void write_machine(struct writer *writer, const char *operation)
{
	unsigned base = writer->base;

	line("adrp x%u, near_data; add x%u, x%u, :lo12:near_data", base, base, base);
	for (unsigned i = 0; i < 4; i++)
		line("%s q%u, [x%u, #%u]", operation, i, base, AT_VECTORS + 16 * i);
	for (unsigned i = 0; i < REGISTERS; i++)
		if (i != base)
			line("%s x%u, [x%u, #%u]", operation, i, base, 8 * i);
}

static void write_sequence(struct writer *writer, unsigned index)
{
	unsigned base = writer->base = 1 + below(LINK - 1);

	line("sequence_%u: bti c; sub sp, sp, #96", index);
	write_saved_registers(writer, "stp");
	line("adrp x0, near_data; ldr x0, [x0, :lo12:near_data + %d]; msr nzcv, x0", AT_FLAGS);
	write_machine(writer, "ldr");
	line("ldr x%u, [x%u, #%d]; add x%u, x%u, #%d", base, base, AT_BLOCK, base, base,
	     BASE_OFFSET);
	write_steps(writer, STEPS);
	write_machine(writer, "str");
	line("mrs x0, nzcv; str x0, [x%u, #%d]", base, AT_FLAGS);
	write_saved_registers(writer, "ldp");
	line("add sp, sp, #96; ret");
}

void write_random_code(const char *path, uint64_t seed)
{
	struct writer *writer = &(struct writer){ fopen(path, "w"), seed, .labels = 0 };

	assert_non_null(writer->file);
	line(".section .note.GNU-stack, \"\", %%progbits");
	line(".globl code_start, code_end, sequence_offsets, far_offset, near_data");
	line(".bss; .p2align 4; near_data: .zero 1024");
	line(".text; .p2align 16; code_start: udf #0");
	for (unsigned i = 0; i < SEQUENCES; i++)
		write_sequence(writer, i);
	line("code_end: .section .rodata; .p2align 2; far_offset: .long %d; sequence_offsets:",
	     FAR_OFFSET);
	for (unsigned i = 0; i < SEQUENCES; i++)
		line(".long sequence_%u - code_start", i);
	line(".long 0");
	assert_int_equal(fclose(writer->file), 0);
}
