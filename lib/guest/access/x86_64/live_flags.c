#include "guest/access/x86_64/live_flags.h"

#include "guest/unwind/rules.h"

enum {
	/* Instructions outside the fragment that one question may decode. */
	LOOKAHEAD = 16,
	/* A routine that returns flags, and those that it jumps to, lie in one file of assembly. */
	ASSEMBLY_FILE_REACH = 16 << 10,
	MAX_STRICT_RANGES = 256
};

enum answer {
	FLAGS_DEAD,
	FLAGS_UNKNOWN,
	FLAGS_READ
};

/* Code whose calls and returns may pass flags. */
static struct range strict_ranges[MAX_STRICT_RANGES];
static size_t strict_count;

static bool is_strict(const struct source *source, uintptr_t pc)
{
	for (size_t i = 0; i < strict_count; i++)
		if (range_holds(strict_ranges[i], pc))
			return true;
	return source->region.is_volatile;
}

struct walk {
	const struct source *source;
	int budget;
};

static enum answer follow(struct walk *walk, size_t index, uintptr_t pc, uint16_t flags);

/* For an instruction that does not simply go on to the next. */
static enum answer at_target(struct walk *walk, const struct instruction *instruction,
                             uint16_t flags)
{
	const struct source *source = walk->source;

	if (instruction->flow <= FLOW_JUMP)
		return follow(walk, SIZE_MAX, instruction->target, flags);
	if (is_strict(source,
	              instruction->flow == FLOW_CALL ? instruction->target : instruction->pc))
		return FLAGS_UNKNOWN;
	if (instruction->flow == FLOW_CALL)
		return follow(walk, SIZE_MAX, instruction->target, flags) == FLAGS_READ
		               ? FLAGS_READ
		               : FLAGS_DEAD;
	if (instruction->uses_offset_table || instruction->flow == FLOW_RETURN)
		return FLAGS_DEAD;
	/* Compilers do keep flags across a jump through a table. Code without unwind tables is not
	 * theirs. */
	return instruction->flow == FLOW_INDIRECT_CALL &&
	                       rules_find_row(instruction->pc, &(struct cfi_row){ 0 })
	               ? FLAGS_DEAD
	               : FLAGS_UNKNOWN;
}

/* Whether any of `flags` is read from `pc` on. `index` is its instruction's, if it is in the
 * fragment. */
static enum answer follow(struct walk *walk, size_t index, uintptr_t pc, uint16_t flags)
{
	struct instruction outside;
	uint16_t perhaps_written = 0;

	for (;; index += index != SIZE_MAX) {
		const struct instruction *instruction = &outside;

		if (index < walk->source->count)
			instruction = &walk->source->instructions[index];
		else if (walk->budget-- <= 0 || !source_look_at(walk->source, pc, &outside))
			return FLAGS_UNKNOWN;
		if (instruction->flags_read & flags)
			return instruction->flow >= FLOW_SYSTEM_CALL ||
			                       instruction->flags_read & perhaps_written
			               ? FLAGS_UNKNOWN
			               : FLAGS_READ;
		if (instruction->may_keep_flags)
			perhaps_written |= instruction->flags_written;
		else
			flags &= (uint16_t)~instruction->flags_written;
		if (!flags)
			return FLAGS_DEAD;
		enum answer answer = instruction->flow == FLOW_NEXT
		                             ? FLAGS_DEAD
		                             : at_target(walk, instruction, flags);

		if (answer != FLAGS_DEAD || instruction->flow >= FLOW_JUMP)
			return answer;
		pc = instruction_end(instruction);
	}
}

bool flags_are_live(const struct source *source, size_t index)
{
	return follow(&(struct walk){ source, LOOKAHEAD }, index, 0, STATUS_FLAGS) != FLAGS_DEAD;
}

struct range flags_note_call(const struct source *source, size_t index)
{
	const struct instruction *call = &source->instructions[index];
	bool is_direct = call->flow == FLOW_CALL;
	/* A call through the global offset table follows the convention, and may never return. */
	bool may_pass_flags = !source->region.is_volatile && !call->uses_offset_table &&
	                      !is_strict(source, is_direct ? call->target : call->pc);

	if (!may_pass_flags || follow(&(struct walk){ source, LOOKAHEAD / 2 }, index + 1,
	                              instruction_end(call), STATUS_FLAGS) != FLAGS_READ)
		return (struct range){ 0 };
	struct range range = is_direct ? (struct range){ call->target - ASSEMBLY_FILE_REACH,
		                                         call->target + ASSEMBLY_FILE_REACH }
	                               : source->region.range;

	if (strict_count == MAX_STRICT_RANGES) {
		strict_count = 0;
		range = (struct range){ 0, UINTPTR_MAX };
	}
	return strict_ranges[strict_count++] = range;
}
