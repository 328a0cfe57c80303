/* Makes the copy of one fragment. */
#include "guest/access/backend.h"
#include "guest/access/invalidation.h"
#include "guest/access/native_functions.h"
#include "guest/access/x86_64/comparison.h"
#include "guest/access/x86_64/decoder.h"
#include "guest/access/x86_64/indirect.h"
#include "guest/access/x86_64/live_flags.h"
#include "guest/access/x86_64/tests.h"

struct copy {
	struct emitter emitter;
	const struct source *source;
	/* Where each instruction's copy begins, and where the last one's ends. */
	uint8_t *starts[MAX_FRAGMENT_INSTRUCTIONS + 1];

	/* Branches within the fragment, whose target may not have been copied yet. */
	struct inner_branch {
		uint8_t *site;
		size_t target;
	} inner_branches[MAX_FRAGMENT_INSTRUCTIONS];
	size_t inner_branch_count;
};

/* The index of the instruction at `pc`, or SIZE_MAX. */
static size_t index_of(const struct source *source, uintptr_t pc)
{
	for (size_t i = 0; pc - source->pc < source->end - source->pc && i < source->count; i++)
		if (source->instructions[i].pc == pc)
			return i;
	return SIZE_MAX;
}

static void emit_linked_exit(struct emitter *emitter, unsigned opcode, enum entry_kind kind,
                             uintptr_t target)
{
	uint8_t *site = emit_exit(emitter, opcode, STUB_EXIT, kind, target);
	const uint8_t *entry = code_cache_find(target, kind);

	if (entry && is_within_reach(site, (uintptr_t)entry))
		transfer_set_target(site, entry);
}

static void emit_branch(struct copy *copy, unsigned opcode, uintptr_t target)
{
	struct emitter *emitter = &copy->emitter;
	/* A loop in code that may change goes round by way of the comparison. */
	bool may_stay = !copy->source->region.is_volatile || target > emitter->pc;
	size_t index = may_stay ? index_of(copy->source, target) : SIZE_MAX;

	if (index == SIZE_MAX)
		emit_linked_exit(emitter, opcode, ENTRY_PLAIN, target);
	else
		copy->inner_branches[copy->inner_branch_count++] =
			(struct inner_branch){ emit_transfer(emitter, opcode, emitter->at), index };
}

static void emit_native_call(struct emitter *emitter, struct native_function function)
{
	if (function.stays_native) {
		emit_through(emitter, GROUP_JUMP,
		             emit_literal(emitter, (uintptr_t)function.replacement));
		return;
	}
	emit_constant(emitter, R11, (uintptr_t)function.replacement);
	emit_through(emitter, GROUP_JUMP, &emitter->arena->routines->call_native);
}

/* An entry of the global offset table hardly ever changes. While it has not, no look-up is needed.
 */
static void emit_predicted_jump(struct emitter *emitter, const struct instruction *jump)
{
	uintptr_t target = *(const volatile uintptr_t *)jump->target;
	struct native_function native = native_functions_next(target);
	uint8_t *differs[2];

	if (!is_within_reach(emitter->at, jump->target))
		return;
	for (size_t half = 0; half < 2; half++) {
		emit(emitter, 0x81, 0x3D); /* cmp dword [rip + distance], constant */
		emit_32(emitter, (uint32_t)(jump->target + 4 * half - (uintptr_t)emitter->at - 8));
		emit_32(emitter, (uint32_t)(target >> 32 * half));
		emit(emitter, 0x75, 0); /* jne */
		differs[half] = emitter->at;
	}
	if (native.pc == target)
		emit_native_call(emitter, native);
	else
		emit_linked_exit(emitter, OP_JUMP, ENTRY_PLAIN, target);
	land_here(emitter, differs[0]);
	land_here(emitter, differs[1]);
}

/* jrcxz and loop keep their short form, and lead to a jump. A signal there takes the branch back.
 */
static void emit_count_branch(struct copy *copy, const struct instruction *instruction)
{
	const uint8_t jrcxz = 0xE3;
	struct emitter *emitter = &copy->emitter;

	emit_bytes(emitter, source_bytes(copy->source, instruction), instruction->length - 1);
	bool counts = emitter->at[-1] != jrcxz;

	emit(emitter, 2);
	emit_position(emitter, counts ? STATE_COUNTED_DOWN : STATE_INTACT);
	emit(emitter, 0xEB, 0);
	uint8_t *skip = emitter->at;

	emit_linked_exit(emitter, OP_JUMP, ENTRY_PLAIN, instruction->target);
	land_here(emitter, skip);
}

static void emit_system_call(struct copy *copy, const struct instruction *instruction)
{
	struct emitter *emitter = &copy->emitter;
	struct area *exits = &emitter->arena->areas[AREA_EXITS];
	struct stub *stub = (struct stub *)exits->next;

	/* The gate makes most calls itself, and then comes back after this syscall instruction. */
	emit_transfer(emitter, OP_JUMP, stub);
	emit_stub(emitter->arena, stub, STUB_SYSTEM_CALL, ENTRY_PLAIN, instruction->pc,
	          emitter->at);
	area_take(exits, sizeof *stub);
	emit(emitter, 0x0F, 0x05);
	emitter->pc = instruction_end(instruction);
	emit_position(emitter, STATE_AFTER_SYSTEM_CALL);
	emit_constant(emitter, RCX, emitter->pc);
}

static void emit_borrow(struct emitter *emitter, enum machine_register base, uintptr_t value)
{
	emit_move_stack(emitter, -RED_ZONE);
	emit_position(emitter, STATE_BELOW_128);
	emit_save(emitter, base, SAVED_RAX);
	emit_position(emitter, STATE_BELOW_128_BASE_SAVED);
	emit_constant(emitter, base, value);
}

/* The operand is too far from the copy, so a register is borrowed to hold its address. */
static void emit_rebased(struct copy *copy, const struct instruction *instruction)
{
	struct emitter *emitter = &copy->emitter;
	uint8_t bytes[LONGEST_INSTRUCTION];
	enum machine_register base = decoder_rebase(
		memcpy(bytes, source_bytes(copy->source, instruction), instruction->length),
		instruction);

	emit_borrow(emitter, base, instruction->target);
	emit_bytes(emitter, bytes, instruction->length);
	emitter->pc = instruction_end(instruction);
	emit_position(emitter, STATE_BELOW_128_BASE_SAVED);
	emit_restore(emitter, base, SAVED_RAX);
	emit_move_stack(emitter, RED_ZONE);
}

/* Whether its bytes are those of  push [rip + DISTANCE],  with which a PLT begins. */
static bool is_push_of_operand(const struct source *source, const struct instruction *instruction)
{
	const uint8_t *bytes = source_bytes(source, instruction);

	return bytes[0] == 0xFF && bytes[1] == (GROUP_PUSH << 3 | RM_RELATIVE_TO_RIP);
}

/* Borrowing a register moves the stack pointer, so the push becomes a store. */
static void emit_far_push(struct emitter *emitter, uintptr_t operand)
{
	emit_borrow(emitter, RSI, operand);
	emit_operation(emitter, true, OP_LOAD, RSI, based_on(RSI, 0));
	emit_save(emitter, RSI, RED_ZONE - 8);
	emit_restore(emitter, RSI, SAVED_RAX);
	emit_move_stack(emitter, RED_ZONE - 8);
}

static bool is_out_of_reach(const struct arena *arena, const struct instruction *instruction)
{
	const struct area *code = &arena->areas[AREA_CODE];

	return instruction->rip_offset && !(is_within_reach(code->start, instruction->target) &&
	                                    is_within_reach(code->end, instruction->target));
}

static void emit_unchanged(struct copy *copy, const struct instruction *instruction)
{
	struct emitter *emitter = &copy->emitter;
	uint8_t *start = emitter->at;

	if (instruction->does_nothing)
		return;
	if (is_out_of_reach(emitter->arena, instruction)) {
		if (is_push_of_operand(copy->source, instruction))
			emit_far_push(emitter, instruction->target);
		else
			emit_rebased(copy, instruction);
		return;
	}
	/* More than it needs: a copy of fixed size is quicker, and the rest is overwritten. */
	memcpy(start, source_bytes(copy->source, instruction), LONGEST_INSTRUCTION + 1);
	emitter->at += instruction->length;
	if (instruction->rip_offset)
		transfer_set_target(start + instruction->rip_offset,
		                    (const uint8_t *)instruction->target -
		                            (instruction->length - instruction->rip_offset - 4));
}

static void emit_body(struct copy *copy, size_t index)
{
	const struct instruction *instruction = &copy->source->instructions[index];
	struct emitter *emitter = &copy->emitter;

	switch (instruction->flow) {
	case FLOW_BRANCH:
		emit_branch(copy, OP_BRANCH | instruction->condition, instruction->target);
		break;
	case FLOW_COUNT_BRANCH:
		emit_count_branch(copy, instruction);
		break;
	case FLOW_TRANSACTION:
		emit_branch(copy, OP_BEGIN_TRANSACTION, instruction->target);
		break;
	case FLOW_JUMP:
		emit_branch(copy, OP_JUMP, instruction->target);
		break;
	case FLOW_CALL:
		emit_push_return_address(emitter, instruction_end(instruction));
		emit_position(emitter, STATE_BELOW_8);
		emit_linked_exit(emitter, OP_CALL, ENTRY_CALL, instruction->target);
		break;
	case FLOW_INDIRECT_CALL:
		emit_indirect_call(emitter, instruction);
		break;
	case FLOW_INDIRECT_JUMP:
		if (instruction->uses_offset_table && !flags_are_live(copy->source, index))
			emit_predicted_jump(emitter, instruction);
		emit_indirect_jump(emitter, instruction);
		break;
	case FLOW_RETURN:
		emit_return(emitter, instruction, flags_are_live(copy->source, index));
		break;
	case FLOW_SYSTEM_CALL:
		emit_system_call(copy, instruction);
		break;
	default:
		emit_unchanged(copy, instruction);
	}
}

static void emit_instruction(struct copy *copy, size_t index)
{
	const struct instruction *instruction = &copy->source->instructions[index];
	struct emitter *emitter = &copy->emitter;
	enum program_state state = instruction->access_count ? STATE_TEST : STATE_INTACT;

	emitter->pc = instruction->pc;
	copy->starts[index] = emitter->at;
	/* Code that may change is entered only by way of its comparison. */
	if (copy->source->region.is_volatile)
		emit_position(emitter, state);
	else
		emit_entry(emitter, state, ENTRY_PLAIN);
	if (instruction->access_count)
		emit_tests(emitter, copy->source, index);
	if (instruction->loads_stack_pointer && copy->source->region.is_generated)
		emit_exit(emitter, OP_JUMP, STUB_STACK_LOAD, ENTRY_PLAIN, instruction->pc);
	emit_body(copy, index);
}

static void copy_source(struct copy *copy)
{
	const struct source *source = copy->source;
	struct emitter *emitter = &copy->emitter;
	enum flow last = source->instructions[source->count - 1].flow;

	copy->inner_branch_count = 0;
	if (source->region.is_volatile)
		emit_comparison(emitter, source);
	for (size_t i = 0; i < source->count; i++)
		emit_instruction(copy, i);
	copy->starts[source->count] = emitter->at;
	if (last != FLOW_JUMP && last != FLOW_INDIRECT_JUMP && last != FLOW_RETURN) {
		emitter->pc = source->end;
		emit_position(emitter, STATE_INTACT);
		emit_linked_exit(emitter, OP_JUMP, ENTRY_PLAIN, source->end);
	}
	for (size_t i = 0; i < copy->inner_branch_count; i++)
		transfer_set_target(copy->inner_branches[i].site,
		                    copy->starts[copy->inner_branches[i].target]);
	code_cache_add(emitter_end(emitter), source->end - source->pc);
	for (size_t i = 0; i < source->count; i++)
		if (instruction_is_call(&source->instructions[i]))
			indirect_expect_return(instruction_end(&source->instructions[i]),
			                       copy->starts[i + 1]);
}

/* Ends the source before an instruction that neither reaches its operand nor can be made to. */
static void cut_at_unreachable_operand(struct source *source, const struct arena *arena)
{
	for (size_t i = 0; i < source->count; i++) {
		const struct instruction *instruction = &source->instructions[i];
		uint8_t bytes[LONGEST_INSTRUCTION];

		if (instruction->flow == FLOW_NEXT && is_out_of_reach(arena, instruction) &&
		    !is_push_of_operand(source, instruction) &&
		    decoder_rebase(
			    memcpy(bytes, source_bytes(source, instruction), instruction->length),
			    instruction) == NO_REGISTER) {
			source->count = i;
			source->end = instruction->pc;
		}
	}
}

static void note_calls(const struct source *source)
{
	for (size_t i = 0; i < source->count; i++) {
		struct range strict = instruction_is_call(&source->instructions[i])
		                              ? flags_note_call(source, i)
		                              : (struct range){ 0 };

		if (strict.end)
			invalidate_copies(strict);
	}
}

enum copy_outcome copy_fragment(const struct code_region *region, uintptr_t pc,
                                enum entry_kind kind, uint8_t generation, uintptr_t *detour)
{
	struct source source;
	struct copy copy;
	struct arena *arena = code_cache_arena_for(pc);
	struct native_function native = native_functions_next(pc);
	/* A fragment ends where one that is there begins, so that little is copied twice. */
	uintptr_t limit = region->is_volatile ? native.pc : code_cache_next_start(pc, native.pc);

	if (!arena)
		return COPY_NO_MEMORY;
	if (native.pc != pc) {
		source_read(&source, region, pc, limit);
		cut_at_unreachable_operand(&source, arena);
		if (!source.count)
			return COPY_IMPOSSIBLE;
		if ((*detour = source_unbound_target(&source)))
			return COPY_POSTPONED;
		if (source_reads_popped_address(&source))
			return COPY_WOULD_BE_NOTICED;
		note_calls(&source);
	}
	indirect_prepare_arena(arena);

	copy.source = &source;
	copy.emitter = emitter_begin(arena, pc);
	copy.emitter.fragment->generation = generation;
	emit_landing(&copy.emitter, kind);
	if (native.pc != pc) {
		copy_source(&copy);
		return COPY_MADE;
	}
	emit_entry(&copy.emitter, STATE_INTACT, ENTRY_PLAIN);
	emit_native_call(&copy.emitter, native);
	code_cache_add(emitter_end(&copy.emitter), 1);
	return COPY_MADE;
}
