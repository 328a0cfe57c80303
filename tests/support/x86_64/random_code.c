#include "support/random_code.h"

#include "support/random.h"
#include "support/shell.h"

#include <stdbool.h>
#include <stdio.h>

enum {
	SEQUENCES = 60,
	STEPS = 50,
	DEEPEST_NESTING = 2,
	RCX = 1,
	RSP = 4,
	/* Offsets in the program's struct machine. */
	AT_FLAGS = 128,
	AT_VECTORS = 136,
	AT_BLOCK = 200,
	AT_DATA = 208,
	/* How far into its block the base register points. */
	BASE_OFFSET = 128,
	/* Within reach of the original, but hardly of a copy. */
	FAR_OFFSET = 0x7FF00000
};

#define NUMBERED(suffix)                                                                           \
	"r8" suffix, "r9" suffix, "r10" suffix, "r11" suffix, "r12" suffix, "r13" suffix,          \
		"r14" suffix, "r15" suffix

/* By the logarithm of the width. */
static const char *const names[4][16] = {
	{ "al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil", NUMBERED("b") },
	{ "ax", "cx", "dx", "bx", "sp", "bp", "si", "di", NUMBERED("w") },
	{ "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", NUMBERED("d") },
	{ "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", NUMBERED("") },
};
static const char *const *const full = names[3];
static const char *const widths[] = { "byte", "word", "dword", "qword" };
static const char *const conditions[] = { "o", "no", "b", "ae", "e", "ne", "be", "a",
	                                  "s", "ns", "p", "np", "l", "ge", "le", "g" };

struct writer {
	FILE *file;
	uint64_t random;
	bool passes_flags;
	unsigned labels;
	unsigned base; /* the one register that holds an address */
	unsigned depth;
	bool uses_red_zone;
	char operand[64];
};

#define line(...) (fprintf(writer->file, __VA_ARGS__), fputc('\n', writer->file))
#define below(limit) ((unsigned)random_below(&writer->random, limit))
#define any_of(array) ((array)[below(COUNT_OF(array))])
#define one_of(...) any_of(((const char *const[]){ __VA_ARGS__ }))

static void write_steps(struct writer *writer, unsigned count);

static unsigned data_register(struct writer *writer)
{
	unsigned number = below(16);

	return number == RSP || number == writer->base ? data_register(writer) : number;
}

/* May write an instruction that sets up an index. There is room for 16 bytes at the operand. */
static const char *memory(struct writer *writer)
{
	const char *base = full[writer->base];
	int displacement = (int)below(2 * (uint64_t)BASE_OFFSET) - BASE_OFFSET;
	unsigned index = data_register(writer);
	unsigned other = data_register(writer);
	unsigned number = below(240);

#define operand(...)                                                                               \
	(snprintf(writer->operand, sizeof writer->operand, __VA_ARGS__), writer->operand)
	switch (below(8)) {
	case 0:
		return operand("[%s]", base);
	case 1:
		return operand("[%s%+d]", base, displacement);
	case 2:
		return operand("[%s+%u]", base, 16 * number);
	case 3:
		return operand("[%s*1%+d]", base, displacement);
	case 4:
		return operand("[rip+near_data+%u]", AT_DATA + number);
	case 5:
		return operand("[rip+code_start+%u]", FAR_OFFSET + number);
	default:
		line("movzx %s, %s", names[2][index], names[0][other]);
		return operand("[%s+%s*%u%+d]", base, full[index], 1U << number % 4, displacement);
	}
}

/* None of these leaves a flag undefined that a processor might keep as it was. */
static void write_arithmetic(struct writer *writer)
{
	const char *both = one_of("mov", "mov", "mov", "mov", "add", "sub", "adc", "sbb", "cmp",
	                          "xor", "and", "or");
	const char *single = one_of("inc", "dec", "neg", "not");
	unsigned width = below(4);
	const char *one = names[width][data_register(writer)];
	const char *other = names[width][data_register(writer)];
	const char *place = memory(writer);

	switch (below(7)) {
	case 0:
		line("%s %s, %s", both, one, other);
		break;
	case 1:
		line("%s %s ptr %s", single, widths[width], place);
		break;
	case 2:
		line("%s %s ptr %s, 0x%cD", both, widths[width], place, "5DF"[below(3)]);
		break;
	case 3:
	case 4:
		line("%s %s, %s", both, place, one);
		break;
	default:
		line("%s %s, %s", both, one, place);
	}
}

static void write_special(struct writer *writer)
{
	const char *condition = any_of(conditions);
	const char *number = full[data_register(writer)];
	unsigned vector = below(4);
	const char *place = memory(writer);

	switch (below(9)) {
	case 0:
		line("set%s byte ptr %s", condition, place);
		break;
	case 1:
		line("cmov%s %s, %s", condition, number, place);
		break;
	case 2:
		line("movsx %s, %s ptr %s", number, widths[vector % 2], place);
		break;
	case 3:
		line("movdqu %s, xmm%u", place, vector);
		break;
	case 4:
		line("movdqu xmm4, %s; paddb xmm%u, xmm4", place, vector);
		break;
	case 5:
		line("lock xadd [%s+%u], %s", full[writer->base], 8 * vector, number);
		break;
	case 6:
		line("rcl qword ptr %s, 1", place);
		break;
	case 7:
		/* A count of zero keeps the flags. */
		if (writer->base != RCX)
			line("mov ecx, %u; ror %s, cl", vector % 2, number);
		break;
	default:
		line("%s", one_of("stc", "clc", "cmc"));
	}
}

static void write_branch(struct writer *writer)
{
	unsigned label = writer->labels++;

	if (writer->base == RCX || below(4))
		line("j%s .L%u", any_of(conditions), label);
	else
		line("movzx ecx, cl; %s 1f; jmp 2f; 1: jmp .L%u; 2:",
		     one_of("jrcxz", "loop", "loope", "loopne"), label);
	write_steps(writer, 1 + below(5));
	line(".L%u:", label);
}

static void write_loop(struct writer *writer)
{
	unsigned label = writer->labels++;

	line("push %u; .L%u:", 1 + below(4), label);
	write_steps(writer, 1 + below(5));
	line("dec qword ptr [rsp]; jnz .L%u; lea rsp, [rsp+8]", label);
}

/* The label's address is gone from the register once the code there has begun. */
static void write_indirect(struct writer *writer, const char *branch, unsigned label,
                           const char *target)
{
	line("lea %s, [rip+.L%u]", target, label);
	if (below(2))
		line("%s %s", branch, target);
	else
		line("mov [rip+slot], %s; lea %s, [rip+slot]; %s [%s]", target, target, branch,
		     target);
}

static void write_indirect_jump(struct writer *writer)
{
	unsigned label = writer->labels++;
	const char *target = full[data_register(writer)];

	write_indirect(writer, "jmp", label, target);
	line(".byte 0x0F, 0xFF; .L%u: mov %s, %u", label, target, label);
}

static void write_call(struct writer *writer)
{
	unsigned label = writer->labels;
	const char *target = full[data_register(writer)];
	bool is_direct = below(2);
	unsigned popped = below(3) * 8;
	const char *flags_use = writer->passes_flags ? "adc" : "add";

	writer->labels += 2;
	line("jmp .L%u; .L%u:", label + 1, label);
	line("mov %s, %u; %s %s, %s", target, label, flags_use, target, target);
	write_steps(writer, below(6));
	line(popped ? "ret %u" : "ret", popped);
	line(".L%u: lea rsp, [rsp-%u]", label + 1, popped);
	if (is_direct)
		line("call .L%u", label);
	else
		write_indirect(writer, "call", label, target);
	line("%s %s, %s", flags_use, target, target);
}

static void write_push(struct writer *writer)
{
	const char *place = memory(writer);

	line("push qword ptr %s; pop %s", place, full[data_register(writer)]);
}

static void write_red_zone(struct writer *writer)
{
	const char *number = full[data_register(writer)];

	for (int offset = 8; offset <= 128; offset += 8)
		line("mov [rsp-%d], %s", offset, full[data_register(writer)]);
	writer->uses_red_zone = true;
	write_steps(writer, 2 + below(6));
	writer->uses_red_zone = false;
	for (int offset = 8; offset <= 128; offset += 8)
		line("adc %s, [rsp-%d]", number, offset);
}

static void write_steps(struct writer *writer, unsigned count)
{
	/* Those that nest come later, and those that use the stack last. */
	static void (*const steps[])(struct writer *) = {
		write_arithmetic, write_arithmetic, write_arithmetic,    write_arithmetic,
		write_special,    write_special,    write_indirect_jump, write_branch,
		write_loop,       write_call,       write_push,          write_red_zone
	};
	size_t choices = writer->uses_red_zone ? 8 : COUNT_OF(steps);

	if (writer->depth++ >= DEEPEST_NESTING)
		choices = 7;
	while (count--)
		steps[below(choices)](writer);
	writer->depth--;
}

static void write_sequence(struct writer *writer, unsigned index)
{
	writer->base = data_register(writer);
	line("sequence_%u: push rbx; push rbp; push r12; push r13; push r14; push r15", index);
	for (unsigned i = 0; i < 4; i++)
		line("movdqu xmm%u, [rip+near_data+%u]", i, AT_VECTORS + 16 * i);
	for (unsigned i = 0; i < 16; i++)
		if (i != RSP)
			line("mov %s, [rip+near_data+%u]", full[i],
			     i == writer->base ? AT_BLOCK : 8 * i);
	line("add %s, %d; push [rip+near_data+%d]; popf", full[writer->base], BASE_OFFSET,
	     AT_FLAGS);
	write_steps(writer, STEPS);
	line("pushf; pop [rip+near_data+%d]", AT_FLAGS);
	line("sub %s, [rip+near_data+%d]", full[writer->base], AT_BLOCK);
	for (unsigned i = 0; i < 16; i++)
		if (i != RSP)
			line("mov [rip+near_data+%u], %s", 8 * i, full[i]);
	for (unsigned i = 0; i < 4; i++)
		line("movdqu [rip+near_data+%u], xmm%u", AT_VECTORS + 16 * i, i);
	line("pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret");
}

void write_random_code(const char *path, uint64_t seed)
{
	struct writer *writer =
		&(struct writer){ fopen(path, "w"), seed, .passes_flags = seed % 2, .base = RSP };

	assert_non_null(writer->file);
	line(".intel_syntax noprefix; .section .note.GNU-stack, \"\", @progbits");
	line(".globl code_start, code_end, sequence_offsets, far_offset, near_data");
	line(".bss; .p2align 4; slot: .zero 16; near_data: .zero 512");
	line(".text; .p2align 16; code_start: ud2");
	for (unsigned i = 0; i < SEQUENCES; i++)
		write_sequence(writer, i);
	line("code_end: .section .rodata; far_offset: .long %d; sequence_offsets:", FAR_OFFSET);
	for (unsigned i = 0; i < SEQUENCES; i++)
		line(".long sequence_%u - code_start", i);
	line(".long 0");
	assert_int_equal(fclose(writer->file), 0);
}
