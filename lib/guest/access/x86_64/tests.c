#include "guest/access/x86_64/tests.h"

#include "guest/access/overwritten_marks.h"
#include "guest/access/x86_64/indirect.h"
#include "guest/access/x86_64/live_flags.h"
#include "shared/heap/span.h"

enum {
	OP_COMPARE_BYTE = 0x80,
	GROUP_COMPARE = 7,
	OP_PREFETCH = 0x0F0D,
	GROUP_FOR_WRITING = 1,
	SMALLEST_VECTOR = 16,
	BRANCH_BYTES = 6
};

static_assert(FREED_BYTE < GUARD_BYTE, "one comparison rules out all values below the first");

struct test_writer {
	struct emitter *emitter;
	const struct access *access;
	bool flags_are_live;
	bool can_be_completed; /* later, from the original instruction alone */
};

static struct test_stub *new_stub(const struct test_writer *writer)
{
	struct test_stub *test =
		area_take(&writer->emitter->arena->areas[AREA_TESTS], sizeof *test);

	test->access = *writer->access;
	return test;
}

static void finish_stub(const struct test_writer *writer, struct test_stub *test)
{
	const struct emitter *emitter = writer->emitter;

	emit_stub(emitter->arena, &test->stub, STUB_TEST, ENTRY_PLAIN, emitter->pc, emitter->at);
}

static void emit_compare(struct emitter *emitter, struct address byte, uint8_t value)
{
	emit_operation(emitter, false, OP_COMPARE_BYTE, GROUP_COMPARE, byte);
	emit(emitter, value);
}

/*  je stub;  cmp byte [the same], 0xFD;  jne back.  The emitter is at `back`. Gives its start. */
static const uint8_t *make_rare_half(const struct test_writer *writer, struct address byte)
{
	struct test_stub *test = new_stub(writer);
	uint8_t comparison[LONGEST_INSTRUCTION];
	struct emitter rare = { .at = comparison };

	emit_compare(&rare, byte, GUARD_BYTE);
	size_t size = (size_t)(rare.at - comparison);
	uint8_t *start = rare.at = (uint8_t *)&test->stub - 2 - size - BRANCH_BYTES;

	emit(&rare, 0x74, (uint8_t)(size + BRANCH_BYTES));
	emit_bytes(&rare, comparison, size);
	emit_transfer(&rare, OP_BRANCH | CONDITION_NOT_EQUAL, writer->emitter->at);
	finish_stub(writer, test);
	return start;
}

static void emit_short_test(const struct test_writer *writer, struct address byte)
{
	const unsigned branch = OP_BRANCH | CONDITION_ABOVE_OR_EQUAL;
	struct emitter *emitter = writer->emitter;
	bool is_first = byte.displacement == writer->access->address.displacement;

	emit_compare(emitter, byte, FREED_BYTE);
	if (writer->can_be_completed) {
		emit_exit(emitter, branch,
		          is_first ? STUB_NEW_TEST_OF_FIRST : STUB_NEW_TEST_OF_LAST, ENTRY_PLAIN,
		          emitter->pc);
		return;
	}
	uint8_t *site = emit_transfer(emitter, branch, emitter->at);

	transfer_set_target(site, make_rare_half(writer, byte));
}

void tests_complete(void *new_test)
{
	struct new_test *test = new_test;
	uint8_t *site = stub_site(test->stub);
	struct emitter back = { code_cache_arena_at((uintptr_t)site), .at = site + sizeof(int32_t),
		                .pc = stub_pc(test->stub) };
	struct source source;
	struct instruction instruction;

	if (code_regions_find(back.pc, &source.region) != REGION_FOUND ||
	    !source_look_at(&source, back.pc, &instruction) || !instruction.access_count)
		return;
	test->access = instruction.accesses[0];
	struct address byte = test->access.address;

	if (stub_kind(test->stub) == STUB_NEW_TEST_OF_LAST)
		byte.displacement += test->access.size - 1;
	if (!arena_has_room(back.arena))
		back.arena = code_cache_arena_for(back.pc);
	/* Else the test keeps coming here, which is slow but right. */
	if (!back.arena || !is_within_reach(site, (uintptr_t)back.arena->areas[AREA_TESTS].next))
		return;
	indirect_prepare_arena(back.arena);
	transfer_set_target(
		site,
		make_rare_half(&(struct test_writer){ &back, .access = &test->access }, byte));
}

static void begin_long_test(struct emitter *emitter)
{
	emit_move_stack(emitter, -RED_ZONE);
	emit_position(emitter, STATE_TEST_BELOW_128);
	emit_save(emitter, RCX, SAVED_RCX);
	emit_position(emitter, STATE_TEST_BELOW_128_RCX_SAVED);
}

static void emit_long_test_exit(struct emitter *emitter)
{
	emit_restore(emitter, RCX, SAVED_RCX);
	emit_move_stack(emitter, RED_ZONE);
}

/*
 * Ends a test whose suspicion is that rcx is 0. jrcxz reaches only 127 bytes, so it leads to a
 * jump, which the usual path passes over as the operand of a long nop.
 */
static void end_long_test(const struct test_writer *writer)
{
	struct emitter *emitter = writer->emitter;
	struct test_stub *test = new_stub(writer);
	struct emitter rare = { .at = (uint8_t *)&test->stub - LONG_TEST_EXIT_BYTES };

	emit(emitter, 0xE3, 3, 0x0F, 0x1F, 0x84);
	emit_transfer(emitter, OP_JUMP, rare.at);
	emit_long_test_exit(&rare);
	emit_long_test_exit(emitter);
	emit_position(emitter, STATE_TEST);
	test->keeps_flags = true;
	finish_stub(writer, test);
}

static void emit_long_test(const struct test_writer *writer, struct address byte)
{
	const uint8_t to_the_jump = 3 + 5;
	struct emitter *emitter = writer->emitter;

	begin_long_test(emitter);
	emit_operation(emitter, false, OP_LOAD_BYTE, RCX, byte);
	emit_operation(emitter, false, OP_LEA, RCX, based_on(RCX, -FREED_BYTE));
	emit(emitter, 0xE3, to_the_jump);
	emit_operation(emitter, false, OP_LEA, RCX, based_on(RCX, FREED_BYTE - GUARD_BYTE));
	end_long_test(writer);
}

static void emit_filter_test(const struct test_writer *writer, struct address byte)
{
	struct emitter *emitter = writer->emitter;

	begin_long_test(emitter);
	emit_operation(emitter, false, OP_LEA, RCX, byte);
	emit(emitter, 0x0F, 0xB7, 0xC9); /* movzx ecx, cx */
	emit_operation(emitter, false, OP_LOAD_BYTE, RCX,
	               based_on(RCX, (int32_t)(uintptr_t)overwritten_filter));
	end_long_test(writer);
}

/* For an access whose bytes are not known from its operand alone, and may not all be readable. */
static void emit_call_to_gate(const struct test_writer *writer)
{
	struct test_stub *test = new_stub(writer);

	emit_transfer(writer->emitter, OP_JUMP, &test->stub);
	finish_stub(writer, test);
}

static void emit_tests_of(const struct test_writer *writer)
{
	void (*emit_test)(const struct test_writer *, struct address) =
		writer->flags_are_live ? emit_long_test : emit_short_test;
	const struct access *access = writer->access;
	struct address last = access->address;

	if (access->kind != ACCESS_PLAIN ||
	    __builtin_add_overflow(last.displacement, access->size - 1, &last.displacement)) {
		emit_call_to_gate(writer);
		return;
	}
	/* Else the test would fetch another core's cache line to read, and then again to write. */
	if (access->is_atomic)
		emit_operation(writer->emitter, false, OP_PREFETCH, GROUP_FOR_WRITING, last);
	/* One that is not aligned, as a vector seldom is, may begin before a block and end inside.
	 */
	if (access->size >= SMALLEST_VECTOR || access->address.displacement & (access->size - 1))
		emit_test(writer, access->address);
	emit_test(writer, last);
	if (overwritten_filter)
		emit_filter_test(writer, last);
}

void emit_tests(struct emitter *emitter, const struct source *source, size_t index)
{
	const struct instruction *instruction = &source->instructions[index];
	struct test_writer writer = { emitter, instruction->accesses, flags_are_live(source, index),
		                      instruction->access_count == 1 &&
		                              !source->region.is_volatile };

	for (; writer.access < instruction->accesses + instruction->access_count; writer.access++)
		emit_tests_of(&writer);
	emit_position(emitter, STATE_BODY);
}
