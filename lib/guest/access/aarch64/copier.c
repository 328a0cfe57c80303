/* Makes the copy of one fragment. */
#include "guest/access/aarch64/indirect.h"
#include "guest/access/aarch64/tests.h"
#include "guest/access/backend.h"
#include "guest/access/native_functions.h"
#include "guest/access/system_calls.h"
#include "shared/base/compiler.h"

#include <sys/param.h>

#define AUTHENTICATE_WITH_KEY_A 0xD50323BFU
#define AUTHENTICATE_WITH_KEY_B 0xD50323FFU
#define OP_LOAD_SIGNED_32 0xB9800000U
#define OP_LOAD_SINGLE 0xBD400000U
#define OP_LOAD_DOUBLE 0xFD400000U
#define OP_LOAD_VECTOR 0x3DC00000U

enum {
	/* The address after the last must still fit a position. */
	MAX_INSTRUCTIONS = MAX_FRAGMENT_SOURCE / INSTRUCTION_BYTES - 1
};

struct copied {
	uint32_t word; /* read once, so that what is copied is what is compared */
	uint8_t *start;
	uint8_t *test_end;     /* or NULL */
	uint8_t *inner_branch; /* within the fragment, whose target may not have been copied yet */
};

struct copy {
	struct emitter emitter;
	const struct code_region *region;
	uintptr_t pc;
	size_t count;
	struct copied instructions[MAX_INSTRUCTIONS];
};

static uintptr_t pc_at(const struct copy *copy, size_t index)
{
	return copy->pc + index * INSTRUCTION_BYTES;
}

/* Code that may change is compared again once the kernel has run. */
static bool goes_on(const struct copy *copy, enum flow flow)
{
	return flow <= (copy->region->is_volatile ? FLOW_BRANCH : FLOW_SYSTEM_CALL);
}

static void read_source(struct copy *copy, uintptr_t limit)
{
	limit = MIN(limit, ROUND_DOWN(copy->region->range.end, INSTRUCTION_BYTES));
	for (copy->count = 0; copy->count < MAX_INSTRUCTIONS && pc_at(copy, copy->count) < limit;) {
		uint32_t word = *(const volatile uint32_t *)pc_at(copy, copy->count);
		enum flow flow = decode_flow(word);

		if (flow == FLOW_UNSUPPORTED)
			break;
		copy->instructions[copy->count++] = (struct copied){ .word = word };
		if (!goes_on(copy, flow))
			break;
	}
}

/* Begins a copy of code that may change. It is the fragment's only entry. */
static void emit_comparison(struct copy *copy)
{
	struct emitter *emitter = &copy->emitter;

	emit_entry(emitter, STATE_INTACT, ENTRY_PLAIN);
	emit_push(emitter, STATE_INTACT);
	emit_spill_x14_x15(emitter, STATE_INTACT);
	emit_constant(emitter, X16, copy->pc);
	emit_constant(emitter, X17, 0);
	for (size_t i = 0; i < copy->count; i++) {
		emit_32(emitter, WITH_CONSTANT(OP_LOAD_32, X14, X16, i));
		emit_constant(emitter, X15, copy->instructions[i].word);
		emit_32(emitter, OPERATION(OP_EXCLUSIVE_OR, X14, X14, X15));
		emit_32(emitter, OPERATION(OP_OR, X17, X17, X14));
	}
	emit_restore_x14_x15(emitter, STATE_INTACT);
	uint8_t *is_unchanged = emit_branch_forwards(emitter, OP_IF_ZERO | X17);

	emit_pop(emitter, STATE_INTACT);
	emit_exit(emitter, GATE_STALE, copy->pc, NULL);
	land_at(is_unchanged, emitter->at);
	emit_position(emitter, STATE_SPILLED);
	emit_pop(emitter, STATE_INTACT);
}

static void emit_linked_exit(struct emitter *emitter, uintptr_t target)
{
	emit_exit(emitter, GATE_EXIT, target, code_cache_find(target, ENTRY_PLAIN));
}

static void emit_jump(struct copy *copy, struct copied *jump)
{
	struct emitter *emitter = &copy->emitter;
	uintptr_t target = decode_target(jump->word, emitter->pc);
	/* A loop in code that may change goes round by way of the comparison. */
	uintptr_t lowest = copy->region->is_volatile ? emitter->pc + 1 : copy->pc;

	if (target >= lowest && target < pc_at(copy, copy->count))
		jump->inner_branch = emit_branch_forwards(emitter, OP_JUMP);
	else
		emit_linked_exit(emitter, target);
}

/* An integer's own register can hold its address: a signal in between starts it again. */
static void emit_literal_load(struct emitter *emitter, uint32_t word)
{
	static const uint32_t loads[2][4] = { { OP_LOAD_32, OP_LOAD_64, OP_LOAD_SIGNED_32 },
		                              { OP_LOAD_SINGLE, OP_LOAD_DOUBLE, OP_LOAD_VECTOR } };
	bool is_vector = bits(word, 26, 1);
	uint32_t load = loads[is_vector][word >> 30];
	unsigned target = bits(word, 0, 5);
	unsigned base = is_vector ? X16 : target;

	/* Those are prefetches, or have no effect. */
	if (!load || base == ZERO_REGISTER)
		return;
	if (is_vector)
		emit_push(emitter, STATE_INTACT);
	emit_constant(emitter, base, decode_target(word, emitter->pc));
	emit_32(emitter, WITH_CONSTANT(load, target, base, 0));
	if (is_vector)
		emit_pop(emitter, STATE_INTACT);
}

/* Most calls are made with the spill still pushed, so that x16 can keep their first argument. */
static void emit_system_call(struct emitter *emitter, uint32_t word)
{
	uintptr_t pc = emitter->pc;
	uint8_t *plans[SYSTEM_CALL_PLANS];

	emit_push(emitter, STATE_INTACT);
	emit_gate_call_for(emitter, GATE_BEFORE_SYSTEM_CALL, pc);
	plans[CALL_IN_GATE] = emit_branch_forwards(emitter, OP_JUMP);
	plans[CALL_IN_PLACE] = emit_branch_forwards(emitter, OP_JUMP);
	emitter->pc = pc + INSTRUCTION_BYTES;
	emit_position(emitter, STATE_SPILLED);
	plans[CALL_EMULATED] = emit_branch_forwards(emitter, OP_JUMP);

	land_at(plans[CALL_IN_GATE], emitter->at);
	emitter->pc = pc;
	emit_position(emitter, STATE_SPILLED);
	emit_32(emitter, word);
	emitter->pc = pc + INSTRUCTION_BYTES;
	emit_position(emitter, STATE_AFTER_SYSTEM_CALL | STATE_SPILLED);
	emit_gate_call_for(emitter, GATE_AFTER_SYSTEM_CALL, pc);
	land_at(plans[CALL_EMULATED], emitter->at);
	emit_pop(emitter, STATE_INTACT);
	uint8_t *done = emit_branch_forwards(emitter, OP_JUMP);

	land_at(plans[CALL_IN_PLACE], emitter->at);
	emitter->pc = pc;
	emit_position(emitter, STATE_SPILLED);
	emit_pop(emitter, STATE_INTACT);
	emit_32(emitter, word);
	land_at(done, emitter->at);
}

static void emit_body(struct copy *copy, struct copied *instruction)
{
	struct emitter *emitter = &copy->emitter;
	uint32_t word = instruction->word;

	switch (decode_flow(word)) {
	case FLOW_ADDRESS:
		emit_constant(emitter, bits(word, 0, 5), decode_target(word, emitter->pc));
		break;
	case FLOW_LITERAL:
		emit_literal_load(emitter, word);
		break;
	case FLOW_BRANCH:
		emit_32(emitter, opposite_branch(word));
		emit_jump(copy, instruction);
		break;
	case FLOW_SYSTEM_CALL:
		emit_system_call(emitter, word);
		break;
	case FLOW_CALL:
		emit_constant(emitter, X30, emitter->pc + INSTRUCTION_BYTES);
		emit_jump(copy, instruction);
		break;
	case FLOW_JUMP:
		emit_jump(copy, instruction);
		break;
	case FLOW_INDIRECT_JUMP:
		emit_indirect_jump(emitter, bits(word, 5, 5), STATE_INTACT);
		break;
	case FLOW_INDIRECT_CALL:
		emit_indirect_call(emitter, bits(word, 5, 5));
		break;
	case FLOW_AUTHENTICATED_RETURN:
		emit_32(emitter,
		        bits(word, 10, 1) ? AUTHENTICATE_WITH_KEY_B : AUTHENTICATE_WITH_KEY_A);
		emit_position(emitter, STATE_TARGET_IN_X30);
		emit_indirect_jump(emitter, X30, STATE_TARGET_IN_X30);
		break;
	default:
		emit_32(emitter, word);
	}
}

static void emit_instruction(struct copy *copy, size_t index)
{
	struct copied *instruction = &copy->instructions[index];
	struct emitter *emitter = &copy->emitter;
	struct access access =
		copy->region->is_checked ? decode_access(instruction->word) : (struct access){ 0 };
	bool is_tested = access.kind != ACCESS_NONE && access.kind != ACCESS_UNKNOWN;

	if (access.kind == ACCESS_UNKNOWN)
		coverage_note_loss(LOSS_RARE_VECTOR_ACCESSES);
	emitter->pc = pc_at(copy, index);
	instruction->start = emitter->at;
	/* Code that may change is entered only by way of its comparison. */
	emit_entry(emitter, is_tested ? STATE_TEST : STATE_INTACT,
	           copy->region->is_volatile ? NO_ENTRY : ENTRY_PLAIN);
	if (is_tested)
		instruction->test_end = emit_test(emitter, access);
	emit_body(copy, instruction);
}

static void finish_instruction(struct copy *copy, size_t index)
{
	const struct copied *instruction = &copy->instructions[index];

	copy->emitter.pc = pc_at(copy, index);
	if (instruction->test_end)
		emit_rare_half(&copy->emitter, instruction->word, instruction->start,
		               instruction->test_end);
	if (instruction->inner_branch) {
		size_t offset = decode_target(instruction->word, copy->emitter.pc) - copy->pc;

		land_at(instruction->inner_branch,
		        copy->instructions[offset / INSTRUCTION_BYTES].start);
	}
}

static void copy_source(struct copy *copy)
{
	struct emitter *emitter = &copy->emitter;
	enum flow last = decode_flow(copy->instructions[copy->count - 1].word);

	if (copy->region->is_volatile)
		emit_comparison(copy);
	for (size_t i = 0; i < copy->count; i++)
		emit_instruction(copy, i);
	if (last <= FLOW_SYSTEM_CALL || last == FLOW_TRAP) {
		emitter->pc = pc_at(copy, copy->count);
		emit_position(emitter, STATE_INTACT);
		emit_linked_exit(emitter, emitter->pc);
	}
	for (size_t i = 0; i < copy->count; i++)
		finish_instruction(copy, i);
}

/* As a function begins, x16 and x17 are free. */
static void emit_native_call(struct emitter *emitter, struct native_function function)
{
	emit_entry(emitter, STATE_INTACT, ENTRY_PLAIN);
	emit_constant(emitter, X16, (uintptr_t)function.replacement);
	emit_constant(emitter, X17,
	              function.stays_native ? (uintptr_t)function.replacement
	                                    : (uintptr_t)gate_call_native);
	emit_32(emitter, OPERATION(OP_JUMP_TO, 0, X17, 0));
}

/* NOLINTBEGIN(readability-non-const-parameter): the other processor's sets `detour` */
enum copy_outcome copy_fragment(const struct code_region *region, uintptr_t pc,
                                enum entry_kind kind, uint8_t generation, uintptr_t *detour)
{
	struct arena *arena = indirect_prepare_arena();
	struct native_function native = native_functions_next(pc);
	struct copy copy;

	(void)detour;
	if (!arena)
		return COPY_NO_MEMORY;
	if (pc % INSTRUCTION_BYTES)
		return COPY_IMPOSSIBLE;
	copy.region = region;
	copy.pc = pc;
	/* A fragment ends where one that is there begins, so that little is copied twice. */
	read_source(&copy, region->is_volatile ? native.pc : code_cache_next_start(pc, native.pc));
	if (!copy.count && native.pc != pc)
		return COPY_IMPOSSIBLE;
	copy.emitter = emitter_begin(arena, pc);
	copy.emitter.fragment->generation = generation;
	if (kind == ENTRY_JUMP)
		emit_landing(&copy.emitter);
	if (copy.count)
		copy_source(&copy);
	else
		emit_native_call(&copy.emitter, native);
	code_cache_add(emitter_finish(&copy.emitter),
	               MAX(copy.count * INSTRUCTION_BYTES, (size_t)1));
	return COPY_MADE;
}
/* NOLINTEND(readability-non-const-parameter) */
