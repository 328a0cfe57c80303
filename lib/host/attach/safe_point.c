/*
 * Only the one thread is stopped, so the others give up their locks in time. The thread itself
 * must hold none of the allocator's, the loader's or libc's. Its stack tells: from the innermost
 * frame outwards it may have only
 *
 *   [ libc, waiting in a system call ] the program's own code [ libc's start of a thread ]
 */
#include "host/attach/safe_point.h"

#include "host/util/proc_maps.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum {
	STACK_NEEDED = 48 << 10,
	MAX_FRAMES = 4096,
	LOCK_IS_CONTENDED = 2
};

struct walk {
	const struct target *target;
	enum {
		IN_INNER_LIBC,
		IN_PROGRAM,
		IN_OUTER_LIBC,
		AT_ENTRY_POINT /* the executable's _start, which calls libc */
	} part;
	size_t frames, inner_libc_frames;
	bool is_unsafe;
};

static bool any_holds(const struct range *ranges, size_t count, uint64_t address)
{
	for (size_t i = 0; i < count; i++)
		if (range_holds(ranges[i], address))
			return true;
	return false;
}

static int visit_frame(Dwfl_Frame *frame, void *argument)
{
	struct walk *walk = argument;
	const struct target *target = walk->target;
	Dwarf_Addr pc;
	bool was_interrupted;

	if (!dwfl_frame_pc(frame, &pc, &was_interrupted))
		return DWARF_CB_ABORT;
	pc -= !was_interrupted;
	bool is_libc = any_holds(target->libc_code.items, target->libc_code.count, pc);
	bool is_in_handler = was_interrupted && walk->frames;

	/* A frame beyond the entry point shows that libc had called back into the program. */
	walk->is_unsafe = is_in_handler || walk->part == AT_ENTRY_POINT ||
	                  any_holds(target->busy_code.items, target->busy_code.count, pc);
	if (is_libc == (walk->part == IN_PROGRAM))
		walk->part++;
	walk->inner_libc_frames += walk->part == IN_INNER_LIBC;
	return walk->is_unsafe || ++walk->frames == MAX_FRAMES ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* glibc's locks wait in this way, and its condition variables, semaphores and joins do not. */
static bool waits_for_lock(const struct thread_call *call)
{
	return call->number == SYS_futex && (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
	       call->arguments[2] == LOCK_IS_CONTENDED;
}

static bool may_be_in_libc(const struct thread_state *state, size_t libc_frames)
{
	if (state->activity == THREAD_WAITS)
		return !waits_for_lock(&state->call);
	/* The program has called the system call's own wrapper, which is not fork's. */
	return state->activity == THREAD_LEAVES_CALL && libc_frames == 1 &&
	       state->call.number != SYS_futex && state->call.number != SYS_clone;
}

/* A coroutine's stack may lie in the middle of the heap, and end anywhere. */
static bool has_room_on_stack(const struct target *target, uint64_t sp)
{
	struct memory_areas areas = memory_areas_read(target->pid, "maps");
	const struct memory_area *area = memory_areas_find(&areas, sp);
	bool has_room = area && memory_area_is_stack(&areas, area) &&
	                (sp - area->start >= STACK_NEEDED || strcmp(area->name, "[stack]") == 0);

	memory_areas_free(&areas);
	return has_room;
}

bool is_at_safe_point(struct target *target, const struct thread_state *state)
{
	struct walk walk = { .target = target };

	/* The thread may be in the constructor of a library that has only just been mapped. */
	target_refresh(target);
	dwfl_getthread_frames(target->modules, state->tid, visit_frame, &walk);
	return walk.frames && !walk.is_unsafe &&
	       (!walk.inner_libc_frames || may_be_in_libc(state, walk.inner_libc_frames)) &&
	       has_room_on_stack(target, state->call.sp);
}
