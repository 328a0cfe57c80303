/* Gets the program's own registers back from those of a copy. */
#include "guest/access/aarch64/gate_frame.h"
#include "guest/access/aarch64/states.h"
#include "guest/access/backend.h"

enum {
	BRANCH_TYPE = 3 << 10 /* in pstate: the last instruction was an indirect branch */
};

/* Where a thread is in an arena. */
struct whereabouts {
	unsigned state;
	uintptr_t pc;
	const uint8_t *after_test; /* where the instruction itself begins, if it is in a test */
	bool is_calling_gate;
};

static struct whereabouts in_fragment(const struct arena *arena, uintptr_t at)
{
	const struct fragment *fragment = arena_fragment_at(arena, at);
	const struct position *position = fragment_position_at(fragment, at);
	struct whereabouts found = { position->state,
		                     .pc = fragment->pc + position->source_offset };

	if ((found.state & STATE_STEP) == STATE_TEST) {
		while (position->state != STATE_BODY)
			position++;
		found.after_test = fragment->code + position->offset;
	}
	return found;
}

static struct whereabouts in_stub(uintptr_t at)
{
	const struct stub *stub = (const struct stub *)(at - at % sizeof *stub);
	bool is_spilled = at > (uintptr_t)&stub->push && at <= (uintptr_t)&stub->pop;

	return (struct whereabouts){ is_spilled ? STATE_SPILLED : STATE_INTACT,
		                     .pc = stub->pc_plus_one - 1 };
}

static bool find_at(uintptr_t at, struct whereabouts *found)
{
	const struct arena *arena = code_cache_arena_at(at);

	if (arena)
		*found = at < (uintptr_t)arena->areas[AREA_CODE].end ? in_fragment(arena, at)
		                                                     : in_stub(at);
	return arena;
}

static bool find_whereabouts(const mcontext_t *machine, struct whereabouts *found)
{
	if (!find_at(machine->pc, found))
		return false;
	if (found->state == STATE_CALLING_GATE && find_at(machine->regs[X30], found))
		found->is_calling_gate = true;
	return true;
}

static void recover(mcontext_t *machine, const struct whereabouts *where)
{
	const struct spill *spill = (const struct spill *)machine->sp;
	unsigned step = where->state & STATE_STEP;

	/* It was one of the copy's, for which the original has no landing pad. */
	machine->pstate &= ~(uint64_t)BRANCH_TYPE;
	machine->pc = where->pc;
	if (step == STATE_TARGET_IN_X16 || step == STATE_CALLING_X16)
		machine->pc = machine->regs[X16];
	if (step == STATE_TARGET_IN_X30)
		machine->pc = machine->regs[X30];
	if (step == STATE_CALLING_X16)
		machine->regs[X30] = where->pc + INSTRUCTION_BYTES;
	if (where->is_calling_gate)
		machine->regs[X30] = spill->x30;
	if (where->state & STATE_X14_X15_SPILLED) {
		machine->regs[X14] = spill->x14;
		machine->regs[X15] = spill->x15;
	}
	if (where->state & STATE_SPILLED) {
		machine->regs[X16] = spill->x16;
		machine->regs[X17] = spill->x17;
		machine->sp += sizeof *spill;
	}
}

bool program_state_recover(mcontext_t *machine)
{
	struct whereabouts where;

	if (!find_whereabouts(machine, &where))
		return false;
	recover(machine, &where);
	return true;
}

bool program_state_skip_test(mcontext_t *machine)
{
	struct whereabouts where;

	if (!find_whereabouts(machine, &where) || !where.after_test)
		return false;
	recover(machine, &where);
	machine->pc = (uintptr_t)where.after_test;
	return true;
}

bool program_state_finished_call(const ucontext_t *context, struct system_call *call)
{
	const mcontext_t *machine = &context->uc_mcontext;
	struct whereabouts where;

	if (!find_whereabouts(machine, &where) ||
	    (where.state & STATE_STEP) != STATE_AFTER_SYSTEM_CALL)
		return false;
	*call = (struct system_call){ .number = (int)machine->regs[8],
		                      .result = (long)machine->regs[0] };
	for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
		call->arguments[i] = machine->regs[i ? i : X16];
	return true;
}

/* Only a debugger can step a thread. */
bool program_state_is_single_stepping(const mcontext_t *machine)
{
	(void)machine;
	return false;
}

/* The padding that aligns the registers. */
uintptr_t *program_state_native_pc(ucontext_t *context)
{
	static_assert(offsetof(ucontext_t, uc_mcontext) - offsetof(ucontext_t, uc_sigmask) >=
	                      sizeof context->uc_sigmask + sizeof(uintptr_t),
	              "there is some");
	return (uintptr_t *)(&context->uc_sigmask + 1);
}
